#include "passes/build.h"
#include "passes/passes.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// An index with loads nested this deep gets a name. A plain gather keeps its shape, which other passes look for.
constexpr int kNamedDepth = 2;

/// Takes the deep indices out of one statement's operands, into bindings that go before it.
class IndexNamer {
 public:
  Stmts bindings;

  Object rewrite_operands(const Stmt& stmt) {
    int depth = 0;
    return rewrite_parts(stmt, depth);
  }

 private:
  /// A condition under which the part being rewritten is evaluated.
  struct Arm {
    Expr* condition;
    bool taken;
  };

  Expr named(const Expr& value, const char* name, size_t arms) {
    Expr reached = make_bool(true);
    for (size_t n = 0; n < arms; ++n) {
      Expr& condition = *arms_[n].condition;
      if (condition.kind() != NodeKind::VarNode) condition = named(condition, "chosen", n);
      reached = logical_and(reached, arms_[n].taken ? condition : logical_not(condition));
    }
    const Var var(name, value.dtype());
    bindings.emplace_back(Let{if_then_else(reached, value, make_int(value.dtype(), 0)), var});
    return var;
  }

  Expr rewrite_arm(const Expr& arm, Expr& condition, bool taken, int& depth) {
    arms_.push_back({&condition, taken});
    Expr result = rewrite(arm, depth);
    arms_.pop_back();
    return result;
  }

  /// Raises `depth` to that of the loads in the result.
  Expr rewrite(const Expr& expr, int& depth) {
    const size_t earlier = bindings.size();
    if (const auto* select = expr.as<Select>()) {
      Expr condition = rewrite(select->condition, depth);
      const Expr chosen = rewrite_arm(select->true_value, condition, true, depth);
      const Expr otherwise = rewrite_arm(select->false_value, condition, false, depth);
      return bindings.size() == earlier ? expr : Expr(Select{condition, chosen, otherwise}, expr.span());
    }
    if (const auto* lazy = expr.as<Binary>();
        lazy != nullptr && (lazy->op == BinaryOp::And || lazy->op == BinaryOp::Or)) {
      Expr first = rewrite(lazy->a, depth);
      const Expr second = rewrite_arm(lazy->b, first, lazy->op == BinaryOp::And, depth);
      return bindings.size() == earlier ? expr : Expr(Binary{lazy->op, first, second}, expr.span());
    }
    return Expr(rewrite_parts(expr, depth).get());
  }

  Object rewrite_parts(const Object& node, int& depth) {
    const bool is_load = node.kind() == NodeKind::Load;
    return map_child_objects(node, [&](const Object& child) -> Object {
      if (is_stmt(child.kind())) return child;
      int inner = 0;
      Object result = is_expr(child.kind()) ? rewrite(Expr(child.get()), inner) : rewrite_parts(child, inner);
      if (is_load && inner >= kNamedDepth) {
        result = named(Expr(result.get()), "index", arms_.size());
        inner = 0;
      }
      depth = std::max(depth, inner + (is_load ? 1 : 0));
      return result;
    });
  }

  std::vector<Arm> arms_;
};

Stmt name_indices(const Stmt& original) {
  const Stmt stmt = map_child_stmts(original, name_indices);
  IndexNamer namer;
  const Stmt rest(namer.rewrite_operands(stmt).get());
  if (namer.bindings.empty()) return stmt;
  const auto* repeat = rest.as<While>();
  if (repeat == nullptr) return with_default_span(seq({seq(namer.bindings), rest}), stmt.span());
  const Stmt leave = only_if(logical_not(repeat->condition), Jump{JumpKind::Break});
  return with_default_span(While{make_bool(true), seq({seq(namer.bindings), leave, repeat->body})}, stmt.span());
}

}  // namespace

/// Binds the inner indices of nested gathers such as `P[P[P[i]]]`. Guards, swizzles and register numbers each repeat
/// an index, so that such an expression would otherwise grow exponentially with its depth.
Pass passes::name_deep_indices() {
  return {.name = "NameDeepIndices",
          .summary = "binds the inner indices of nested gathers",
          .needs = {Form::Tile},
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, name_indices(func->body));
          })};
}

}  // namespace tilec
