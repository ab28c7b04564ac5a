#include <bit>

#include "backends/cpu/architectures.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"

namespace tilec::cpu {
namespace {

/// A reduction seen as lines along its axis. A line is named by a position in `dst`.
class Lines {
 public:
  explicit Lines(const Reduce& reduce)
      : reduce_(reduce),
        dtype_(is_float(reduce.dst->buffer->dtype) ? sum_type_of(reduce.dst->buffer->dtype)
                                                   : reduce.dst->buffer->dtype) {}

  DType dtype() const { return dtype_; }
  int64_t length() const { return *constant_of(reduce_.src->extents[reduce_.dim]); }
  Expr identity() const { return constant(identity_of(reduce_.op, dtype_)); }

  Expr element(Exprs line, const Expr& step) const {
    const Exprs& extents = reduce_.src->extents;
    const auto is_spanned = [](const Expr& extent) { return constant_of(extent) != 1; };
    line.insert(line.begin() + std::count_if(extents.begin(), extents.begin() + reduce_.dim, is_spanned), step);
    const Expr value = cast(reduce_.dst->buffer->dtype, load(reduce_.src->buffer, element_of(reduce_.src, line)));
    return cast(dtype_, reduce_.absolute ? call("abs", {value}) : value);
  }

  /// A total that starts from the identity never becomes a NaN by Max or Min, so one comparison skips a NaN.
  Stmt accumulate(const Buffer& totals, const Exprs& at, const Expr& value) const {
    const Expr total = load(totals, at);
    const bool is_extreme = reduce_.op == Combiner::Max || reduce_.op == Combiner::Min;
    if (!is_extreme || !is_float(dtype_)) return store(totals, at, binary(binary_op_of(reduce_.op), total, value));
    const Var next("next", dtype_);
    const Var best("best", dtype_);
    const Expr wins = reduce_.op == Combiner::Max ? next > best : next < best;
    return seq({Let{value, next}, Let{total, best}, store(totals, at, if_then_else(wins, next, best))});
  }

  Stmt finish(const Exprs& line, const Expr& total) const {
    const Buffer& dst = reduce_.dst->buffer;
    const Exprs at = element_of(reduce_.dst, line);
    return store(dst, at, reduce_.clear ? total : binary(binary_op_of(reduce_.op), cast(dtype_, load(dst, at)), total));
  }

 private:
  const Reduce& reduce_;
  DType dtype_;
};

Verdict has_fixed_lines(const Reduce& reduce, const Site& /*site*/) {
  if (!all_constant(reduce.src->extents) || !all_constant(reduce.dst->extents)) {
    return Verdict::no("the size is not known at compile time");
  }
  return constant_of(reduce.src->extents[reduce.dim]) > 1 ? Verdict::yes() : Verdict::no("each line has one element");
}

Verdict reduces_rows(const Reduce& reduce, const Site& /*site*/) {
  const auto is_one = [](const Expr& extent) { return constant_of(extent) == 1; };
  const bool is_innermost =
      std::all_of(reduce.src->extents.begin() + reduce.dim + 1, reduce.src->extents.end(), is_one);
  return is_innermost ? Verdict::yes() : Verdict::no("the axis is not the innermost");
}

/// Each lane gathers a share of the row, and the lanes are then folded in halves.
Stmt total_of_row(const Lines& lines, const Exprs& row, const Buffer& partial) {
  const int64_t lanes = *constant_of(partial->shape[0]);
  const auto add_run = [&](const Expr& first, int64_t count) {
    return loop("lane", count, LoopKind::Vectorized,
                [&](const Expr& lane) { return lines.accumulate(partial, {lane}, lines.element(row, first + lane)); });
  };
  const int64_t runs = lines.length() / lanes;
  Stmts steps = {Alloc{partial},
                 loop("lane", lanes, LoopKind::Vectorized,
                      [&](const Expr& lane) { return store(partial, {lane}, lines.identity()); }),
                 loop("run", runs, LoopKind::Serial, [&](const Expr& run) { return add_run(run * lanes, lanes); }),
                 add_run(runs * lanes, lines.length() % lanes)};
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    steps.push_back(loop("lane", half, LoopKind::Vectorized, [&](const Expr& lane) {
      return lines.accumulate(partial, {lane}, load(partial, {lane + half}));
    }));
  }
  return seq(steps);
}

/// `sweep` fills a tile of totals. They reach `dst` only afterwards, since it may overlap the source.
Stmt through_totals(const Reduce& reduce, const Lines& lines, FunctionRef<Stmt(const Buffer&)> sweep) {
  const Buffer totals = make_buffer("totals", spanned_extents(reduce.dst), lines.dtype(), Scope::Local);
  const Stmt finish =
      parallel_loop(totals->shape, [&](const Exprs& line) { return lines.finish(line, load(totals, line)); });
  return Unordered{seq({Alloc{totals}, sweep(totals), finish})};
}

Stmt lower_along_rows(const Reduce& reduce, const Site& site) {
  const Lines lines(reduce);
  const int64_t lanes = std::min<int64_t>(lanes_of(site.target()), std::bit_floor<uint64_t>(lines.length()));
  const Buffer partial = temporary("partial", {lanes}, lines.dtype(), Scope::Local);
  return through_totals(reduce, lines, [&](const Buffer& totals) -> Stmt {
    return parallel_loop(totals->shape, [&](const Exprs& row) {
      return seq({total_of_row(lines, row, partial), store(totals, row, load(partial, {0}))});
    });
  });
}

Stmt lower_across_rows(const Reduce& reduce, const Site& /*site*/) {
  const Lines lines(reduce);
  return through_totals(reduce, lines, [&](const Buffer& totals) {
    const Stmt sweep = loop("k", lines.length(), LoopKind::Serial, [&](const Expr& k) -> Stmt {
      return parallel_loop(totals->shape,
                           [&](const Exprs& line) { return lines.accumulate(totals, line, lines.element(line, k)); });
    });
    return seq({Fill{whole(totals), lines.identity()}, sweep});
  });
}

}  // namespace

void add_vector_reductions(Dispatcher& table) {
  const Predicate fixed_lines = predicate("fixed-lines", has_fixed_lines);
  table.add({.primitive = "reduce",
             .target_kind = "cpu",
             .name = "cpu.along-rows",
             .priority = 20,
             .when = {runs_on_one_thread(), fixed_lines, predicate("innermost-axis", reduces_rows)},
             .lower = lowering(lower_along_rows)});
  table.add({.primitive = "reduce",
             .target_kind = "cpu",
             .name = "cpu.across-rows",
             .priority = 10,
             .when = {runs_on_one_thread(), fixed_lines},
             .lower = lowering(lower_across_rows)});
}

}  // namespace tilec::cpu
