#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/variants/matrices.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kLeastSide = 16;
/// A read that crosses rows can be transposed, and a write cannot.
constexpr int64_t kReadsInWrite = 4;
/// How many steps of a serial loop are transposed at once.
constexpr int64_t kStagedSteps = 128;
constexpr int64_t kMostStagedElements = 1 << 16;

/// The accesses that run along their rows with `var`, less those that cross them.
int64_t fitness_as_lane(const Var& var, const std::vector<Access>& accesses) {
  int64_t fitness = 0;
  for (const Access& access : accesses) {
    const Exprs& indices = access.indices();
    const auto moving = std::ranges::find_if(indices, [&](const Expr& index) { return mentions(index, var); });
    if (moving != indices.end())
      fitness += (moving + 1 == indices.end() ? 1 : -1) * (access.writes ? kReadsInWrite : 1);
  }
  return fitness;
}

/// The last axis is the one that is vectorised.
Parallel with_best_axis_last(Parallel parallel) {
  const std::vector<Access> accesses = accesses_of(parallel.body);
  for (size_t axis = 0; axis + 1 < parallel.vars.size(); ++axis) {
    if (constant_of(parallel.extents[axis]) < kLeastSide ||
        fitness_as_lane(parallel.vars[axis], accesses) <=
            std::max<int64_t>(fitness_as_lane(parallel.vars.back(), accesses), 0))
      continue;
    std::swap(parallel.vars[axis], parallel.vars.back());
    std::swap(parallel.extents[axis], parallel.extents.back());
  }
  return parallel;
}

class ReadTransposer final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  /// One of the two axes of a nest: `var` runs from `first` for `count` steps.
  struct Axis {
    Var var;
    Expr first;
    int64_t count;
  };

  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* original = stmt.as<Parallel>()) {
      if (original->vars.size() < 2 || !all_constant(original->extents)) return stmt;
      const Parallel parallel = with_best_axis_last(*original);
      const Stmt turned = parallel.vars.back().same_as(original->vars.back()) ? stmt : Stmt(parallel, stmt.span());
      return parallel.vars.size() > 2 ? turned : staged(turned, axis_of(parallel, 0), axis_of(parallel, 1));
    }
    const auto* serial = stmt.as<For>();
    const auto* parallel = serial != nullptr ? serial->body.as<Parallel>() : nullptr;
    if (parallel == nullptr || parallel->vars.size() != 1 ||
        !all_constant({parallel->extents[0], serial->min, serial->extent}) || serial->var.dtype() != DType::Int32 ||
        jumps_out(serial->body))
      return rewrite_children(stmt);
    bool stages = false;
    const Stmt parts =
        in_runs("part", *constant_of(serial->extent), kStagedSteps, [&](const Expr& first, int64_t count) {
          For part = *serial;
          part.min = serial->min + first;
          part.extent = count;
          const Stmt nest(part, stmt.span());
          Stmt result = staged(nest, {part.var, part.min, count}, axis_of(*parallel, 0));
          stages = stages || !result.same_as(nest);
          return result;
        });
    return stages ? parts : stmt;
  }

  static Axis axis_of(const Parallel& parallel, size_t axis) {
    return {parallel.vars[axis], 0, *constant_of(parallel.extents[axis])};
  }

  /// Where the matrix starts whose rows go with `lane` and whose columns with `step`, if that is what `read` reads.
  static std::optional<Exprs> start_of(const Load& read, const Axis& step, const Axis& lane,
                                       const std::unordered_set<const Node*>& own) {
    Exprs start = read.indices;
    if (start.size() < 2) return std::nullopt;
    for (size_t axis = 0; axis < start.size(); ++axis) {
      if (start[axis].dtype() != DType::Int32 || !is_arithmetic(start[axis])) return std::nullopt;
      const Axis* along = axis + 1 == start.size() ? &step : axis + 2 == start.size() ? &lane : nullptr;
      LinearForm rest = LinearForm::of(start[axis]);
      if (along != nullptr) rest.add(along->var, -1);
      start[axis] = rest.to_expr();
      if (contains(start[axis], [&](const Object& node) { return own.contains(node.get()); })) return std::nullopt;
      if (along != nullptr) start[axis] = start[axis] + along->first;
    }
    return start;
  }

  Stmt staged(const Stmt& nest, const Axis& step, const Axis& lane) {
    if (std::min(step.count, lane.count) < kLeastSide || step.count > kMostStagedElements / lane.count) return nest;
    if (contains(nest, [](const Object& node) { return node.kind() == NodeKind::View; })) return nest;
    const auto own = definitions_in(nest);
    Stmts steps;
    const Stmt changed = rewrite_bottom_up<Load>(nest, [&](const Load& read, const Expr& unchanged) {
      const auto start = start_of(read, step, lane, own);
      if (!start || read.buffer->dtype == DType::Bool || own.contains(read.buffer->data.get()) ||
          writes_storage(nest, read.buffer))
        return unchanged;
      Exprs extents(start->size() - 2, Expr(1));
      extents.insert(extents.end(), {lane.count, step.count});
      const Buffer turned =
          temporary(read.buffer->name + "_transposed", {step.count, lane.count}, read.buffer->dtype, Scope::Local);
      steps.insert(steps.end(), {Alloc{turned}, pack_matrix(whole(turned), Region({read.buffer, *start, extents}), true,
                                                            false, site())});
      return load(turned, {step.var - step.first, lane.var});
    });
    if (steps.empty()) return nest;
    return with_default_span(Unordered{seq({seq(steps), changed})}, nest.span());
  }
};

}  // namespace

/// Chooses the axis of a parallel loop that best runs along rows. What the loop still reads down a matrix's columns is
/// transposed beforehand, a square of registers at a time.
Pass transpose_reads() {
  return {.name = "TransposeReads",
          .summary = "has loops read along rows",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            // Without its checks, a copy would not stop where the loop's own conditions do.
            return context.enabled("tl.disable_safe_memory_legalize") ? func : ReadTransposer(context).run(func);
          })};
}

}  // namespace tilec::cpu
