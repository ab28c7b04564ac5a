#include <map>

#include "backends/common/portable_emitter.h"
#include "backends/webgpu/ops.h"
#include "backends/webgpu/passes/webgpu_passes.h"
#include "backends/webgpu/profile.h"
#include "passes/build.h"
#include "src/ir/shuffles.h"
#include "tilec/ir/rewrite.h"

namespace tilec::webgpu {
namespace {

/// A value as an unsigned integer of 32 or 64 bits, and back.
Expr to_word(const Expr& value) {
  const DType dtype = value.dtype();
  return cast(bytes_of(dtype) == 8 ? DType::UInt64 : DType::UInt32,
              is_float(dtype) ? call("reinterpret", {value}, unsigned_like(dtype)) : value);
}

Expr from_word(DType dtype, const Expr& word) {
  return is_float(dtype) ? call("reinterpret", {cast(unsigned_like(dtype), word)}, dtype) : cast(dtype, word);
}

class ShuffleRewriter {
 public:
  ShuffleRewriter(const Launch& launch, PassContext& context)
      : launch_(launch), context_(context), subgroup_(Profile::of(context.target).subgroup) {}

  Stmt run() {
    Stmts steps{rewrite(launch_.body)};
    for (const auto& [dtype, slots] : slots_) steps.insert(steps.begin(), Alloc{slots});
    return seq(steps);
  }

 private:
  bool leaves_subgroup(const Object& node) const {
    const auto* applied = node.as<Call>();
    if (applied == nullptr || !applied->op->has(Trait::Shuffles)) return false;
    const std::optional<int64_t> mask = butterfly_mask(*applied);
    const int64_t reach = mask ? *mask + 1 : constant_of(applied->args[2]).value_or(context_.target.warp_size);
    return reach > subgroup_ || subgroup_ == 1;
  }

  bool has_such_shuffle(const Object& root) const {
    return contains(root, [&](const Object& node) { return leaves_subgroup(node); });
  }

  Expr exchange(const Call& shuffle, const Expr& is_reached, Stmts& before) {
    const Expr word = to_word(shuffle.args[0]);
    Buffer& slots = slots_[word.dtype()];
    if (!slots) slots = temporary("lanes", {launch_.threads}, word.dtype(), Scope::SharedDynamic);
    const Var received("received", word.dtype());
    const Expr read = load(slots, {source_lane(shuffle, launch_.thread_var)});
    before.insert(before.end(),
                  {only_if(is_reached, store(slots, {launch_.thread_var}, word)), perform("sync_warp"),
                   Let{if_then_else(is_reached, read, make_int(word.dtype(), 0)), received}, perform("sync_warp")});
    return from_word(shuffle.dtype, received);
  }

  /// `is_reached` is the condition under which the expression is evaluated.
  Expr hoist(const Expr& value, const Expr& is_reached, Stmts& before) {
    if (!has_such_shuffle(value)) return value;
    const auto under = [&](const Expr& part, const Expr& condition) {
      return hoist(part, logical_and(is_reached, condition), before);
    };
    if (const auto* choice = value.as<Select>()) {
      const Expr condition = hoist(choice->condition, is_reached, before);
      return Select{condition, under(choice->true_value, condition),
                    under(choice->false_value, logical_not(condition))};
    }
    if (const auto* both = value.as<Binary>();
        both != nullptr && (both->op == BinaryOp::And || both->op == BinaryOp::Or)) {
      const Expr first = hoist(both->a, is_reached, before);
      return Binary{both->op, first, under(both->b, both->op == BinaryOp::And ? first : logical_not(first))};
    }
    const Expr rest = map_children(value, [&](const Object& child) -> Object {
      return is_expr(child.kind()) ? Object(hoist(Expr(child.get()), is_reached, before)) : child;
    });
    return leaves_subgroup(rest) ? exchange(*rest.as<Call>(), is_reached, before) : rest;
  }

  Stmt rewrite(const Stmt& stmt) {
    if (const auto* repeat = stmt.as<While>(); repeat != nullptr && has_such_shuffle(repeat->condition)) {
      const Stmt test(If{logical_not(repeat->condition), Jump{JumpKind::Break}}, stmt.span());
      return rewrite({While{make_bool(true), seq({test, repeat->body})}, stmt.span()});
    }
    Stmts steps;
    const Stmt rest = map_children(stmt, [&](const Object& child) -> Object {
      if (is_stmt(child.kind())) return rewrite(Stmt(child.get()));
      return is_expr(child.kind()) ? Object(hoist(Expr(child.get()), make_bool(true), steps)) : child;
    });
    if (steps.empty()) return rest;
    context_.remark(stmt.span(), "this shuffle goes through shared memory, since a subgroup may be narrower");
    return with_default_span(seq({seq(steps), rest}), stmt.span());
  }

  const Launch& launch_;
  PassContext& context_;
  int64_t subgroup_;
  std::map<DType, Buffer> slots_;
};

}  // namespace

/// A warp has 32 threads on every adapter. A shuffle that reaches further than the narrowest subgroup becomes a store
/// and a load between two `sync_warp`s.
Pass shuffle_through_memory() {
  return {.name = "ShuffleThroughMemory",
          .summary = "replaces the shuffles that subgroups cannot do",
          .needs = {Form::Synced},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const auto* launch = func->body.as<Launch>();
            if (launch == nullptr) return func;
            return with_body(func, map_child_stmts(func->body, [&](const Stmt&) {
                               return ShuffleRewriter(*launch, context).run();
                             }));
          })};
}

}  // namespace tilec::webgpu
