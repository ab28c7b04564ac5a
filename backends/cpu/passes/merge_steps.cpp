#include <unordered_set>

#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/arith/simplify.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

size_t depth_axis(const Region& matrix, bool is_last) { return matrix->extents.size() - (is_last ? 1 : 2); }
int64_t depth_of_step(const Gemm& gemm) { return *constant_of(gemm.a->extents[depth_axis(gemm.a, !gemm.transpose_a)]); }

Region deepened(const Region& matrix, bool is_last, int64_t steps) {
  RegionNode fields = *matrix;
  Expr& depth = fields.extents[depth_axis(matrix, is_last)];
  depth = depth * steps;
  return Region(std::move(fields), matrix.span());
}

/// The gemms of `steps` iterations from `first` on.
Stmt merged_steps(const For& serial, const Expr& first, int64_t steps) {
  return rewrite_bottom_up<Gemm>(substitute(serial.body, serial.var, first), [&](Gemm gemm, const Stmt& stmt) {
    gemm.a = deepened(gemm.a, !gemm.transpose_a, steps);
    gemm.b = deepened(gemm.b, gemm.transpose_b, steps);
    return Stmt(std::move(gemm), stmt.span());
  });
}

class StepMerger final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const auto* serial = stmt.as<For>();
    const int64_t most = serial != nullptr ? most_steps(*serial) : 0;
    if (most < 2) return rewrite_children(stmt);
    const auto known = constant_of(serial->extent);
    const int64_t steps = known ? ceil_divide(*known, ceil_divide(*known, most)) : most;
    context().remark(stmt.span(), fmt::format("{} steps are multiplied at once", steps));
    const Expr groups = floordiv(maximum(serial->extent, 0), steps);
    const Stmt whole_groups = loop(serial->var.name(), groups, LoopKind::Serial, [&](const Expr& group) {
      return merged_steps(*serial, serial->min + group * steps, steps);
    });
    For rest = *serial;
    rest.min = serial->min + groups * steps;
    rest.extent = serial->extent - groups * steps;
    const Stmt last = !known                ? Stmt(rest)
                      : *known % steps == 0 ? seq({})
                                            : merged_steps(*serial, rest.min, *known % steps);
    return with_default_span(seq({whole_groups, last}), stmt.span());
  }

  /// Less than 2 unless the loop is only gemms that each go on along the depth.
  int64_t most_steps(const For& serial) {
    if (serial.var.dtype() != DType::Int32 || !is_arithmetic(serial.min) || !is_arithmetic(serial.extent) ||
        constant_of(serial.extent).value_or(2) < 2)
      return 0;
    std::optional<int64_t> most;
    std::unordered_set<const Node*> accumulators;
    const Stmts items = statements_of(serial.body);
    for (const Stmt& item : items) {
      const auto* gemm = item.as<Gemm>();
      if (gemm == nullptr || !goes_on(*gemm, serial) || !accumulators.insert(gemm->c->buffer->data.get()).second)
        return 0;
      const int64_t steps = preferred_depth(*gemm, context().target) / depth_of_step(*gemm);
      most = std::min(steps, most.value_or(steps));
    }
    const bool reads_sums = std::ranges::any_of(items, [&](const Stmt& item) {
      return accumulators.contains(item.as<Gemm>()->a->buffer->data.get()) ||
             accumulators.contains(item.as<Gemm>()->b->buffer->data.get());
    });
    return reads_sums ? 0 : most.value_or(0);
  }

  bool goes_on(const Gemm& gemm, const For& serial) {
    const int64_t depth = depth_of_step(gemm);
    if (gemm.async || gemm.metadata || depth <= 0 || constant_of(gemm.c->extents.back()) <= 0) return false;
    const Facts::Scope scope(facts());
    facts().bind_loop(serial.var, serial.min + 1, serial.extent - 1);
    const auto moves_by = [&](const Region& matrix, size_t axis, int64_t distance) {
      for (size_t n = 0; n < matrix->mins.size(); ++n) {
        const Expr& min = matrix->mins[n];
        const Expr step = simplify(min - substitute(min, serial.var, serial.var - 1), facts());
        if (!is_arithmetic(min) || constant_of(step) != (n == axis ? distance : 0)) return false;
      }
      return true;
    };
    return moves_by(gemm.a, depth_axis(gemm.a, !gemm.transpose_a), depth) &&
           moves_by(gemm.b, depth_axis(gemm.b, gemm.transpose_b), depth) && moves_by(gemm.c, 0, 0) &&
           is_arithmetic(gemm.clear_accum) && facts().proves(logical_not(gemm.clear_accum));
  }
};

}  // namespace

/// Turns several steps of a loop that only multiplies into one deeper gemm, through which the sums stay in registers.
Pass merge_steps() {
  return {.name = "MergeSteps",
          .summary = "makes one gemm of several steps along the depth",
          .needs = {Form::Tile},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return StepMerger(context).run(func); })};
}

}  // namespace tilec::cpu
