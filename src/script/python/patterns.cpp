// The `match` statement.

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

using ast::ExprKind;

bool matches(Evaluator& ev, const ast::Expr& pattern, const Value& subject, NamedValues& captured);

bool matches_sequence(Evaluator& ev, const ast::Expr& pattern, const Value& subject, NamedValues& captured) {
  if (!subject.is<Sequence>() && !is_plain_data(subject) && !subject.is<Instance>() && !subject.text())
    throw ev.wrong_type(subject, "a value that Tilec can match");
  if (!subject.is<Sequence>()) return false;
  const Values items = ev.items(subject);
  if (items.size() != pattern.items.size()) return false;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!matches(ev, *pattern.items[i], items[i], captured)) return false;
  }
  return true;
}

bool matches(Evaluator& ev, const ast::Expr& pattern, const Value& subject, NamedValues& captured) {
  const auto matches_subject = [&](const ast::Expr* option) {
    const size_t before = captured.size();
    if (matches(ev, *option, subject, captured)) return true;
    captured.resize(before);
    return false;
  };
  const auto compares = [&](ast::Operator op) { return ev.truth(ev.compare(op, subject, ev.eval(pattern))); };
  switch (pattern.kind) {
    case ExprKind::Named:
    case ExprKind::Name:
      if (!std::ranges::all_of(pattern.items, matches_subject)) return false;
      if (pattern.text != "_") captured.emplace_back(pattern.text, subject);
      return true;
    case ExprKind::Binary:
      if (pattern.ops[0] != ast::Operator::BitOr) break;
      return std::ranges::any_of(pattern.items, matches_subject);
    case ExprKind::Tuple:
    case ExprKind::List:
      if (std::ranges::count(pattern.items, ExprKind::Starred, &ast::Expr::kind) > 0) break;
      return matches_sequence(ev, pattern, subject, captured);
    case ExprKind::Call:
      if (pattern.items.size() > 1) break;
      return ev.is_instance(subject, ev.eval(*pattern.items[0]));
    case ExprKind::Dict: break;
    case ExprKind::None:
    case ExprKind::True:
    case ExprKind::False: return compares(ast::Operator::Is);
    default: return compares(ast::Operator::Eq);
  }
  throw error(ev.span_of(pattern.place), "this kind of pattern cannot be matched at compile time");
}

}  // namespace

Flow run_match(Evaluator& ev, const ast::Stmt& stmt) {
  const Value subject = ev.eval(*stmt.value);
  for (const ast::Arm& arm : stmt.arms) {
    NamedValues captured;
    if (!matches(ev, *arm.target, subject, captured)) continue;
    for (const auto& [name, value] : captured) ev.bind(name, value);
    if (arm.value == nullptr || ev.truth(ev.eval(*arm.value))) return ev.exec(arm.body);
  }
  return Flow::Next;
}

}  // namespace tilec::script
