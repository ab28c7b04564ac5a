#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

/// The statement with `change` applied to the expression that it evaluates before it does anything else.
Stmt with_first_value(const Stmt& stmt, FunctionRef<Expr(const Expr&)> change) {
  if (const auto* branch = stmt.as<If>())
    return {If{change(branch->condition), branch->then_case, branch->else_case}, stmt.span()};
  if (const auto* let = stmt.as<Let>()) return {Let{change(let->value), let->var}, stmt.span()};
  return stmt;
}

Stmt forward(const Seq& block, const Stmt& unchanged) {
  Stmts items;
  for (const Stmt& item : block.seq) {
    const auto* stored = items.empty() ? nullptr : items.back().as<Store>();
    items.push_back(item);
    if (stored == nullptr || !is_shared(stored->buffer->scope) || !std::ranges::all_of(stored->indices, is_arithmetic))
      continue;
    const Var value("stored", stored->buffer->dtype);
    const Stmt reader = with_first_value(item, [&](const Expr& first) {
      return rewrite_bottom_up<Load>(first, [&](const Load& read, const Expr& same) -> Expr {
        const auto is_equal = [](const Expr& a, const Expr& b) { return structural_equal(a, b); };
        return read.buffer.same_as(stored->buffer) && std::ranges::equal(read.indices, stored->indices, is_equal)
                   ? value
                   : same;
      });
    });
    if (!mentions(reader, value)) continue;
    const Stmt store = items.end()[-2];
    items.resize(items.size() - 2);
    items.insert(items.end(), {{Let{stored->value, value}, store.span()},
                               {Store{stored->buffer, value, stored->indices}, store.span()},
                               reader});
  }
  return items.size() == block.seq.size() ? unchanged : seq(items);
}

}  // namespace

/// A thread that reads back the shared element which it has just stored gets its own value, since threads that store to
/// one element together must agree. That saves the barrier between the two.
Pass passes::forward_stores() {
  return {.name = "ForwardStores",
          .summary = "gives a thread the shared value that it has just stored, with no barrier",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, rewrite_bottom_up<Seq>(func->body, forward));
          })};
}

}  // namespace tilec
