#include <unordered_map>
#include <unordered_set>

#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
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

/// What stands around the loop whose updates have been set apart.
struct Surroundings {
  Stmts before;
  Stmts after;
};

/// The parts start from the identity in the parallel loop itself, unless they `last` through a loop around it.
Stmt with_parts(const Stmt& stmt, bool last, Surroundings& around) {
  const Parallel& parallel = *stmt.as<Parallel>();
  if (!all_constant(parallel.extents)) return stmt;
  const Exprs position(parallel.vars.begin(), parallel.vars.end());
  Stmts body;
  const Stmt updated = rewrite_bottom_up<Atomic>(parallel.body, [&](const Atomic& update, const Stmt& atomic) {
    if (update.buffer->scope != Scope::Fragment || update.result || !is_plainly_indexed(update, parallel))
      return atomic;
    const Buffer parts =
        make_buffer(update.buffer->name + "_parts", parallel.extents, update.buffer->dtype, Scope::Fragment);
    const Expr identity = constant(identity_of(update.op, parts->dtype));
    around.before.emplace_back(Alloc{parts});
    if (last) around.before.emplace_back(Fill{whole(parts), identity});
    if (!last) body.push_back(store(parts, position, identity));
    around.after.push_back(with_default_span(fold_into_reducer(update, parallel, parts), atomic.span()));
    const Expr combined = binary(binary_op_of(update.op), load(parts, position), update.value);
    return with_default_span(store(parts, position, combined), atomic.span());
  });
  if (updated.same_as(parallel.body)) return stmt;
  Parallel result = parallel;
  result.body = seq({seq(body), updated});
  return {std::move(result), stmt.span()};
}

/// Whether the loop does nothing with its reducers but update the same elements in each step, in one way.
bool only_gathers(const For& serial) {
  std::unordered_set<const Node*> changing = definitions_in(serial.body);
  changing.insert(serial.var.get());
  for_each<Parallel>(serial.body, [&](const Parallel& parallel, const Object&) {
    for (const Var& var : parallel.vars) changing.erase(var.get());
  });
  const std::vector<Access> accesses = accesses_of(serial.body);
  std::unordered_map<const Node*, Combiner> reducers;
  for (const Access& access : accesses) {
    const auto* update = access.site.as<Atomic>();
    if (update != nullptr && access.buffer->scope == Scope::Fragment)
      reducers.try_emplace(access.storage(), update->op);
  }
  return !reducers.empty() && std::ranges::all_of(accesses, [&](const Access& access) {
    if (!reducers.contains(access.storage())) return true;
    const auto* update = access.site.as<Atomic>();
    const auto changes = [&](const Expr& index) {
      return contains(index, [&](const Object& node) { return changing.contains(node.get()); });
    };
    return update != nullptr && !update->result && update->op == reducers.at(access.storage()) &&
           !changing.contains(access.storage()) && std::ranges::none_of(update->indices, changes);
  });
}

Stmt lower_updates(const Stmt& stmt) {
  Surroundings around;
  Stmt lowered;
  if (stmt.kind() == NodeKind::Parallel) {
    lowered = with_parts(stmt, false, around);
  } else if (const auto* serial = stmt.as<For>(); serial != nullptr && only_gathers(*serial)) {
    For result = *serial;
    Stmts items = statements_of(serial->body);
    for (Stmt& item : items)
      item = item.kind() == NodeKind::Parallel ? with_parts(item, true, around) : lower_updates(item);
    result.body = seq(items);
    lowered = Stmt(std::move(result), stmt.span());
  } else {
    lowered = map_child_stmts(stmt, lower_updates);
  }
  if (around.before.empty()) return lowered;
  return with_default_span(seq({seq(around.before), lowered, seq(around.after)}), stmt.span());
}

}  // namespace

/// Gives each iteration's contribution to a reducer an element of its own, and reduces these after the loop, or after a
/// serial loop around it, which vectorises. An update with a computed index stays as it is. This is what LowerReducers
/// is on the CPU.
Pass reduce_updates() {
  return {.name = "LowerReducers",
          .summary = "turns updates of reducers into reductions",
          .needs = {Form::Tile},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, lower_updates(func->body));
          })};
}

}  // namespace tilec::cpu
