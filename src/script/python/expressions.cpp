#include <charconv>

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using ast::ExprKind;

Value int_literal(Evaluator& ev, std::string_view digits) {
  const char mark = digits.size() > 1 ? digits[1] : '0';
  const int radix = mark == 'x' ? 16 : mark == 'o' ? 8 : mark == 'b' ? 2 : 10;
  Int value = 0;
  for (const char digit : digits.substr(radix == 10 ? 0 : 2)) {
    if (__builtin_mul_overflow(value, radix, &value) ||
        __builtin_add_overflow(value, digit >= 'a' ? digit - 'a' + 10 : digit - '0', &value)) {
      throw ev.fail("this integer needs more than 128 bits");
    }
  }
  return value;
}

Value float_literal(const std::string& digits) {
  // A literal out of range keeps this value.
  double value = digits.find('-') != std::string::npos ? 0 : std::numeric_limits<double>::infinity();
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

void append_item(Evaluator& ev, const ast::Expr& item, Values& out) {
  if (item.kind != ExprKind::Starred) return out.push_back(ev.eval(item));
  for (const Value& value : ev.items(ev.eval(*item.items[0]))) out.push_back(value);
}

Table& spread_table(Evaluator& ev, const ast::Expr& spread) {
  const Value value = ev.eval(*spread.items[0]);
  if (!value.is<Table>()) throw ev.wrong_type(value, "a dict");
  return *value.as<Table>();
}

/// Adds one item of a display or of a comprehension to the collection being made.
void add_to(Evaluator& ev, const Value& collection, const ast::Expr& item) {
  auto* table = collection.as<Table>();
  if (table == nullptr) return append_item(ev, item, collection.as<Sequence>()->items);
  if (item.kind == ExprKind::Pair) {
    const Value key = ev.eval(*item.items[0]);
    ev.insert(*table, key, ev.eval(*item.items[1]));
  } else if (item.kind == ExprKind::Spread) {
    for (const auto& [key, value] : spread_table(ev, item).entries) ev.insert(*table, key, value);
  } else {
    Values members;
    append_item(ev, item, members);
    for (const Value& member : members) ev.insert(*table, member, {});
  }
}

void comprehend(Evaluator& ev, const ast::Expr& expr, size_t clause_number, const Value& collection) {
  if (clause_number == expr.clauses.size()) return add_to(ev, collection, *expr.items[0]);
  const auto level = ev.deeper();
  const ast::Clause& clause = expr.clauses[clause_number];
  for (const Value& item : ev.items(ev.eval(*clause.iterable))) {
    ev.charge(1);
    ev.assign(*clause.target, item);
    const auto holds = [&](const ast::Expr* condition) { return ev.truth(ev.eval(*condition)); };
    if (std::ranges::all_of(clause.conditions, holds)) comprehend(ev, expr, clause_number + 1, collection);
  }
}

Value collection(Evaluator& ev, const ast::Expr& expr) {
  Value made;
  if (expr.kind == ExprKind::Tuple || expr.kind == ExprKind::List || expr.kind == ExprKind::ListComp) {
    made = expr.kind == ExprKind::Tuple ? ev.tuple({}) : ev.list({});
  } else {
    made = ev.make<Table>();
    made.as<Table>()->is_set = expr.kind == ExprKind::Set || expr.kind == ExprKind::SetComp;
  }
  if (expr.clauses.empty()) {
    for (const ast::Expr* item : expr.items) add_to(ev, made, *item);
  } else {
    const Evaluator::Entered entered(ev, ev.child_frame(ev.frame));
    comprehend(ev, expr, 0, made);
  }
  return made;
}

Value joined(Evaluator& ev, const ast::Expr& expr) {
  std::string out;
  for (const ast::Expr* part : expr.items) {
    if (part->kind == ExprKind::String) {
      out += part->text;
      continue;
    }
    Value value = ev.eval(*part->items[0]);
    if (value.is<Unknown>()) return value;
    if (!part->text.empty()) value = ev.text(part->text == "s" ? ev.str(value) : ev.repr(value));
    out += ev.format(value, part->items.size() > 1 ? ev.str(ev.eval(*part->items[1])) : "");
  }
  return ev.text(std::move(out));
}

Value apply(Evaluator& ev, const ast::Expr& expr, const std::string& target) {
  const Value callee = ev.eval(*expr.items[0]);
  // In a kernel, such a call may have been meant to do something. Elsewhere its arguments are host code.
  if (callee.is<Unknown>() && ev.frame->is_traced) throw ev.wrong_type(callee, "something to call");
  if (callee.is<Unknown>()) return ev.call(callee);
  const bool has_lazy_arms = callee.is<Builtin>() && callee.as<Builtin>()->name == "T.if_then_else";
  Invocation call{.target = target};
  for (const ast::Expr* item : std::span(expr.items).subspan(1)) {
    if (item->kind == ExprKind::Keyword) {
      call.keywords.emplace_back(item->text, ev.eval(*item->items[0]));
    } else if (item->kind == ExprKind::Spread) {
      for (const auto& [key, value] : spread_table(ev, *item).entries)
        call.keywords.emplace_back(ev.to_text(key), value);
    } else if (has_lazy_arms && !call.positional.empty() && run_time_expr(call.positional[0])) {
      call.positional.push_back(eval_conditionally(ev, *item, true));
    } else {
      append_item(ev, *item, call.positional);
    }
  }
  ev.place = expr.place;
  return ev.invoke(callee, std::move(call));
}

Value chain(Evaluator& ev, const ast::Expr& expr) {
  Value value = ev.eval(*expr.items[0]);
  for (size_t i = 0; i < expr.ops.size(); ++i) {
    const Value operand = ev.eval(*expr.items[i + 1]);
    ev.place = expr.place;
    value = ev.binary(expr.ops[i], value, operand);
  }
  return value;
}

Value comparison(Evaluator& ev, const ast::Expr& expr) {
  Value left = ev.eval(*expr.items[0]);
  Expr so_far = make_bool(true);
  for (size_t i = 0; i < expr.ops.size() && constant_of(so_far) != 0; ++i) {
    const ast::Expr& next = *expr.items[i + 1];
    const Value right = constant_of(so_far) ? ev.eval(next) : eval_conditionally(ev, next);
    ev.place = expr.place;
    const Value result = ev.compare(expr.ops[i], std::exchange(left, right), right);
    if (expr.ops.size() == 1) return result;
    so_far = binary(BinaryOp::And, so_far, ev.to_expr(result), ev.here());
  }
  return constant_of(so_far) ? Value(constant_of(so_far) == 1) : ev.device(so_far);
}

Value logical(Evaluator& ev, const ast::Expr& expr) {
  const bool is_and = expr.kind == ExprKind::And;
  Value value = ev.eval(*expr.items[0]);
  for (const ast::Expr* next : std::span(expr.items).subspan(1)) {
    if (const Expr left = run_time_expr(value)) {
      const Value right = eval_conditionally(ev, *next);
      ev.place = expr.place;
      const Expr test = run_time_expr(right) ? run_time_expr(right) : make_bool(ev.truth(right));
      value = ev.device(binary(is_and ? BinaryOp::And : BinaryOp::Or, left, test, ev.here()));
    } else if (!value.is<Unknown>() && ev.truth(value) == is_and) {
      value = ev.eval(*next);
    } else {
      break;
    }
  }
  return value;
}

Value conditional(Evaluator& ev, const ast::Expr& expr, const std::string& target) {
  const Value condition = ev.eval(*expr.items[0]);
  if (condition.is<Unknown>()) return condition;
  const Expr test = run_time_expr(condition);
  if (!test) return ev.eval(*expr.items[ev.truth(condition) ? 1 : 2], target);
  const Expr chosen = ev.to_expr(eval_conditionally(ev, *expr.items[1]));
  const Expr other = ev.to_expr(eval_conditionally(ev, *expr.items[2]));
  return ev.device(if_then_else(test, chosen, other, ev.span_of(expr.place)));
}

Value slice(Evaluator& ev, const ast::Expr& expr) {
  const auto part = [&](size_t i) { return expr.items[i] != nullptr ? ev.eval(*expr.items[i]) : Value(); };
  auto* made = ev.make<Bounds>();
  made->start = part(0);
  made->stop = part(1);
  made->step = part(2);
  return made;
}

/// An expression that starts by evaluating its first item.
Value on_operand(Evaluator& ev, const ast::Expr& expr) {
  const Value operand = ev.eval(*expr.items[0]);
  const Value index = expr.kind == ExprKind::Subscript ? ev.eval(*expr.items[1]) : Value();
  ev.place = expr.place;
  switch (expr.kind) {
    case ExprKind::Attribute: return ev.attribute(operand, expr.text);
    case ExprKind::Subscript: return ev.subscript(operand, index);
    case ExprKind::Unary: return ev.unary(expr.ops[0], operand);
    case ExprKind::Not:
      if (const Expr test = run_time_expr(operand)) return ev.device(unary(UnaryOp::Not, test, ev.here()));
      return operand.is<Unknown>() ? operand : Value(!ev.truth(operand));
    default: ev.assign(ast::Expr{ExprKind::Name, expr.place, expr.text}, operand); return ev.lookup(expr.text);
  }
}

// A generator runs to its end when it is called, and gives a list.
Value yield(Evaluator& ev, const ast::Expr& expr) {
  if (ev.frame->yielded == nullptr) throw ev.fail("'yield' cannot stand here");
  const Value value = expr.items.empty() ? Value() : ev.eval(*expr.items[0]);
  return ev.call_method(ev.frame->yielded, expr.kind == ExprKind::Yield ? "append" : "extend", {value});
}

}  // namespace

Value Evaluator::eval(const ast::Expr& expr, const std::string& target) {
  place = expr.place;
  const auto level = deeper();
  switch (expr.kind) {
    case ExprKind::Name: return lookup(expr.text);
    case ExprKind::Int: return int_literal(*this, expr.text);
    case ExprKind::Float: return float_literal(expr.text);
    case ExprKind::String: return text(expr.text);
    case ExprKind::Joined: return joined(*this, expr);
    case ExprKind::True: return true;
    case ExprKind::False: return false;
    case ExprKind::None: return {};
    case ExprKind::Ellipsis: return library("Ellipsis");
    case ExprKind::Tuple:
    case ExprKind::List:
    case ExprKind::Set:
    case ExprKind::Dict:
    case ExprKind::ListComp:
    case ExprKind::SetComp:
    case ExprKind::DictComp: return collection(*this, expr);
    case ExprKind::Attribute:
    case ExprKind::Subscript:
    case ExprKind::Unary:
    case ExprKind::Not:
    case ExprKind::Named: return on_operand(*this, expr);
    case ExprKind::Slice: return slice(*this, expr);
    case ExprKind::Call: return apply(*this, expr, target);
    case ExprKind::Binary: return chain(*this, expr);
    case ExprKind::Compare: return comparison(*this, expr);
    case ExprKind::And:
    case ExprKind::Or: return logical(*this, expr);
    case ExprKind::Conditional: return conditional(*this, expr, target);
    case ExprKind::Lambda: return make_function(*expr.function);
    case ExprKind::Yield:
    case ExprKind::YieldFrom: return yield(*this, expr);
    default: throw fail("this kind of expression cannot be evaluated at compile time");
  }
}

Value Evaluator::eval_or_unknown(const ast::Expr& expr) {
  try {
    return eval(expr);
  } catch (Diagnostic& failure) {
    return unknown(failure.locate(span_of(expr.place)));
  }
}

}  // namespace tilec::script
