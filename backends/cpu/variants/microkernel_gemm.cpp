#include "backends/cpu/architectures.h"
#include "backends/cpu/ops/block_product.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"

namespace tilec::cpu {
namespace {

int64_t rows_of(const Region& matrix) { return *constant_of(matrix->extents[matrix->extents.size() - 2]); }
int64_t columns_of(const Region& matrix) { return *constant_of(matrix->extents.back()); }

/// Elements between one row and the next, within a panel if the buffer has panels.
int64_t row_stride_of(const Region& matrix) {
  const Buffer& buffer = matrix->buffer;
  return buffer->shared_layout.is_row_major() ? *constant_of(buffer->shape.back()) : buffer->shared_layout.panel;
}

/// Calls `body` with the start and size of each run of `step` within `extent`; the last may be shorter.
Stmt in_runs(const std::string& name, int64_t extent, int64_t step, FunctionRef<Stmt(const Expr&, int64_t)> body) {
  const int64_t runs = extent / step;
  Stmts steps;
  if (runs > 0)
    steps.push_back(loop(name, runs, LoopKind::Serial, [&](const Expr& n) { return body(n * step, step); }));
  if (extent % step > 0) steps.push_back(body(runs * step, extent % step));
  return seq(steps);
}

class GemmLowering {
 public:
  GemmLowering(const Gemm& gemm, const Site& site)
      : gemm_(gemm),
        site_(site),
        dtype_(sum_type_of(gemm.c->buffer->dtype)),
        block_(register_block(site.target(), dtype_)) {}

  Stmt lower() {
    const Var clear("clear", DType::Bool);
    steps_.emplace_back(Let{gemm_.clear_accum, clear});
    const Region a = is_usable(gemm_.a, {}) && !is_accumulator(gemm_.a) ? gemm_.a : widened(gemm_.a, make_bool(true));
    const Region b = is_packed(gemm_.b) ? gemm_.b : packed_b();
    const Region c = is_usable(gemm_.c, {}) ? gemm_.c : widened(gemm_.c, logical_not(clear));
    steps_.push_back(multiply(a, b, c, clear));
    if (!c.same_as(gemm_.c)) steps_.emplace_back(Copy{c, gemm_.c});
    return Unordered{seq(steps_)};
  }

 private:
  bool is_accumulator(const Region& matrix) const { return matrix->buffer->data.same_as(gemm_.c->buffer->data); }

  /// Whether the micro-kernel can work on a matrix where it lies.
  bool is_usable(const Region& matrix, const SharedLayout& layout) const {
    const Buffer& buffer = matrix->buffer;
    const bool is_dense_tile = buffer->scope != Scope::Global && buffer->strides.empty();
    return is_dense_tile && buffer->dtype == dtype_ && buffer->shared_layout == layout && is_inside(matrix);
  }

  bool is_inside(const Region& matrix) const {
    const Exprs last = matrix_element(matrix, rows_of(matrix) - 1, columns_of(matrix) - 1);
    return site_.proves(logical_and(in_bounds(matrix->buffer, matrix->mins), in_bounds(matrix->buffer, last)));
  }

  bool is_packed(const Region& b) const {
    if (gemm_.transpose_b || is_accumulator(b)) return false;
    if (is_usable(b, {})) return row_stride_of(b) <= block_.columns;
    return is_usable(b, column_panels(block_.columns)) && site_.proves_multiple(b->mins.back(), block_.columns);
  }

  /// A dense copy in the type of the sums.
  Region widened(const Region& matrix, const Expr& is_read) {
    const Buffer copy =
        temporary(matrix->buffer->name + "_wide", {rows_of(matrix), columns_of(matrix)}, dtype_, Scope::Local);
    steps_.emplace_back(Alloc{copy});
    steps_.push_back(only_if(is_read, Copy{matrix, whole(copy)}));
    return whole(copy);
  }

  Region packed_b() {
    const int64_t depth = gemm_.transpose_b ? columns_of(gemm_.b) : rows_of(gemm_.b);
    const int64_t columns = columns_of(gemm_.c);
    // Narrow elements are converted along their rows, where that takes whole vectors, before they are transposed.
    const bool is_direct = !gemm_.transpose_b || is_usable(gemm_.b, {});
    const Region source = is_direct ? gemm_.b : widened(gemm_.b, make_bool(true));

    const int64_t padded = ceil_divide(columns, block_.columns) * block_.columns;
    BufferNode fields = *temporary(gemm_.b->buffer->name + "_packed", {depth, padded}, dtype_, Scope::Local);
    fields.shared_layout = column_panels(block_.columns);
    const Buffer packed(std::move(fields));
    const Region filled({packed, {0, 0}, {depth, columns}});
    steps_.emplace_back(Alloc{packed});
    if (!gemm_.transpose_b) {
      steps_.emplace_back(Copy{source, filled});
      return filled;
    }
    steps_.push_back(in_runs("panel", columns, block_.columns, [&](const Expr& first, int64_t count) -> Stmt {
      return parallel_loop({depth, count}, [&](const Exprs& at) {
        return store(packed, {at[0], first + at[1]},
                     load(source->buffer, matrix_element(source, first + at[1], at[0])));
      });
    }));
    return filled;
  }

  /// A strip of A stays in the first-level cache while the panels of B pass by, as one run of memory that is easy to
  /// prefetch.
  Stmt multiply(const Region& a, const Region& b, const Region& c, const Expr& clear) const {
    return in_runs("strip", rows_of(c), block_.rows, [&](const Expr& row, int64_t rows) {
      return in_runs("panel", columns_of(c), block_.columns, [&](const Expr& column, int64_t columns) {
        const Exprs first_of_a = gemm_.transpose_a ? matrix_element(a, 0, row) : matrix_element(a, row, 0);
        return BlockProduct{.c = address(c->buffer, matrix_element(c, row, column)),
                            .a = address(a->buffer, first_of_a),
                            .b = address(b->buffer, matrix_element(b, 0, column)),
                            .clear = clear,
                            .rows = rows,
                            .columns = columns,
                            .depth = rows_of(b),
                            .c_stride = row_stride_of(c),
                            .a_row_stride = gemm_.transpose_a ? 1 : row_stride_of(a),
                            .a_depth_stride = gemm_.transpose_a ? row_stride_of(a) : 1,
                            .b_stride = row_stride_of(b)}
            .to_statement();
      });
    });
  }

  const Gemm& gemm_;
  const Site& site_;
  DType dtype_;
  RegisterBlock block_;
  Stmts steps_;
};

Verdict is_plain(const Gemm& gemm, const Site& /*site*/) {
  if (gemm.async) return Verdict::no("the gemm is asynchronous");
  const bool is_empty = rows_of(gemm.a) <= 0 || columns_of(gemm.a) <= 0 || columns_of(gemm.c) <= 0;
  return is_empty ? Verdict::no("a matrix is empty") : Verdict::yes();
}

Stmt lower_gemm(const Gemm& gemm, const Site& site) { return GemmLowering(gemm, site).lower(); }

}  // namespace

RegisterBlock register_block(const Target& target, DType sum_type) {
  // Six rows of sums, one row of B and an element of A: 15 of 16 registers, or 29 of 32.
  const int64_t vectors = find_architecture(target.arch).vector_registers / 8;
  return {6, vectors * target.vector_bytes / bytes_of(sum_type)};
}

SharedLayout column_panels(int64_t columns) { return {.panel = columns, .chunk = columns, .period = 1, .phases = 1}; }

void add_microkernel_gemm(Dispatcher& table) {
  table.add({.primitive = "gemm",
             .target_kind = "cpu",
             .name = "cpu.microkernel",
             .priority = 10,
             .when = {runs_on_one_thread(), predicate("synchronous", is_plain)},
             .lower = lowering(lower_gemm)});
}

}  // namespace tilec::cpu
