// A GPU's tile has 16 rows or more even where a tensor has one. All the rows of its padding give the same product.
#include "backends/cpu/variants/matrices.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/dispatch/tile_op.h"

namespace tilec::cpu {
namespace {

/// A tensor whose size is known only at run time takes the short way if it has no more rows than this.
constexpr int64_t kFewRows = 3;

Expr rows_of_tensor(const Gemm& gemm) { return gemm.a->buffer->shape[gemm.a->extents.size() - 2]; }

bool reads_rows_of_tensor(const Gemm& gemm) { return gemm.a->buffer->scope == Scope::Global && !gemm.transpose_a; }

int64_t rows_to_multiply(const Gemm& gemm) { return constant_of(rows_of_tensor(gemm)).value_or(kFewRows) + 1; }

Verdict has_padded_rows(const Gemm& gemm, const Site& site) {
  const bool is_padded = reads_rows_of_tensor(gemm) && !gemm.async && rows_to_multiply(gemm) < rows_of(gemm.c) &&
                         columns_of(gemm.a) > 0 && columns_of(gemm.c) > 0 &&
                         site.proves(gemm.a->mins[gemm.a->mins.size() - 2] >= 0);
  return is_padded ? Verdict::yes() : Verdict::no("");
}

Stmt lower_padded_rows(const Gemm& gemm, const Site& /*site*/) {
  const int64_t rows = rows_to_multiply(gemm);
  const DType dtype = sum_type_of(gemm.c->buffer->dtype);
  const Buffer products = temporary("products", {rows, columns_of(gemm.c)}, dtype, Scope::Local);
  Gemm whole_tile = gemm;
  whole_tile.dispatch = kMicrokernelVariant;
  Gemm first_rows = whole_tile;
  first_rows.a = part_of(gemm.a, 0, 0, rows, columns_of(gemm.a));
  first_rows.c = whole(products);
  first_rows.clear_accum = make_bool(true);

  const Var clear("clear", DType::Bool);
  const Stmt add = parallel_loop({rows_of(gemm.c), columns_of(gemm.c)}, [&](const Exprs& at) {
    const Exprs place = matrix_element(gemm.c, at[0], at[1]);
    const Expr product = load(products, {minimum(at[0], rows - 1), at[1]});
    const Expr sum = if_then_else(clear, product, cast(dtype, load(gemm.c->buffer, place)) + product);
    return only_if(is_inside(gemm.c, place), store(gemm.c->buffer, place, sum));
  });
  const Stmt short_way = Unordered{seq({Let{gemm.clear_accum, clear}, Alloc{products}, first_rows, add})};
  return constant_of(rows_of_tensor(gemm)) ? short_way : If{rows_of_tensor(gemm) < rows, short_way, whole_tile};
}

}  // namespace

int64_t rows_with_data(const Gemm& gemm) {
  const bool is_known = reads_rows_of_tensor(gemm) && constant_of(rows_of_tensor(gemm));
  return is_known ? std::min(rows_to_multiply(gemm), rows_of(gemm.c)) : rows_of(gemm.c);
}

void add_padded_rows_gemm(Dispatcher& table) {
  table.add({.primitive = "gemm",
             .target_kind = "cpu",
             .name = "cpu.padded-rows",
             .priority = 20,
             .when = {runs_on_one_thread(), predicate("short-tensor", has_padded_rows)},
             .lower = lowering(lower_padded_rows)});
}

}  // namespace tilec::cpu
