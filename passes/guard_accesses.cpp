#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Binds the shuffles that every thread evaluates, so that a guard cannot keep some lanes out of them.
Object hoist_shuffles(const Object& node, Stmts& bindings) {
  const auto* operation = node.as<Binary>();
  const bool is_lazy = node.kind() == NodeKind::Select ||
                       (operation != nullptr && (operation->op == BinaryOp::And || operation->op == BinaryOp::Or));
  bool is_first = true;
  Object result = map_child_objects(node, [&](const Object& child) {
    return std::exchange(is_first, false) || !is_lazy ? hoist_shuffles(child, bindings) : child;
  });
  const auto* applied = result.as<Call>();
  if (applied == nullptr || applied->op->effect != Effect::Convergent) return result;
  const Var value("exchanged", applied->dtype);
  bindings.emplace_back(Let{Expr(result.get()), value});
  return value;
}

class Guarder final : public ScopedRewriter {
  Stmt rewrite(const Stmt& original) override {
    const auto* write = original.as<Store>();
    const auto* atomic = original.as<Atomic>();
    const Buffer target = write != nullptr ? write->buffer : atomic != nullptr ? atomic->buffer : Buffer();
    if (!target || target->scope != Scope::Global) return rewrite_children(with_guarded_loads(original));

    if (const Stmt branch = as_branch(original, write != nullptr ? write->indices : atomic->indices))
      return rewrite(branch);
    Stmts steps;
    const Stmt stmt(hoist_shuffles(with_guarded_loads(original), steps).get());
    const Expr inside = guard(target, write != nullptr ? stmt.as<Store>()->indices : stmt.as<Atomic>()->indices);
    const bool needs_result = atomic != nullptr && atomic->result && constant_of(inside) != 1;
    steps.push_back(needs_result ? guard_with_result(*stmt.as<Atomic>(), inside) : only_if(inside, stmt));
    return with_default_span(seq(steps), original.span());
  }

  /// A write whose one index is negative unless a condition holds, as that condition around a write with a plain index.
  /// Null for any other.
  static Stmt as_branch(const Stmt& write, const Exprs& indices) {
    const auto* choice = indices.size() == 1 ? indices[0].as<Select>() : nullptr;
    const auto has_effect = [](const Object& node) {
      return node.as<Call>() != nullptr && node.as<Call>()->op->effect != Effect::Pure;
    };
    if (choice == nullptr || !is_signed_int(indices[0].dtype()) || constant_of(choice->false_value).value_or(0) >= 0 ||
        (write.as<Atomic>() != nullptr && write.as<Atomic>()->result) || contains(write, has_effect))
      return {};
    return only_if(choice->condition, substitute(write, indices[0], choice->true_value));
  }

  Expr guard(const Buffer& buffer, const Exprs& indices) { return simplify(in_bounds(buffer, indices), facts()); }

  Stmt with_guarded_loads(const Stmt& stmt) {
    return map_children(stmt, [&](const Object& operand) {
      if (is_stmt(operand.kind())) return operand;
      return rewrite_bottom_up<Load>(operand, [&](const Load& read, const Expr& unchanged) {
        const Buffer& buffer = read.buffer;
        if (buffer->scope != Scope::Global) return unchanged;
        const Expr padding = buffer->padding ? buffer->padding : make_int(buffer->dtype, 0);
        return if_then_else(guard(buffer, read.indices), unchanged, padding, unchanged.span());
      });
    });
  }

  static Stmt guard_with_result(Atomic atomic, const Expr& inside) {
    const Var result = std::exchange(atomic.result, Var("old", atomic.result.dtype()));
    const Buffer held = temporary(result.name() + "_held", {}, result.dtype(), Scope::Local);
    return seq({Alloc{held}, store(held, {}, 0), only_if(inside, seq({atomic, store(held, {}, atomic.result)})),
                Let{load(held, {}), result}});
  }
};

PrimFunc guard_function(const PrimFunc& func, PassContext& context) {
  if (func->explicit_bounds) return func;
  PrimFuncNode result = context.enabled("tl.disable_safe_memory_legalize") ? *func : *Guarder().run(func);
  result.explicit_bounds = true;
  return PrimFunc(std::move(result), func.span());
}

}  // namespace

/// Writes out the bounds checks of global accesses, axis by axis, except those that are proved needless.
Pass passes::guard_accesses() {
  return {.name = "GuardAccesses",
          .summary = "writes out the bounds checks of global accesses",
          .needs = {Form::Thread},
          .run = on_each_function(guard_function)};
}

}  // namespace tilec
