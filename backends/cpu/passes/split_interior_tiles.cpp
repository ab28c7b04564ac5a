#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

void add_conjuncts(const Expr& condition, Exprs& conjuncts) {
  const auto* both = condition.as<Binary>();
  if (both == nullptr || both->op != BinaryOp::And) return conjuncts.push_back(condition);
  add_conjuncts(both->a, conjuncts);
  add_conjuncts(both->b, conjuncts);
}

bool touches_global(const Object& root) {
  return contains(root, [](const Object& node) {
    const auto* buffer = node.as<BufferNode>();
    return buffer != nullptr && buffer->scope == Scope::Global;
  });
}

/// The tests that guard global accesses; if there are none, those of all branches, such as the edge of a mask.
Exprs tests_in(const Stmt& body) {
  Exprs guards;
  Exprs others;
  walk(body, [&](const Object& node) {
    if (const auto* branch = node.as<If>()) {
      add_conjuncts(branch->condition, touches_global(branch->then_case) ? guards : others);
    } else if (const auto* select = node.as<Select>()) {
      add_conjuncts(select->condition, touches_global(select->true_value) ? guards : others);
    }
    return true;
  });
  return guards.empty() ? others : guards;
}

/// Directly nested loops whose bounds do not depend on each other.
class Nest {
 public:
  Nest(const Stmt& outermost, const Facts& facts) : defined_(definitions_in(outermost)), facts_(facts) {
    for (const For* loop = outermost.as<For>(); loop != nullptr; loop = loop->body.as<For>()) {
      if (!is_invariant(loop->min) || !is_invariant(loop->extent)) break;
      loops_.push_back(loop);
    }
  }

  /// A condition outside the nest under which `test` holds in every iteration, or null.
  Expr always(const Expr& test) const {
    if (is_invariant(test)) return test;
    const auto* comparison = test.as<Binary>();
    if (comparison == nullptr || comparison->op < BinaryOp::Lt || comparison->a.dtype() != DType::Int32) return {};
    const bool is_less = comparison->op == BinaryOp::Lt || comparison->op == BinaryOp::Le;
    const auto a = bounds_of(comparison->a);
    const auto b = bounds_of(comparison->b);
    if (!a || !b) return {};
    const Expr holds = binary(comparison->op, is_less ? a->most : a->least, is_less ? b->least : b->most);
    return simplify(logical_and(holds, logical_and(a->never_wraps(), b->never_wraps())), facts_);
  }

 private:
  /// Of an int32 sum, computed exactly in 64 bits.
  struct Bounds {
    Expr least;
    Expr most;

    Expr never_wraps() const {
      const Interval range = Interval::of(DType::Int32);
      return logical_and(least >= range.lo, most <= range.hi);
    }
  };

  bool is_invariant(const Expr& expr) const {
    return is_arithmetic(expr) && !contains(expr, [&](const Object& node) { return defined_.contains(node.get()); });
  }

  std::optional<Bounds> bounds_of(const Expr& sum) const {
    const LinearForm form = LinearForm::of(sum);
    Bounds bounds{make_int(DType::Int64, form.constant), make_int(DType::Int64, form.constant)};
    for (const LinearForm::Term& term : form.terms) {
      const auto loop = std::ranges::find_if(loops_, [&](const For* each) { return each->var.same_as(term.atom); });
      if (loop == loops_.end() && !is_invariant(term.atom)) return std::nullopt;
      const Expr first = cast(DType::Int64, loop == loops_.end() ? term.atom : (*loop)->min);
      const Expr last = loop == loops_.end() ? first : first + (*loop)->extent - 1;
      bounds.least = bounds.least + (term.factor > 0 ? first : last) * term.factor;
      bounds.most = bounds.most + (term.factor > 0 ? last : first) * term.factor;
    }
    return bounds;
  }

  std::unordered_set<const Node*> defined_;
  const Facts& facts_;
  std::vector<const For*> loops_;
};

class Splitter final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    const auto* block = stmt.as<Unordered>();
    const Stmt& outermost = block != nullptr ? block->body : stmt;
    const auto* loop = outermost.as<For>();
    if (loop == nullptr || (block == nullptr && loop->kind != LoopKind::Vectorized)) return rewrite_children(stmt);

    const Nest nest(outermost, facts());
    Exprs conditions;
    Substitution settled;
    for (const Expr& test : tests_in(outermost)) {
      const Expr condition = nest.always(test);
      if (!condition || constant_of(condition) == 0) continue;
      settled[test.get()] = make_bool(true);
      const auto is_same = [&](const Expr& known) { return same_expr(known, condition); };
      if (std::ranges::none_of(conditions, is_same)) conditions.push_back(condition);
    }
    if (conditions.empty()) return rewrite_children(stmt);
    Expr is_interior = make_bool(true);
    for (const Expr& condition : conditions) is_interior = logical_and(is_interior, condition);
    return {If{is_interior, substitute(stmt, settled), stmt}, stmt.span()};
  }
};

}  // namespace

/// Gives a loop nest with guards a second version without them, which runs when one test before the nest shows that
/// they hold in every iteration.
Pass split_interior_tiles() {
  return {.name = "SplitInteriorTiles",
          .summary = "tests guards once for a tile instead of once for each element",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) { return Splitter().run(func); })};
}

}  // namespace tilec::cpu
