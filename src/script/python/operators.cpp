// Arithmetic, and the operators of strings, lists, dicts, sets and objects.

#include "src/script/python/operators.h"

#include <array>
#include <bit>
#include <cmath>

#include "src/script/kernel/vectors.h"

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
  if ((op == Operator::ShiftLeft || op == Operator::ShiftRight) && b < 0)
    throw ev.raised("ValueError", "a shift count is negative");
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
    case Operator::ShiftLeft: return a == 0 ? 0 : multiply(ev, a, power(ev, 2, b));
    case Operator::ShiftRight: return a >> std::min<Int>(b, 127);
    case Operator::BitAnd: return a & b;
    case Operator::BitOr: return a | b;
    default: return a ^ b;
  }
}

Value real_power(Evaluator& ev, double x, double y) {
  if (x == 0 && y < 0 && std::isfinite(y))
    throw ev.raised("ZeroDivisionError", "0 cannot be raised to a negative power");
  const double result = std::pow(x, y);
  if (std::isfinite(result) || !std::isfinite(x) || !std::isfinite(y)) return result;
  throw ev.fail("{} ** {} is not a finite real number", x, y);
}

/// The quotient rounded down and the remainder, each with the sign that a zero has in Python.
std::pair<double, double> real_division(double x, double y) {
  const double rest = std::fmod(x, y);
  const bool rounds_down = rest != 0 && (rest < 0) != (y < 0);
  const double quotient = std::round((x - rest) / y) - (rounds_down ? 1 : 0);
  return {quotient != 0 ? quotient : std::copysign(0.0, x / y), rounds_down ? rest + y
                                                                : rest != 0 ? rest
                                                                            : std::copysign(0.0, y)};
}

std::optional<Value> number_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  const double x = *a.real();
  const double y = *b.real();
  if (op >= Operator::Div && op <= Operator::Mod && y == 0) throw ev.raised("ZeroDivisionError", "division by zero");
  const bool are_whole = a.integer() && b.integer();
  if (are_whole && op != Operator::Div && op != Operator::MatMul && (op != Operator::Pow || y >= 0)) {
    const Int result = int_operation(ev, op, *a.integer(), *b.integer());
    const bool stays_bool = op >= Operator::BitAnd && a.plain<bool>() != nullptr && b.plain<bool>() != nullptr;
    return stays_bool ? Value(result != 0) : Value(result);
  }
  const auto is_exact = [](const Value& whole) {
    return std::abs(*whole.real()) < 0x1p126 && static_cast<Int>(*whole.real()) == *whole.integer();
  };
  if (are_whole && op == Operator::Div && !(is_exact(a) && is_exact(b)))
    throw ev.fail("Tilec divides integers with '/' only if a float holds each exactly");
  switch (op) {
    case Operator::Add: return x + y;
    case Operator::Sub: return x - y;
    case Operator::Mul: return x * y;
    case Operator::Div: return x / y;
    case Operator::FloorDiv:
      if (std::abs(x / y) >= 0x1p50) throw ev.fail("this quotient is too large for Tilec to round as Python does");
      return real_division(x, y).first;
    case Operator::Mod: return real_division(x, y).second;
    case Operator::Pow: return real_power(ev, x, y);
    default: return std::nullopt;
  }
}

Value repeat(Evaluator& ev, const Value& what, int64_t times) {
  const int64_t size = what.text() ? std::ssize(*what.text()) : ev.length(what);
  if (size == 0) times = 0;
  ev.charge(ev.to_int(std::min<Int>(Int{size} * std::max<int64_t>(times, 0), INT64_MAX)));
  std::string letters;
  Values items;
  for (int64_t i = 0; i < times; ++i) {
    if (what.text()) letters += *what.text();
    if (const auto* once = what.as<Sequence>()) items.insert(items.end(), once->items.begin(), once->items.end());
  }
  return what.text() ? ev.text(letters) : what.as<Sequence>()->is_list ? ev.list(items) : ev.tuple(items);
}

Value table_operation(Evaluator& ev, Operator op, Table& a, Table& b) {
  auto* result = ev.make<Table>();
  result->is_set = a.is_set;
  result->is_frozen = a.is_frozen;
  for (const auto& [key, item] : std::vector(a.entries)) {
    const Value* other = ev.find(b, key);
    if (op == Operator::BitOr || (other != nullptr) == (op == Operator::BitAnd)) ev.insert(*result, key, item);
    // Which of 1, 1.0 and True an intersection keeps depends on the sizes of the sets.
    if (op == Operator::BitAnd && other != nullptr && key.real() &&
        std::ranges::any_of(b.entries, [&](const auto& entry) {
          return entry.first.real() == key.real() && entry.first.type_name() != key.type_name();
        }))
      throw ev.fail("these sets hold equal numbers of different types");
  }
  for (const auto& [key, item] : std::vector(b.entries)) {
    if (op == Operator::BitOr || (op == Operator::BitXor && ev.find(a, key) == nullptr)) ev.insert(*result, key, item);
  }
  return result;
}

std::optional<Value> container_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  const auto is_series = [](const Value& value) { return value.is<Sequence>() || value.text(); };
  if (op == Operator::Add && a.text() && b.text()) return ev.text(std::string(*a.text()).append(*b.text()));
  if (op == Operator::Mod && a.text()) return ev.text(percent_format(ev, *a.text(), b));
  if (op == Operator::Mul && is_series(a) && b.integer()) return repeat(ev, a, ev.to_int(b));
  if (op == Operator::Mul && is_series(b) && a.integer()) return repeat(ev, b, ev.to_int(a));
  if (op == Operator::Add && a.is<Sequence>() && b.is<Sequence>() && a.type_name() == b.type_name()) {
    Values items = ev.items(a);
    for (const Value& item : ev.items(b)) items.push_back(item);
    return a.as<Sequence>()->is_list ? ev.list(items) : ev.tuple(items);
  }
  auto* x = a.as<Table>();
  auto* y = b.as<Table>();
  const bool works_on_sets = op == Operator::Sub || op == Operator::BitAnd || op == Operator::BitXor;
  if (x != nullptr && y != nullptr && x->is_set == y->is_set && (op == Operator::BitOr || (works_on_sets && x->is_set)))
    return table_operation(ev, op, *x, *y);
  return std::nullopt;
}

/// "__add__", or with a prefix "__radd__".
std::string method_name(Operator op, std::string_view prefix = "") {
  // In the order of ast::Operator.
  constexpr std::string_view kNames[] = {"add", "sub",    "mul",    "matmul", "truediv", "floordiv", "mod",
                                         "pow", "lshift", "rshift", "and",    "or",      "xor"};
  return fmt::format("__{}{}__", prefix, kNames[static_cast<size_t>(op)]);
}

std::optional<Value> object_operation(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  const auto* left = a.as<Instance>();
  const auto* right = b.as<Instance>();
  const bool are_alike = left != nullptr && right != nullptr && left->type == right->type;
  const bool may_reflect = !are_alike && ev.special_method(b, method_name(op, "r"));
  if (may_reflect && (left != nullptr ? right->type->inherits(left->type) || !left->mixed_in.is_none()
                                      : a.text() || !right->mixed_in.is_none()))
    throw ev.fail("Tilec cannot tell which operand's method this calls");
  if (const auto result = try_special(ev, a, method_name(op), b)) return result;
  return may_reflect ? try_special(ev, b, method_name(op, "r"), a) : std::nullopt;
}

}  // namespace

std::optional<Value> try_special(Evaluator& ev, const Value& object, std::string_view name, const Value& operand) {
  const auto method = ev.special_method(object, name);
  if (!method) return std::nullopt;
  const Value result = ev.call(*method, {operand});
  return result.same_as(ev.library("NotImplemented")) ? std::nullopt : std::optional(result);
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
  const Override<DType> literals(ev.literal_type, literal_type_among(std::array{a, b}));
  return ev.device(binary(kOps[static_cast<size_t>(op)], ev.to_expr(a), ev.to_expr(b), ev.here()));
}

std::optional<Value> unknown_operation(Evaluator& ev, const Value& a, const Value& b) {
  if (!a.is<Unknown>() && !b.is<Unknown>()) return std::nullopt;
  const Value& unknown = a.is<Unknown>() ? a : b;
  const Value& other = a.is<Unknown>() ? b : a;
  // The result could share the parts of anything but a scalar.
  if (other.is<Thing>() && !other.is<Unknown>() && !other.is<Text>()) throw ev.wrong_type(unknown, "a value");
  return ev.operate_on(
      other.is<Unknown>() && !other.as<Unknown>()->only_reads && unknown.as<Unknown>()->only_reads ? other : unknown);
}

Value Evaluator::binary(Operator op, const Value& a, const Value& b) {
  if (const auto result = unknown_operation(*this, a, b)) return *result;
  if (a.is<Foreign>() || b.is<Foreign>()) return host->ask("binary", {text(spelling_of(op)), a, b});
  if (a.is<Instance>() || b.is<Instance>()) {
    if (const auto result = object_operation(*this, op, a, b)) return *result;
  }
  const auto is_series = [](const Value& value) { return value.is<Sequence>() || value.text(); };
  if ((has_lanes(a) || has_lanes(b)) && !is_series(a) && !is_series(b)) return device_operation(*this, op, a, b);
  if ((a.is<Device>() || b.is<Device>()) && !is_series(a) && !is_series(b) &&
      (op != Operator::Pow || run_time_expr(a) || run_time_expr(b))) {
    return device_operation(*this, op, a, b);
  }
  const Value x = as_number(a);
  const Value y = as_number(b);
  if (const auto result =
          x.real() && y.real() ? number_operation(*this, op, x, y) : container_operation(*this, op, x, y))
    return *result;
  for (const Value& operand : {a, b}) {
    if (operand.is<TileValue>())
      throw wrong_type(operand, "a scalar").help("operators work on elements; loop over the tile with T.Parallel");
  }
  const std::string message =
      fmt::format("'{}' does not work between {} and {}", spelling_of(op), a.type_name(), b.type_name());
  if (is_plain_data(a) && is_plain_data(b)) throw raised("TypeError", message);
  throw fail("{}", message);
}

Value Evaluator::augmented(Operator op, const Value& a, const Value& b) {
  if (a.is<Foreign>() || b.is<Foreign>()) {
    const Value result = host->ask("binary", {text(fmt::format("{}=", spelling_of(op))), a, b});
    if (result.is<Foreign>() && result.as<Thing>() == a.as<Thing>()) changing(*a.as<Thing>());
    return result;
  }
  if (const auto result = a.is<Instance>() ? try_special(*this, a, method_name(op, "i"), b) : std::nullopt)
    return *result;
  auto* list = a.is<Sequence>() && a.as<Sequence>()->is_list ? a.as<Sequence>() : nullptr;
  auto* table = a.is<Table>() && !a.as<Table>()->is_frozen ? a.as<Table>() : nullptr;
  if (list == nullptr && table == nullptr) return binary(op, a, b);
  if (!is_plain_data(b) && !b.is<Iterator>() && !b.is<Bounds>() && !b.is<DictView>() && !b.is<Sequence>())
    throw wrong_type(b, "plain data");
  if (list != nullptr ? op == Operator::Add : op == Operator::BitOr && !table->is_set) {
    call_method(a, list != nullptr ? "extend" : "update", {b});
    return a;
  }
  const Value result = binary(op, a, b);
  changing(*a.as<Thing>());
  if (list != nullptr) list->items = items(result);
  if (table != nullptr) {
    table->entries = result.as<Table>()->entries;
    table->positions = result.as<Table>()->positions;
    ++table->resizes;
  }
  return a;
}

Value Evaluator::unary(Operator op, const Value& a) {
  if (a.is<Unknown>()) return operate_on(a);
  if (a.is<Foreign>()) return host->ask("unary", {text(spelling_of(op)), a});
  if (const auto method = special_method(a, op == Operator::Plus    ? "__pos__"
                                            : op == Operator::Minus ? "__neg__"
                                                                    : "__invert__"))
    return call(*method);
  if (is_short_row(a)) return unary(op, device(to_expr(a)));
  if (const auto* scalar = a.as<Device>()) {
    if (op == Operator::Plus) return a;
    return device(tilec::unary(op == Operator::Minus ? UnaryOp::Neg : UnaryOp::BitNot, scalar->expr, here()));
  }
  if (a.plain<double>() != nullptr && op != Operator::Invert) return op == Operator::Plus ? a : Value(-*a.real());
  if (!a.integer()) throw wrong_type(a, fmt::format("a number for '{}'", spelling_of(op)));
  return op == Operator::Plus     ? *a.integer()
         : op == Operator::Invert ? ~*a.integer()
                                  : int_operation(*this, Operator::Sub, 0, *a.integer());
}

Value Evaluator::select(const Expr& condition, const Value& if_true, const Value& if_false) {
  const Value a = plain(if_true);
  const Value b = plain(if_false);
  const Override<DType> literals(literal_type, literal_type_among(std::array{a, b}));
  const Value chosen = device(if_then_else(condition, to_expr(a), to_expr(b), here()));
  if (chosen.as<Device>()->expr.dtype() != DType::Float32) return chosen;
  // Float literals keep their digits, in case the choice meets a float64 later.
  std::vector<double> all;
  for (const Value& arm : {a, b}) {
    const std::vector own = arm.is<Device>() ? arm.as<Device>()->literals : std::vector{*arm.real()};
    if (own.empty()) return chosen;
    all.insert(all.end(), own.begin(), own.end());
  }
  constexpr size_t kMostLiterals = 64;
  const auto is_ambiguous = [&](double one) {
    return std::isnan(one) || std::ranges::any_of(all, [&](double other) {
             return static_cast<float>(one) == static_cast<float>(other) &&
                    std::bit_cast<uint64_t>(one) != std::bit_cast<uint64_t>(other);
           });
  };
  if (all.size() <= kMostLiterals && std::ranges::none_of(all, is_ambiguous)) chosen.as<Device>()->literals = all;
  return chosen;
}

}  // namespace tilec::script
