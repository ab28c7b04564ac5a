
#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"
#include "src/support/number_text.h"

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

Value float_literal(Evaluator& ev, std::string_view digits) {
  if (const std::optional<double> value = nearest_real(digits)) return *value;
  return ev.call(*builtin_name(ev, "float"), {ev.text(digits)});
}

void append_item(Evaluator& ev, const ast::Expr& item, Values& out) {
  if (item.kind != ExprKind::Starred) return out.push_back(ev.eval_or_skip(item));
  for (const Value& value : ev.items(ev.eval(*item.items[0]))) out.push_back(value);
}

std::vector<std::pair<Value, Value>> spread_entries(Evaluator& ev, const ast::Expr& spread) {
  Value value = ev.eval(*spread.items[0]);
  if (value.is<Foreign>()) value = ev.call(*builtin_name(ev, "dict"), {ev.host->ask("entries", {value})});
  if (value.type_name() != "dict" || !value.is<Table>()) throw ev.wrong_type(value, "a dict");
  ev.charge(std::ssize(value.as<Table>()->entries));
  return value.as<Table>()->entries;
}

Value sequence(Evaluator& ev, const ast::Expr& expr) {
  if (expr.kind == ExprKind::ListComp) return ev.list(ev.items(comprehension(ev, expr)));
  Values items;
  items.reserve(expr.items.size());
  for (const ast::Expr* item : expr.items) append_item(ev, *item, items);
  return expr.kind == ExprKind::Tuple ? ev.tuple(std::move(items)) : ev.list(std::move(items));
}

Value table(Evaluator& ev, const ast::Expr& expr) {
  auto* made = ev.make<Table>();
  made->is_set = expr.kind == ExprKind::Set || expr.kind == ExprKind::SetComp;
  if (!expr.clauses.empty()) {
    ev.call_method(made, "update", {comprehension(ev, expr)});
    return made;
  }
  // Python evaluates a run of items before it looks at any key.
  std::vector<std::pair<Value, Value>> entries;
  for (const ast::Expr* item : expr.items) {
    if (item->kind == ExprKind::Pair) {
      const Value key = ev.eval(*item->items[0]);
      entries.emplace_back(key, ev.eval_or_skip(*item->items[1]));
    } else if (item->kind == ExprKind::Spread) {
      std::ranges::copy(spread_entries(ev, *item), std::back_inserter(entries));
    } else {
      Values members;
      append_item(ev, *item, members);
      for (const Value& member : members) entries.emplace_back(member, Value());
    }
  }
  ev.place = expr.place;
  for (const auto& [key, value] : entries) ev.insert(*made, key, value);
  return made;
}

Value joined(Evaluator& ev, const ast::Expr& expr) {
  std::string out;
  for (const ast::Expr* part : expr.items) {
    if (part->kind != ExprKind::Formatted) {
      out += ev.to_text(ev.eval(*part));
      continue;
    }
    Value value = ev.eval(*part->items[0]);
    const std::string spec = part->items.size() > 1 ? ev.to_text(ev.eval(*part->items[1])) : "";
    if (!part->text.empty()) value = ev.text(part->text == "s" ? ev.str(value) : ev.repr(value));
    out += ev.format(value, spec);
  }
  return ev.text(out);
}

void add_keyword(Evaluator& ev, Invocation& call, std::string name, const Value& value) {
  ev.charge(std::ssize(call.keywords) / 16);
  if (find_named(call.keywords, name) != nullptr)
    throw ev.raised("TypeError", fmt::format("'{}' is given twice", name));
  call.keywords.emplace_back(std::move(name), value);
}

Value apply(Evaluator& ev, const ast::Expr& expr, std::string_view target) {
  const Value callee = ev.eval(*expr.items[0]);
  const bool has_lazy_arms = callee.is<Builtin>() && callee.as<Builtin>()->name == "T.if_then_else";
  const auto is_named = [](const ast::Expr* item) {
    return item->kind == ExprKind::Keyword || item->kind == ExprKind::Spread;
  };
  Invocation call{.target = std::string(target)};
  for (const ast::Expr* item : expr.items.from(1)) {
    if (is_named(item)) continue;
    if (has_lazy_arms && call.positional.empty() && item->kind != ExprKind::Starred) {
      call.positional.push_back(ev.eval_condition(*item));
    } else if (has_lazy_arms && !call.positional.empty() && run_time_expr(call.positional[0])) {
      call.positional.push_back(eval_conditionally(ev, [&] { return ev.eval(*item); }, item->place, true));
    } else {
      append_item(ev, *item, call.positional);
    }
  }
  for (const ast::Expr* item : expr.items.from(1)) {
    if (item->kind == ExprKind::Keyword)
      add_keyword(ev, call, std::string(item->text), ev.eval_or_skip(*item->items[0]));
    if (item->kind != ExprKind::Spread) continue;
    for (const auto& [key, value] : spread_entries(ev, *item)) add_keyword(ev, call, ev.to_text(key), value);
  }
  ev.place = expr.place;
  const Value result = ev.invoke(callee, std::move(call));
  if (result.is<Thing>() && ev.trace == nullptr) ev.temporaries.push_back(result);
  return result;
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

Value eval_if_reached(Evaluator& ev, const ast::Expr& expr, bool is_condition = false) {
  return eval_conditionally(ev, [&] { return is_condition ? ev.eval_condition(expr) : ev.eval(expr); }, expr.place);
}

Value comparison(Evaluator& ev, const ast::Expr& expr) {
  Value left = ev.eval(*expr.items[0]);
  Expr so_far;
  for (size_t i = 0;; ++i) {
    const ast::Expr& next = *expr.items[i + 1];
    const Value right = so_far ? eval_if_reached(ev, next) : ev.eval(next);
    ev.place = expr.place;
    const Value result = ev.compare(expr.ops[i], std::exchange(left, right), right);
    const bool is_last = i + 1 == expr.ops.size();
    if (!so_far && (is_last || (!run_time_expr(result) && !ev.truth(result)))) return result;
    if (!so_far && !run_time_expr(result)) continue;
    so_far = binary(BinaryOp::And, so_far ? so_far : make_bool(true), ev.to_expr(result), ev.here());
    if (constant_of(so_far)) return false;
    if (is_last) return ev.device(so_far);
  }
}

/// `and` and `or` give one of their operands, unless only the truth of the result is used.
Value logical(Evaluator& ev, const ast::Expr& expr, bool is_condition) {
  const bool is_and = expr.kind == ExprKind::And;
  const auto operand = [&](const ast::Expr& item) { return is_condition ? ev.eval_condition(item) : ev.eval(item); };
  Value value = operand(*expr.items[0]);
  for (const ast::Expr* next : expr.items.from(1)) {
    const Expr left = run_time_expr(value);
    if (!left) {
      if (ev.truth(value) != is_and) return is_condition ? Value(!is_and) : value;
      value = operand(*next);
      continue;
    }
    const Value right = eval_if_reached(ev, *next, is_condition);
    ev.place = expr.place;
    if (is_condition || (left.dtype() == DType::Bool && ev.to_expr(right).dtype() == DType::Bool)) {
      const Expr test = run_time_expr(right) ? run_time_expr(right) : make_bool(ev.truth(right));
      value = ev.device(binary(is_and ? BinaryOp::And : BinaryOp::Or, left, test, ev.here()));
    } else {
      value = is_and ? ev.select(left, right, value) : ev.select(left, value, right);
    }
  }
  return value;
}

Value conditional(Evaluator& ev, const ast::Expr& expr, std::string_view target) {
  const Value condition = ev.eval_condition(*expr.items[0]);
  const Expr test = run_time_expr(condition);
  if (!test) return ev.eval(*expr.items[ev.truth(condition) ? 1 : 2], target);
  const Value chosen = eval_if_reached(ev, *expr.items[1]);
  const Value other = eval_if_reached(ev, *expr.items[2]);
  ev.place = expr.place;
  return ev.select(test, chosen, other);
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
  const Value operand = expr.kind == ExprKind::Not ? ev.eval_condition(*expr.items[0]) : ev.eval(*expr.items[0]);
  const Value index = expr.kind == ExprKind::Subscript ? ev.eval(*expr.items[1]) : Value();
  ev.place = expr.place;
  switch (expr.kind) {
    case ExprKind::Attribute: return ev.attribute(operand, expr.text);
    case ExprKind::Subscript: return ev.subscript(operand, index);
    case ExprKind::Unary: return ev.unary(expr.ops[0], operand);
    case ExprKind::Not:
      if (const Expr test = run_time_expr(operand)) return ev.device(unary(UnaryOp::Not, test, ev.here()));
      return !ev.truth(operand);
    default: ev.assign(ast::Expr{ExprKind::Name, expr.place, expr.text}, operand); return ev.lookup(expr.text);
  }
}

Value value_of(Evaluator& ev, const ast::Expr& expr, std::string_view target) {
  switch (expr.kind) {
    case ExprKind::Name: return ev.lookup(expr.text);
    case ExprKind::Int: return int_literal(ev, expr.text);
    case ExprKind::Float: return float_literal(ev, expr.text);
    case ExprKind::String: return ev.text(expr.text);
    case ExprKind::Joined: return joined(ev, expr);
    case ExprKind::True: return true;
    case ExprKind::False: return false;
    case ExprKind::None: return {};
    case ExprKind::Ellipsis: return ev.library("Ellipsis");
    case ExprKind::Tuple:
    case ExprKind::List:
    case ExprKind::ListComp: return sequence(ev, expr);
    case ExprKind::Set:
    case ExprKind::Dict:
    case ExprKind::SetComp:
    case ExprKind::DictComp: return table(ev, expr);
    case ExprKind::Generator: return comprehension(ev, expr);
    case ExprKind::Attribute:
    case ExprKind::Subscript:
    case ExprKind::Unary:
    case ExprKind::Not:
    case ExprKind::Named: return on_operand(ev, expr);
    case ExprKind::Slice: return slice(ev, expr);
    case ExprKind::Call: return apply(ev, expr, target);
    case ExprKind::Binary: return chain(ev, expr);
    case ExprKind::Compare: return comparison(ev, expr);
    case ExprKind::And:
    case ExprKind::Or: return logical(ev, expr, false);
    case ExprKind::Conditional: return conditional(ev, expr, target);
    case ExprKind::Lambda: return ev.make_function(*expr.function);
    case ExprKind::Foreign: throw ev.fail("Tilec cannot evaluate {}", expr.text);
    case ExprKind::Yield:
    case ExprKind::YieldFrom: throw ev.fail("Tilec evaluates 'yield' only as a statement of its own");
    default: throw ev.fail("this kind of expression cannot be evaluated at compile time");
  }
}

}  // namespace

Value Evaluator::eval(const ast::Expr& expr, std::string_view target) {
  place = expr.place;
  const auto level = deeper();
  const Value value = value_of(*this, expr, target);
  if (Thing* thing = trace != nullptr ? value.as<Thing>() : nullptr) thing->read_at = clock;
  return value;
}

Value Evaluator::eval_condition(const ast::Expr& expr) {
  if (expr.kind != ExprKind::And && expr.kind != ExprKind::Or) return eval(expr);
  const auto level = deeper();
  return logical(*this, expr, true);
}

Value Evaluator::eval_or_skip(const ast::Expr& expr, std::string_view target) {
  const size_t earlier_temporaries = temporaries.size();
  try {
    return eval(expr, target);
  } catch (Diagnostic& failure) {
    if (typeid(failure) != typeid(Diagnostic) || !may_skip() || frame->module->is_library) throw;
    if (expr.kind == ExprKind::Yield || expr.kind == ExprKind::YieldFrom) throw;
    failure.locate(here());
    place = expr.place;
    const Value poison = poison_for(failure);
    unseen->skip(expr, poison, earlier_temporaries);
    return poison;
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
