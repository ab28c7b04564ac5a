#include <bit>

#include "backends/cpu/architectures.h"
#include "backends/cpu/ops/block_product.h"
#include "backends/cpu/ops/block_transpose.h"
#include "backends/cpu/variants/matrices.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"

namespace tilec::cpu {
namespace {

/// The rows of a register block, and the most for which B is read where it lies and not packed.
constexpr int64_t kStripRows = 6;
constexpr int64_t kMostRowsOfDots = 8;
constexpr int64_t kColumnsOfDots = 4;
constexpr int64_t kMostStreamedVectors = 16;
/// A strip of A of this depth leaves most of the first-level cache to B.
constexpr int64_t kMostPackedDepth = 512;
constexpr int64_t kMostDepthOfDots = 8192;

int64_t depth_of(const Gemm& gemm) { return gemm.transpose_b ? columns_of(gemm.b) : rows_of(gemm.b); }

bool takes_dots(const Gemm& gemm, int64_t rows) {
  return gemm.transpose_b && !gemm.transpose_a && rows <= kMostRowsOfDots;
}

class GemmLowering {
 public:
  GemmLowering(const Gemm& gemm, const Site& site)
      : gemm_(gemm),
        site_(site),
        architecture_(find_architecture(site.target().arch)),
        dtype_(sum_type_of(gemm.c->buffer->dtype)),
        block_(register_block(site.target(), dtype_)),
        c_(gemm.c) {}

  Stmt lower() {
    Stmts steps = {Let{gemm_.clear_accum, clear_}};
    const bool c_stays = gemm_.c->buffer->scope != Scope::Global && gemm_.c->buffer->dtype == dtype_ &&
                         constant_of(lies_in_rows(gemm_.c, site_)) == 1 && constant_of(row_stride_of(gemm_.c)) > 0 &&
                         !is_accumulator(gemm_.a) && !is_accumulator(gemm_.b);
    if (!c_stays) {
      c_ = whole(temporary(gemm_.c->buffer->name + "_wide", {rows_of(c_), columns_of(c_)}, dtype_, Scope::Local));
      steps.insert(steps.end(), {Alloc{c_->buffer}, only_if(logical_not(clear_), Copy{gemm_.c, c_})});
    }
    steps.push_back(takes_dots(gemm_, rows_of(c_))                    ? by_dots()
                    : is_packed()                                     ? by_panels(gemm_.b, Form::Outer)
                    : !gemm_.transpose_b && rows_of(c_) <= kStripRows ? by_streaming()
                                                                      : by_packing());
    if (!c_stays) steps.emplace_back(Copy{c_, gemm_.c});
    return Unordered{seq(steps)};
  }

 private:
  using Form = BlockProduct::Form;

  bool is_accumulator(const Region& matrix) const { return matrix->buffer->data.same_as(gemm_.c->buffer->data); }

  /// Whether B is a tile that already lies as the micro-kernel reads it fastest.
  bool is_packed() const {
    const Region& b = gemm_.b;
    if (gemm_.transpose_b || b->buffer->scope == Scope::Global || b->buffer->dtype != dtype_) return false;
    if (b->buffer->shared_layout.is_row_major())
      return constant_of(lies_in_rows(b, site_)) == 1 && site_.proves(row_stride_of(b) <= block_.columns);
    const Exprs last = matrix_element(b, rows_of(b) - 1, columns_of(b) - 1);
    return b->buffer->shared_layout == column_panels(block_.columns) &&
           site_.proves(logical_and(in_bounds(b->buffer, b->mins), in_bounds(b->buffer, last))) &&
           site_.proves_multiple(b->mins.back(), block_.columns);
  }

  bool has_pairs() const {
    const auto both = [&](auto is) { return is(gemm_.a->buffer->dtype) && is(gemm_.b->buffer->dtype); };
    if (gemm_.transpose_a || depth_of(gemm_) % 2 != 0) return false;
    if (dtype_ == DType::Float32)
      return architecture_.has("dot_bfloat16") && both([](DType dtype) { return dtype == DType::BFloat16; });
    return dtype_ == DType::Int32 && architecture_.has("dot_int16") &&
           both([](DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8 || dtype == DType::Int16; });
  }

  Stmt with_a(DType dtype, FunctionRef<Stmt(const Region&)> use) const {
    // Each step along a tensor's columns would take another line of the cache.
    const bool is_far = gemm_.transpose_a && gemm_.a->buffer->scope == Scope::Global;
    const bool may_stay = gemm_.a->buffer->dtype == dtype && !is_far;
    return in_place_or_copied(gemm_.a, may_stay ? lies_in_rows(gemm_.a, site_) : make_bool(false), dtype, use);
  }

  /// Its elements are widened in registers.
  Stmt with_unpacked_b(FunctionRef<Stmt(const Region&)> use) const {
    const DType dtype = gemm_.b->buffer->dtype;
    return in_place_or_copied(gemm_.b, lies_in_rows(gemm_.b, site_), dtype == DType::Bool ? dtype_ : dtype, use);
  }

  Stmt product(Form form, const Region& a, const Region& b, const Expr& row, int64_t rows, const Expr& column,
               int64_t columns) const {
    return BlockProduct{.form = form,
                        .c = address_in(c_, row, column),
                        .a = gemm_.transpose_a ? address_in(a, 0, row) : address_in(a, row, 0),
                        .b = form == Form::Dots ? address_in(b, column, 0) : address_in(b, 0, column),
                        .clear = clear_,
                        .rows = rows,
                        .columns = columns,
                        .depth = depth_of(gemm_),
                        .c_stride = *constant_of(row_stride_of(c_)),
                        .a_row_stride = gemm_.transpose_a ? 1 : row_stride_of(a),
                        .a_depth_stride = gemm_.transpose_a ? row_stride_of(a) : 1,
                        .b_stride = row_stride_of(b)}
        .to_statement();
  }

  /// A few rows of B at a time meet all of A.
  Stmt by_dots() const {
    return with_a(dtype_, [&](const Region& a) {
      return with_unpacked_b([&](const Region& b) {
        return in_runs("lines", columns_of(c_), kColumnsOfDots, [&](const Expr& column, int64_t columns) {
          return in_runs("strip", rows_of(c_), architecture_.vector_registers / 8, [&](const Expr& row, int64_t rows) {
            return product(Form::Dots, a, b, row, rows, column, columns);
          });
        });
      });
    });
  }

  /// The registers that the missing rows leave free hold more columns.
  Stmt by_streaming() const {
    const int64_t lanes = architecture_.vector_bytes / bytes_of(dtype_);
    const int64_t vectors = std::bit_floor<uint64_t>((architecture_.vector_registers - 2) / (rows_of(c_) + 1));
    return with_a(dtype_, [&](const Region& a) {
      return with_unpacked_b([&](const Region& b) {
        return in_runs("panel", columns_of(c_), std::min(vectors, kMostStreamedVectors) * lanes,
                       [&](const Expr& column, int64_t columns) {
                         return product(Form::Outer, a, b, 0, rows_of(c_), column, columns);
                       });
      });
    });
  }

  Stmt by_packing() const {
    const bool paired = has_pairs();
    const int64_t steps = depth_of(gemm_) / (paired ? 2 : 1);
    const int64_t padded = ceil_divide(columns_of(c_), block_.columns) * block_.columns;
    BufferNode fields =
        *temporary(gemm_.b->buffer->name + "_packed", {steps, padded}, paired ? DType::UInt32 : dtype_, Scope::Local);
    fields.shared_layout = column_panels(block_.columns);
    const Region packed({Buffer(std::move(fields)), {0, 0}, {steps, columns_of(c_)}});
    return seq({Alloc{packed->buffer}, pack_matrix(packed, gemm_.b, gemm_.transpose_b, paired, site_),
                by_panels(packed, paired ? Form::Pairs : Form::Outer)});
  }

  /// A strip of A stays in the first-level cache while the panels of B pass by, as one run of memory that is easy to
  /// prefetch.
  Stmt by_panels(const Region& b, Form form) const {
    return with_a(form == Form::Pairs ? pair_type_of(dtype_) : dtype_, [&](const Region& a) {
      return in_runs("strip", rows_of(c_), block_.rows, [&](const Expr& row, int64_t rows) {
        return in_runs("panel", columns_of(c_), block_.columns, [&](const Expr& column, int64_t columns) {
          return product(form, a, b, row, rows, column, columns);
        });
      });
    });
  }

  const Gemm& gemm_;
  const Site& site_;
  const Architecture& architecture_;
  DType dtype_;
  RegisterBlock block_;
  Region c_;  ///< the accumulator, or a copy in the type of the sums
  Var clear_{"clear", DType::Bool};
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
  return {kStripRows, vectors * target.vector_bytes / bytes_of(sum_type)};
}

int64_t preferred_depth(const Gemm& gemm, const Target& target) {
  if (takes_dots(gemm, rows_with_data(gemm))) return kMostDepthOfDots;
  const int64_t row_bytes = columns_of(gemm.c) * bytes_of(sum_type_of(gemm.c->buffer->dtype));
  return std::min(kMostPackedDepth, find_architecture(target.arch).cache_bytes / 2 / row_bytes);
}

SharedLayout column_panels(int64_t columns) { return {.panel = columns, .chunk = columns, .period = 1, .phases = 1}; }

void add_microkernel_gemm(Dispatcher& table) {
  table.add({.primitive = "gemm",
             .target_kind = "cpu",
             .name = kMicrokernelVariant,
             .priority = 10,
             .when = {runs_on_one_thread(), predicate("synchronous", is_plain)},
             .lower = lowering(lower_gemm)});
}

}  // namespace tilec::cpu
