#include "passes/simplify.h"

#include <unordered_map>

#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Larger index expressions keep their names, so that a chain of bindings cannot grow exponentially.
constexpr int64_t kLargestInlined = 48;

bool has_effect(const Expr& expr) {
  return contains(expr, [](const Object& node) {
    const auto* applied = node.as<Call>();
    return applied != nullptr && applied->op->effect != Effect::Pure;
  });
}

/// A division by a run-time value takes dozens of instructions, and a toolchain may repeat it wherever it is written.
bool divides_at_run_time(const Expr& expr) {
  return contains(expr, [](const Object& node) {
    const auto* operation = node.as<Binary>();
    return operation != nullptr && operation->op >= BinaryOp::FloorDiv && operation->op <= BinaryOp::TruncMod &&
           !constant_of(operation->b);
  });
}

class StatementSimplifier final : public ScopedRewriter {
 public:
  using ScopedRewriter::facts;

  Stmt rewrite(const Stmt& original) override {
    if (original.kind() == NodeKind::Seq) return rewrite_children(original);
    forget_binders(original);
    const Stmt stmt = map_children(original, [&](const Object& child) { return simplify_operand(child); });
    if (const auto* let = stmt.as<Let>()) return rewrite_let(stmt, *let);
    if (const auto* branch = stmt.as<If>()) return rewrite_branch(stmt, *branch);
    if (const auto* serial = stmt.as<For>()) return rewrite_loop(stmt, *serial);
    if (const auto* repeat = stmt.as<While>(); repeat != nullptr && constant_of(repeat->condition) == 0) return seq({});
    if (const auto* check = stmt.as<Assert>(); check != nullptr && constant_of(check->condition) == 1) return seq({});
    if (const auto* fact = stmt.as<Assume>(); fact != nullptr && constant_of(fact->condition) == 1) return seq({});
    Stmt result = rewrite_children(stmt);
    const auto* block = result.as<Unordered>();
    return block != nullptr && is_empty(block->body) ? seq({}) : result;
  }

 private:
  void forget_binders(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) inlined_.erase(let->var.get());
    if (const auto* serial = stmt.as<For>()) inlined_.erase(serial->var.get());
    if (const auto* view = stmt.as<View>()) keep_sizes(view->buffer);
    if (const auto* alloc = stmt.as<Alloc>()) keep_sizes(alloc->buffer);
  }

  /// A buffer's sizes may name variables whose bindings are being dropped.
  void keep_sizes(const Buffer& buffer) {
    BufferNode fields = *buffer;
    bool changed = false;
    for (Exprs* sizes : {&fields.shape, &fields.strides}) {
      for (Expr& size : *sizes) {
        const Expr current = substitute(size, inlined_);
        changed = changed || !current.same_as(size);
        size = current;
      }
    }
    if (changed) inlined_[buffer.get()] = Buffer(std::move(fields), buffer.span());
  }

  Object simplify_operand(const Object& operand) {
    if (is_stmt(operand.kind())) return operand;
    const Object current = substitute(operand, inlined_);
    if (is_expr(current.kind())) return simplify(Expr(current.get()), facts());
    return map_children(current, [&](const Object& part) { return simplify_operand(part); });
  }

  Stmt rewrite_let(const Stmt& stmt, const Let& let) {
    const DType dtype = let.value.dtype();
    const bool is_trivial = let.value.kind() <= NodeKind::VarNode;
    const bool is_index = (is_index_type(dtype) || dtype == DType::Bool) && is_arithmetic(let.value) &&
                          count_nodes(let.value, kLargestInlined) < kLargestInlined && !divides_at_run_time(let.value);
    if (!is_trivial && !is_index) return stmt;
    inlined_[let.var.get()] = let.value;
    return seq({});
  }

  Stmt rewrite_branch(const Stmt& stmt, const If& branch) {
    if (const auto known = constant_of(branch.condition)) {
      const Stmt& taken = *known != 0 ? branch.then_case : branch.else_case;
      return taken ? rewrite(taken) : seq({});
    }
    Stmt result = rewrite_children(stmt);
    const If& arms = *result.as<If>();
    if (!is_empty(arms.else_case)) return result;
    if (is_empty(arms.then_case) && !has_effect(arms.condition)) return seq({});
    return arms.else_case ? Stmt(If{arms.condition, arms.then_case}, stmt.span()) : result;
  }

  Stmt rewrite_loop(const Stmt& stmt, const For& serial) {
    if (facts().range(serial.extent).hi <= 0) return seq({});
    if (constant_of(serial.extent) == 1 && !jumps_out(serial.body)) {
      return rewrite(seq({Stmt(Let{serial.min, serial.var}, stmt.span()), serial.body}));
    }
    Stmt result = rewrite_children(stmt);
    return is_empty(result.as<For>()->body) ? seq({}) : result;
  }

  Substitution inlined_;
};

/// Drops bindings and buffers that nothing uses. It goes backwards, so that a dropped use frees its definitions too.
class UnusedRemover {
 public:
  Stmt remove(const Stmt& stmt) {
    if (const auto* sequence = stmt.as<Seq>()) {
      Stmts kept = sequence->seq;
      for (auto item = kept.rbegin(); item != kept.rend(); ++item) *item = remove(*item);
      const bool is_same = std::ranges::equal(kept, sequence->seq, &Object::same_as);
      return is_same ? stmt : seq(kept);
    }
    if (is_unused(stmt)) return seq({});
    // Programs give a type even to a foreign function that returns nothing.
    const auto* let = stmt.as<Let>();
    const auto* call = let != nullptr ? let->value.as<Call>() : nullptr;
    if (call != nullptr && call->op->has(Trait::Foreign) && !used_.contains(let->var.get())) {
      Call without_result = *call;
      without_result.dtype = DType::Void;
      return remove({Evaluate{Expr(std::move(without_result), let->value.span())}, stmt.span()});
    }
    for_each_child(stmt, [&](const Object& child) {
      if (!is_stmt(child.kind())) note_uses(child);
    });
    return map_child_stmts(stmt, [&](const Stmt& child) { return remove(child); });
  }

 private:
  bool is_unused(const Stmt& stmt) const {
    if (const auto* let = stmt.as<Let>()) return !used_.contains(let->var.get()) && !has_effect(let->value);
    if (const auto* alloc = stmt.as<Alloc>()) return !used_.contains(alloc->buffer->data.get());
    if (const auto* view = stmt.as<View>()) return !used_.contains(view->buffer.get());
    return false;
  }

  void note_uses(const Object& operand) {
    walk(operand, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      if (buffer == nullptr && node.kind() != NodeKind::VarNode) return true;
      if (used_.insert(node.get()).second && buffer != nullptr) {
        used_.insert(buffer->data.get());
        for (const Expr& size : buffer->shape) note_uses(size);
        for (const Expr& size : buffer->strides) note_uses(size);
      }
      return false;
    });
  }

  std::unordered_set<const Node*> used_;
};

}  // namespace

Stmt simplify_statement(const Stmt& stmt, Facts& facts) {
  StatementSimplifier simplifier;
  std::swap(simplifier.facts(), facts);
  Stmt result = simplifier.rewrite(stmt);
  std::swap(simplifier.facts(), facts);
  return result;
}

Pass passes::simplify() {
  return {.name = "Simplify",
          .summary = "folds constants, simplifies index arithmetic and drops what is unused",
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            const PrimFunc simple = StatementSimplifier().run(func);
            return with_body(simple, UnusedRemover().remove(simple->body));
          })};
}

}  // namespace tilec
