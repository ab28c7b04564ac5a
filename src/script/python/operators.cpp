// Arithmetic and comparison.

#include <cmath>

#include "src/script/python/evaluator.h"

namespace tilec::script {

using ast::Operator;

namespace {

Int multiply(Evaluator& ev, Int a, Int b) {
  Int result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw ev.fail("this integer needs more than 128 bits");
  return result;
}

Int power(Evaluator& ev, Int base, Int exponent) {
  Int result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = multiply(ev, result, base);
    if (exponent > 1) base = multiply(ev, base, base);
  }
  return result;
}

Int int_operation(Evaluator& ev, Operator op, Int a, Int b) {
  Int sum = 0;
  if ((op == Operator::ShiftLeft || op == Operator::ShiftRight) && b < 0) throw ev.fail("a shift count is negative");
  const auto rounds_down = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  switch (op) {
    case Operator::Add:
    case Operator::Sub:
      if (op == Operator::Add ? __builtin_add_overflow(a, b, &sum) : __builtin_sub_overflow(a, b, &sum)) {
        throw ev.fail("this integer needs more than 128 bits");
      }
      return sum;
    case Operator::Mul: return multiply(ev, a, b);
    case Operator::FloorDiv: return b == -1 ? multiply(ev, a, b) : a / b - (rounds_down() ? 1 : 0);
    case Operator::Mod: return b == -1 ? 0 : a % b + (rounds_down() ? b : 0);
    case Operator::Pow: return power(ev, a, b);
    case Operator::ShiftLeft: return multiply(ev, a, power(ev, 2, b));
    case Operator::ShiftRight: return a >> std::min<Int>(b, 127);
    case Operator::BitAnd: return a & b;
    case Operator::BitOr: return a | b;
    default: return a ^ b;
  }
}

std::optional<Value> number_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  const double x = *a.real();
  const double y = *b.real();
  if (op >= Operator::Div && op <= Operator::Mod && y == 0) throw ev.raised("ZeroDivisionError", "division by zero");
  if (a.integer() && b.integer() && op != Operator::Div && op != Operator::MatMul && (op != Operator::Pow || y >= 0)) {
    const Int result = int_operation(ev, op, *a.integer(), *b.integer());
    const bool stays_bool = op >= Operator::BitAnd && a.plain<bool>() != nullptr && b.plain<bool>() != nullptr;
    return stays_bool ? Value(result != 0) : Value(result);
  }
  const double rest = std::fmod(x, y);
  const double modulus = rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  switch (op) {
    case Operator::Add: return x + y;
    case Operator::Sub: return x - y;
    case Operator::Mul: return x * y;
    case Operator::Div: return x / y;
    case Operator::FloorDiv: return std::round((x - modulus) / y);
    case Operator::Mod: return modulus;
    case Operator::Pow: return std::pow(x, y);
    default: return std::nullopt;
  }
}

Value device_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  using enum BinaryOp;
  // In the order of ast::Operator; `@` and `**` have no entry of their own.
  constexpr BinaryOp kOps[] = {Add,    Sub,   Mul,    Mul, Div, FloorDiv, FloorMod, Mul, Shl, Shr,
                               BitAnd, BitOr, BitXor, Eq,  Ne,  Lt,       Le,       Gt,  Ge};
  if (op == Operator::Pow || op == Operator::MatMul) {
    throw ev.fail("'{}' does not work on run-time values", spelling_of(op))
        .help(op == Operator::Pow ? "use T.pow" : "use T.gemm");
  }
  return ev.device(binary(kOps[static_cast<size_t>(op)], ev.to_expr(a), ev.to_expr(b), ev.here()));
}

std::string percent_format(Evaluator& ev, std::string_view pattern, const Value& given) {
  const Values args = given.is<Sequence>() ? ev.items(given) : Values{given};
  std::string out;
  size_t next = 0;
  for (size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    const size_t end = pattern.find_first_not_of("0123456789.+-# ", at + 1);
    if (end == std::string_view::npos || (pattern[end] != '%' && next == args.size()))
      throw ev.fail("this format does not match its arguments");
    out += pattern.substr(0, at);
    if (pattern[end] == '%') {
      out += '%';
    } else if (pattern[end] == 's' || pattern[end] == 'r') {
      out += pattern[end] == 's' ? ev.str(args[next++]) : ev.repr(args[next++]);
    } else {
      out += ev.format(args[next++], pattern.substr(at + 1, end - at));
    }
    pattern.remove_prefix(end + 1);
  }
  return out.append(pattern);
}

/// `items` as a list, a tuple or a string, whichever `model` is.
Value like(Evaluator& ev, const Value& model, const Values& items) {
  if (const auto* sequence = model.as<Sequence>()) return sequence->is_list ? ev.list(items) : ev.tuple(items);
  return ev.call_method(ev.text(""), "join", {ev.tuple(items)});
}

Value repeat(Evaluator& ev, const Value& what, int64_t times) {
  const Values once = ev.items(what);
  Values items;
  for (int64_t i = 0; i < times && !once.empty(); ++i) {
    ev.charge(std::ssize(once));
    items.insert(items.end(), once.begin(), once.end());
  }
  return like(ev, what, items);
}

Value table_operation(Evaluator& ev, Operator op, Table& a, Table& b) {
  auto* result = ev.make<Table>();
  result->is_set = a.is_set;
  for (const auto& [key, item] : a.entries) {
    if (op == Operator::BitOr || (ev.find(b, key) != nullptr) == (op == Operator::BitAnd))
      ev.insert(*result, key, item);
  }
  for (const auto& [key, item] : b.entries) {
    if (op == Operator::BitOr) ev.insert(*result, key, item);
  }
  return result;
}

std::optional<Value> container_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  if (op == Operator::Add && a.text() && b.text()) return ev.text(std::string(*a.text()).append(*b.text()));
  if (op == Operator::Mod && a.text()) return ev.text(percent_format(ev, *a.text(), b));
  if (op == Operator::Mul && (a.is<Sequence>() || a.is<Text>())) return repeat(ev, a, ev.to_int(b));
  if (op == Operator::Mul && (b.is<Sequence>() || b.is<Text>())) return repeat(ev, b, ev.to_int(a));
  if (op == Operator::Add && a.is<Sequence>() && b.is<Sequence>()) {
    Values items = ev.items(a);
    for (const Value& item : ev.items(b)) items.push_back(item);
    return like(ev, a, items);
  }
  const bool works_on_sets = op == Operator::BitOr || op == Operator::BitAnd || op == Operator::Sub;
  if (works_on_sets && a.is<Table>() && b.is<Table>()) return table_operation(ev, op, *a.as<Table>(), *b.as<Table>());
  return std::nullopt;
}

bool has_item(Evaluator& ev, const Value& container, const Value& item) {
  if (auto* table = container.as<Table>()) return ev.find(*table, item) != nullptr;
  if (const auto text = container.text()) return text->find(ev.to_text(item)) != std::string_view::npos;
  return std::ranges::any_of(ev.items(container), [&](const Value& other) { return ev.equal(item, other); });
}

}  // namespace

Value Evaluator::binary(Operator op, const Value& a, const Value& b) {
  if (a.is<Unknown>() || b.is<Unknown>()) return a.is<Unknown>() ? a : b;
  if ((a.is<Device>() || b.is<Device>()) && !a.is<Sequence>() && !a.text() &&
      (op != Operator::Pow || run_time_expr(a) || run_time_expr(b))) {
    return device_operation(*this, op, a, b);
  }
  const Value x = as_number(*this, a);
  const Value y = as_number(*this, b);
  if (const auto result =
          x.real() && y.real() ? number_operation(*this, op, x, y) : container_operation(*this, op, a, b))
    return *result;
  for (const Value& operand : {a, b}) {
    if (operand.is<TileValue>())
      throw wrong_type(operand, "a scalar").help("operators work on elements; loop over the tile with T.Parallel");
  }
  throw fail("'{}' does not work between {} and {}", spelling_of(op), a.type_name(), b.type_name());
}

Value Evaluator::unary(Operator op, const Value& a) {
  if (op == Operator::Plus) return a;
  if (const auto* scalar = a.as<Device>()) {
    return device(tilec::unary(op == Operator::Minus ? UnaryOp::Neg : UnaryOp::BitNot, scalar->expr, here()));
  }
  if (op == Operator::Invert) return binary(Operator::BitXor, a, -1);
  return a.plain<double>() != nullptr ? Value(-*a.real()) : binary(Operator::Sub, 0, a);
}

Value Evaluator::compare(Operator op, const Value& a, const Value& b) {
  if (a.is<Unknown>() || b.is<Unknown>()) return a.is<Unknown>() ? a : b;
  if (op == Operator::Is || op == Operator::IsNot)
    return (a.same_as(b) || (a.text() && a.text() == b.text())) == (op == Operator::Is);
  if (op == Operator::In || op == Operator::NotIn) {
    if (!run_time_expr(a) || !b.is<Sequence>()) return has_item(*this, b, a) == (op == Operator::In);
    Expr any = make_bool(false);
    for (const Expr& item : to_exprs(b)) any = logical_or(any, tilec::equal(to_expr(a), item));
    return device(op == Operator::In ? any : logical_not(any));
  }
  const auto is_scalar = [&](const Value& value) { return as_number(*this, value).real() || value.is<Device>(); };
  if ((a.is<Device>() || b.is<Device>()) && is_scalar(a) && is_scalar(b)) {
    const Value result = device_operation(*this, op, a, b);
    return run_time_expr(result) ? result : Value(truth(result));
  }
  switch (op) {
    case Operator::Eq: return equal(a, b);
    case Operator::Ne: return !equal(a, b);
    case Operator::Lt: return less(a, b);
    case Operator::Gt: return less(b, a);
    case Operator::Le: return less(a, b) || equal(a, b);
    default: return less(b, a) || equal(a, b);
  }
}

bool Evaluator::equal(const Value& left, const Value& right) {
  const auto level = deeper();
  const Value a = as_number(*this, left);
  const Value b = as_number(*this, right);
  if (a.integer() && b.integer()) return a.integer() == b.integer();
  if (a.real() && b.real()) return a.real() == b.real();
  if (a.text() && b.text()) {
    const bool has_dtype = a.plain<DType>() != nullptr || b.plain<DType>() != nullptr;
    return has_dtype ? parse_dtype(*a.text()) == parse_dtype(*b.text()) : a.text() == b.text();
  }
  if (a.is<Unknown>() || b.is<Unknown>()) throw wrong_type(a.is<Unknown>() ? a : b, "a value");
  if (a.same_as(b) || a.type_name() != b.type_name()) return a.same_as(b);
  const auto same = [&](const Value& x, const Value& y) { return equal(x, y); };
  if (a.is<Sequence>() && b.is<Sequence>()) return std::ranges::equal(items(a), items(b), same);
  if (a.is<Device>() && b.is<Device>()) return to_expr(a).same_as(to_expr(b));
  if (a.type_name() == "buffer") return a.as<TileValue>()->tile->buffer().same_as(b.as<TileValue>()->tile->buffer());
  if (a.is<Table>() && b.is<Table>()) {
    const auto is_shared_entry = [&](const Value& key) {
      return has_item(*this, b, key) && equal(subscript(a, key), subscript(b, key));
    };
    return items(a).size() == items(b).size() && std::ranges::all_of(items(a), is_shared_entry);
  }
  const auto* x = a.as<Instance>();
  const auto* y = b.as<Instance>();
  constexpr auto kValue = &NamedValues::value_type::second;
  return x != nullptr && y != nullptr && x->type->is_record &&
         std::ranges::equal(x->members, y->members, same, kValue, kValue);
}

bool Evaluator::less(const Value& left, const Value& right) {
  const auto level = deeper();
  const Value a = as_number(*this, left);
  const Value b = as_number(*this, right);
  if (a.integer() && b.integer()) return *a.integer() < *b.integer();
  if (a.text() && b.text()) return *a.text() < *b.text();
  if (!a.is<Sequence>() || !b.is<Sequence>()) return to_real(a) < to_real(b);
  const Values x = items(a);
  const Values y = items(b);
  for (size_t i = 0; i < x.size() && i < y.size(); ++i) {
    if (!equal(x[i], y[i])) return less(x[i], y[i]);
  }
  return x.size() < y.size();
}

}  // namespace tilec::script
