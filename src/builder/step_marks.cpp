#include "src/builder/step_marks.h"

#include "tilec/ir/op.h"

namespace tilec::T {
namespace {

bool is_binding(const Stmt& stmt) { return stmt.kind() == NodeKind::Let; }

bool is_statement(const Stmt& stmt) {
  return stmt.kind() != NodeKind::Alloc && stmt.kind() != NodeKind::View && stmt.kind() != NodeKind::Assume;
}

bool computes(const Stmt& stmt) {
  const auto* copy = stmt.as<Copy>();
  const bool loads =
      copy != nullptr && copy->src->buffer->scope == Scope::Global && is_shared(copy->dst->buffer->scope);
  return is_statement(stmt) && !is_binding(stmt) && !loads;
}

}  // namespace

Stmt with_step_marks(const Stmt& body, const Var& counter, const std::vector<StepPlace>& places) {
  const Stmts items = statements_of(body);
  if (places.empty() || std::ranges::count_if(items, computes) < 2) return body;
  const int64_t statements = std::ranges::count_if(items, is_statement);
  const bool counts_bindings = std::ssize(places) == statements;
  const bool matches = counts_bindings || std::ssize(places) == statements - std::ranges::count_if(items, is_binding);

  Stmts marked;
  auto next = places.begin();
  for (const Stmt& item : items) {
    const bool has_entry = is_statement(item) && (counts_bindings || !is_binding(item));
    const StepPlace place = matches && has_entry ? *next++ : StepPlace();
    if (computes(item))
      marked.emplace_back(Evaluate{call("pipeline_step", {counter, place.order, place.stage})}, item.span());
    marked.push_back(item);
  }
  return seq(marked);
}

}  // namespace tilec::T
