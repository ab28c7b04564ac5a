#include <set>

#include "passes/passes.h"
#include "src/analysis/grid.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/analysis/stray_accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Checks of what every thread assumes about the launch's own arguments, for the host to make.
Stmts checks_of_assumptions(const Launch& launch) {
  std::set<const Node*> inner{launch.thread_var.get()};
  Expr is_empty = make_bool(false);
  for (const Var& var : launch.block_vars) inner.insert(var.get());
  for (const Expr& extent : launch.grid) is_empty = logical_or(is_empty, extent <= 0);
  const auto is_beyond_host = [&](const Object& node) {
    const Expr value = downcast<Expr>(node);
    return inner.contains(node.get()) || !value || node.as<Load>() || node.as<Call>() || is_float(value.dtype());
  };
  Stmts checks;
  const auto* body = launch.body.as<Seq>();
  for (const Stmt& stmt : body != nullptr ? body->seq : Stmts()) {
    if (contains(stmt, [](const Object& node) { return node.as<Jump>() != nullptr; })) break;
    if (const auto* let = stmt.as<Let>()) inner.insert(let->var.get());
    const auto* fact = stmt.as<Assume>();
    if (fact == nullptr || contains(fact->condition, is_beyond_host)) continue;
    const std::string message = fmt::format("the arguments break T.assume({})", to_script(fact->condition));
    checks.emplace_back(Assert{logical_or(is_empty, fact->condition), message}, stmt.span());
  }
  return checks;
}

class LaunchChecker final : public ScopedRewriter {
 public:
  explicit LaunchChecker(const Target& target) : target_(target) {}

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* started = stmt.as<Launch>()) {
      check_launch(*started, stmt.span());
      Stmts steps = checks_of_assumptions(*started);
      for (const Expr& extent : started->grid) {
        const Expr fits = survives_narrowing(extent);
        if (!facts().proves(fits)) steps.emplace_back(Assert{fits, std::string(kGridTooLarge)}, stmt.span());
      }
      steps.push_back(rewrite_children(stmt));
      return seq(steps);
    }
    if (is_tile_op(stmt.kind())) {
      if (launch() == nullptr) throw error(stmt.span(), "a tile operation must stand inside T.Kernel");
      return stmt;
    }
    if (launch() != nullptr && contains(stmt, [](const Object& node) { return is_tile_op(node.kind()); })) {
      check_threads_stay_together(stmt);
    }
    const auto* alloc = stmt.as<Alloc>();
    if (alloc != nullptr && alloc->buffer->scope == Scope::TensorMemory && !target_.has("tensor memory"))
      throw error(stmt.span(), "'{}' is in tensor memory, which {} does not have", alloc->buffer->name, target_.str());
    return rewrite_children(stmt);
  }

  void check_launch(const Launch& launch, const Span& span) const {
    if (launch.threads > target_.max_threads) {
      throw error(span, "a block of {} threads is more than the {} that {} allows", launch.threads, target_.max_threads,
                  target_.str());
    }
    if (launch.cooperative && !target_.has("cooperative"))
      throw error(span, "this kernel synchronises its whole grid, which {} cannot do", target_.str());
    if (launch.cluster.empty()) return;
    if (launch.cooperative) throw error(span, "a launch in clusters cannot synchronise its whole grid");
    if (!target_.has("cluster")) throw error(span, "{} has no clusters of blocks", target_.str());
    for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
      const int64_t extent = constant_of(launch.grid[axis]).value_or(0);
      if (extent % launch.cluster[axis] == 0) continue;
      throw error(span, "a grid extent of {} cannot be cut into clusters of {}", extent, launch.cluster[axis]);
    }
  }

  void check_threads_stay_together(const Stmt& stmt) {
    const auto* branch = stmt.as<If>();
    const auto* serial = stmt.as<For>();
    bool parts = serial != nullptr && uniformity().follows_thread_number(serial->extent);
    if (branch != nullptr && uniformity().follows_thread_number(branch->condition)) {
      const Branching threads = uniformity().branch(branch->condition, group());
      const auto has_tile_op = [](const Stmt& arm) {
        return contains(arm, [](const Object& node) { return is_tile_op(node.kind()); });
      };
      parts = (!threads.then_threads && has_tile_op(branch->then_case)) ||
              (!threads.else_threads && has_tile_op(branch->else_case));
    }
    if (!parts) return;
    throw error(stmt.span(), "the threads that reach the tile operations in here are not a range known at compile time")
        .help("select threads with a condition such as `tx < 128`, or move the condition inside T.Parallel");
  }

  const Target& target_;
};

}  // namespace

/// Refuses launches that no lowering could serve, and has the host check that a grid fits 32 bits and that the
/// arguments are as the kernel assumes.
Pass passes::check_launches() {
  return {.name = "CheckLaunches",
          .summary = "checks thread counts, and that tile ops are reached by a known range of threads",
          .needs = {Form::Tile},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            refuse_stray_accesses(find_stray_accesses(func));  // stored IR has not been through the builder
            return LaunchChecker(context.target).run(func);
          })};
}

}  // namespace tilec
