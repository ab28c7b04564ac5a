#include <unordered_set>

#include "backends/cpu/passes/cpu_passes.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// Whether each index is one of the loop's variables, or the same in every iteration.
bool is_plainly_indexed(const Atomic& update, const Parallel& parallel) {
  std::unordered_set<const Node*> inner;
  for (const Var& var : parallel.vars) inner.insert(var.get());
  walk(parallel.body, [&](const Object& node) {
    if (const auto* let = node.as<Let>()) inner.insert(let->var.get());
    if (const auto* serial = node.as<For>()) inner.insert(serial->var.get());
    if (const auto* atomic = node.as<Atomic>()) inner.insert(atomic->result.get());
    return is_stmt(node.kind());
  });
  return std::ranges::all_of(update.indices, [&](const Expr& index) {
    if (std::ranges::any_of(parallel.vars, [&](const Var& var) { return var.same_as(index); })) return true;
    return is_arithmetic(index) && !contains(index, [&](const Object& node) { return inner.contains(node.get()); });
  });
}

/// Reduces `parts` over the variables that do not index the reducer, and folds the rest into it.
Stmt fold_into_reducer(const Atomic& update, const Parallel& parallel, Buffer parts) {
  Stmts steps;
  Parallel merge{.extents = parallel.extents, .vars = parallel.vars};
  for (auto axis = static_cast<int64_t>(merge.vars.size()) - 1; axis >= 0; --axis) {
    if (std::ranges::any_of(update.indices, [&](const Expr& index) { return index.same_as(merge.vars[axis]); }))
      continue;
    merge.vars.erase(merge.vars.begin() + axis);
    merge.extents.erase(merge.extents.begin() + axis);
    const Buffer fewer = make_buffer(update.buffer->name + "_folded", merge.extents, parts->dtype, Scope::Fragment);
    steps.emplace_back(Alloc{fewer});
    steps.emplace_back(Reduce{.op = update.op, .src = whole(parts), .dst = whole(fewer), .dim = axis, .clear = true});
    parts = fewer;
  }
  const Expr part = load(parts, Exprs(merge.vars.begin(), merge.vars.end()));
  merge.body =
      store(update.buffer, update.indices, binary(binary_op_of(update.op), load(update.buffer, update.indices), part));
  if (merge.vars.empty()) merge = {.extents = {1}, .vars = {Var("i")}, .body = merge.body};
  steps.emplace_back(std::move(merge));
  return seq(steps);
}

Stmt lower_updates(const Parallel& parallel, const Stmt& unchanged) {
  if (!all_constant(parallel.extents)) return unchanged;
  const Exprs position(parallel.vars.begin(), parallel.vars.end());
  Stmts before;
  Stmts body;
  Stmts after;
  const Stmt updated = rewrite_bottom_up<Atomic>(parallel.body, [&](const Atomic& update, const Stmt& atomic) {
    if (update.buffer->scope != Scope::Fragment || update.result || !is_plainly_indexed(update, parallel))
      return atomic;
    const Buffer parts =
        make_buffer(update.buffer->name + "_parts", parallel.extents, update.buffer->dtype, Scope::Fragment);
    before.emplace_back(Alloc{parts});
    body.push_back(store(parts, position, constant(identity_of(update.op, parts->dtype))));
    after.push_back(with_default_span(fold_into_reducer(update, parallel, parts), atomic.span()));
    const Expr combined = binary(binary_op_of(update.op), load(parts, position), update.value);
    return with_default_span(store(parts, position, combined), atomic.span());
  });
  if (before.empty()) return unchanged;
  Parallel result = parallel;
  result.body = seq({seq(body), updated});
  return with_default_span(seq({seq(before), Stmt(result, unchanged.span()), seq(after)}), unchanged.span());
}

}  // namespace

/// Gives each iteration's contribution to a reducer an element of its own, and reduces these after the loop, which
/// vectorises. An update with a computed index stays as it is. This is what LowerReducers is on the CPU.
Pass reduce_updates() {
  return {.name = "LowerReducers",
          .summary = "turns updates of reducers into reductions",
          .needs = {Form::Tile},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, rewrite_bottom_up<Parallel>(func->body, lower_updates));
          })};
}

}  // namespace tilec::cpu
