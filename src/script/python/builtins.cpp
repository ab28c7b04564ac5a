// Python's built-in functions and classes.

#include <charconv>
#include <cmath>

#include "src/script/python/classes.h"
#include "src/support/number_text.h"

namespace tilec::script {
namespace {

using ast::Operator;

Value make_range(Evaluator& ev, Args args) {
  auto* range = ev.make<Bounds>();
  range->is_range = args.callee == "range";
  const bool has_start = args.rest.size() > 1;
  if (args.rest.empty() || args.rest.size() > 3) throw ev.fail("{} takes one to three arguments", args.callee);
  range->start = has_start ? args.rest[0] : range->is_range ? Value(0) : Value();
  range->stop = args.rest[has_start ? 1 : 0];
  range->step = args.rest.size() > 2 ? args.rest[2] : range->is_range ? Value(1) : Value();
  if (!range->is_range) return range;
  for (Value* bound : {&range->start, &range->stop, &range->step}) {
    if (!bound->is<Device>()) *bound = ev.to_int(*bound);
  }
  if (range->step.integer() == 0) throw ev.raised("ValueError", "the step of a range cannot be 0");
  return range;
}

/// The digits of a number as `int` and `float` take it, and whether it is negative.
std::pair<std::string, bool> digits_of(Evaluator& ev, const Value& given) {
  std::string text = ev.to_ascii(ev.call_method(given, "strip"));
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.erase(0, 1);
  const auto is_digit = [&](size_t at) { return at < text.size() && std::isdigit(text[at]) != 0; };
  std::string digits;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_' || !is_digit(at - 1) || !is_digit(at + 1)) digits += text[at];
  }
  return {digits, is_negative};
}

Raised not_a_number(Evaluator& ev, const Value& text) {
  return ev.raised("ValueError", fmt::format("'{}' is not a number", *text.text()));
}

Value parse_integer(Evaluator& ev, const Value& text, int64_t base) {
  auto [digits, is_negative] = digits_of(ev, text);
  const char mark = base == 16 ? 'x' : base == 8 ? 'o' : base == 2 ? 'b' : '\0';
  if (digits.size() > 2 && digits[0] == '0' && (digits[1] | ' ') == mark) digits.erase(0, 2);
  if (base < 2 || base > 36 || (base != 10 && digits.find('_') != std::string::npos))
    throw ev.fail("Tilec cannot read this number in base {}", base);
  uint64_t value = 0;
  const auto [end, problem] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, static_cast<int>(base));
  if (end != digits.data() + digits.size() || digits.empty()) throw not_a_number(ev, text);
  if (problem != std::errc()) throw ev.fail("Tilec reads integers of up to 64 bits from text");
  return is_negative ? -Int{value} : Int{value};
}

Value parse_real(Evaluator& ev, const Value& text) {
  const auto [digits, is_negative] = digits_of(ev, text);
  const std::optional<double> value = nearest_real(digits);
  if (!value || digits[0] == '-') throw not_a_number(ev, text);
  return is_negative ? -*value : *value;
}

Value to_integer(Evaluator& ev, Args args) {
  const Value x = as_number(args["x"]);
  if (const auto method = ev.special_method(x, "__int__")) return ev.to_int(ev.call(*method));
  if (x.text()) return parse_integer(ev, x, args.integer("base", 10));
  if (args.is_given("base")) throw args.wrong("x", "a string");
  if (const Expr expr = run_time_expr(x))
    return is_int(expr.dtype()) ? x : ev.device(cast(DType::Int32, expr, ev.here()));
  return !args.is_given("x") || x.integer() ? Value(x.integer().value_or(0))
                                            : round_to_int(ev, std::trunc(ev.to_real(x)));
}

Value to_float(Evaluator& ev, Args args) {
  if (const auto method = ev.special_method(args["x"], "__float__")) return ev.to_real(ev.call(*method));
  if (args["x"].text()) return parse_real(ev, args["x"]);
  if (const Expr expr = run_time_expr(args["x"]))
    return expr.dtype() == DType::Float64 ? args["x"] : ev.device(cast(DType::Float32, expr, ev.here()));
  return args.is_given("x") ? ev.to_real(args["x"]) : 0.0;
}

Value make_table(Evaluator& ev, Args args) {
  if (args.rest.size() > 1) throw ev.fail("{} takes at most one positional argument", args.callee);
  auto* table = ev.make<Table>();
  table->is_set = args.callee != "dict";
  ev.invoke(ev.attribute(table, "update"), {args.rest, args.extra});
  table->is_frozen = args.callee == "frozenset";
  return table;
}

Value round_number(Evaluator& ev, Args args) {
  const Value x = as_number(args["number"]);
  const int64_t digits = args.integer("ndigits", 0);
  constexpr int64_t kMostDigits = 300;
  if (digits < 0 || digits > kMostDigits) throw ev.fail("Tilec rounds to between 0 and {} digits", kMostDigits);
  if (x.integer()) return *x.integer();
  if (!args.has("ndigits")) return round_to_int(ev, std::nearbyint(ev.to_real(x)));
  return parse_real(ev, ev.text(fmt::format("{:.{}f}", ev.to_real(x), digits)));
}

Value absolute(Evaluator& ev, Args args) {
  const Value x = args["x"];
  if (x.is<Device>()) return ev.device(T::math("abs", {args.expr("x")}, ev.here()));
  if (const auto method = ev.special_method(x, "__abs__")) return ev.call(*method);
  return x.integer() ? ev.unary(*x.integer() < 0 ? Operator::Minus : Operator::Plus, *x.integer())
                     : std::abs(ev.to_real(x));
}

Value divide(Evaluator& ev, Args args) {
  if (args["a"].is<Instance>() || args["b"].is<Instance>()) throw ev.fail("Tilec evaluates divmod of numbers only");
  return ev.tuple(
      {ev.binary(Operator::FloorDiv, args["a"], args["b"]), ev.binary(Operator::Mod, args["a"], args["b"])});
}

Value get_attribute(Evaluator& ev, Args args) {
  if (args.callee == "hasattr") return ev.find_attribute(args["object"], args.text("name")).has_value();
  if (!args.is_given("default")) return ev.attribute(args["object"], args.text("name"));
  return ev.find_attribute(args["object"], args.text("name")).value_or(args["default"]);
}

Value set_attribute(Evaluator& ev, Args args) {
  args.callee == "setattr" ? ev.set_attribute(args["object"], args.text("name"), args["value"])
                           : set_own_attribute(ev, args["object"], args.text("name"), args["value"]);
  return {};
}

Value type_of(Evaluator& ev, Args args) {
  const Value object = args["object"];
  if (object.is<Instance>() || (object.is<Sequence>() && !is_plain_data(object)))
    return ev.attribute(object, "__class__");
  if (!is_plain_data(object) && !object.is<Bounds>()) throw args.wrong("object", "a value whose type Tilec knows");
  return object.is_none() ? ev.library("NoneType") : *builtin_name(ev, object.type_name());
}

Value is_callable(Evaluator& ev, Args args) {
  const Value object = args["object"];
  if (object.is<Unknown>() || object.is<Library>()) throw args.wrong("object", "a value");
  return object.is<Function>() || object.is<Builtin>() || object.is<Partial>() || object.is<Class>() ||
         object.type_name() == "dtype" || ev.special_method(object, "__call__").has_value();
}

Value is_subclass(Evaluator& ev, Args args) {
  const Class& type = ev.require<Class>(args["class"], "one of the file's classes");
  return std::ranges::any_of(
      args["base"].type_name() == "tuple" ? ev.items(args["base"]) : Values{args["base"]},
      [&](const Value& base) { return type.inherits(&ev.require<Class>(base, "one of the file's classes")); });
}

template <Function::Method kMethod>
Value as_method(Evaluator& ev, Args args) {
  const Function& function = ev.require<Function>(args["function"], "a function");
  if (function.method != Function::Method::Bound) throw args.wrong("function", "a plain function");
  Function* copy = ev.copy_of(function);
  copy->method = kMethod;
  return copy;
}

Value sequence_of(Evaluator& ev, Args args) {
  if (args.callee == "tuple" && args["iterable"].type_name() == "tuple" && is_plain_data(args["iterable"]))
    return args["iterable"];
  const Values items = args.is_given("iterable") ? ev.items(args["iterable"]) : Values();
  return args.callee == "tuple" ? ev.tuple(items) : ev.list(items);
}

Value hash_of(Evaluator& ev, Args args) {
  auto* made = ev.make<Hash>();
  made->code = ev.hash(args["object"]);
  return made;
}

/// It prints nothing, but the methods that would make the text may change something.
Value print(Evaluator& ev, Args args) {
  for (const Value& value : args.rest) {
    if (value.is<Instance>() || value.is<Sequence>() || value.is<Table>()) run_text_methods(ev, value);
  }
  if (args["file"].is<Instance>()) throw args.wrong("file", "a file");
  return {};
}

Value unavailable(Evaluator& ev, Args args) { throw ev.fail("'{}' is not available at compile time", args.callee); }

template <char kType>
Value in_base(Evaluator& ev, Args args) {
  if (!args["x"].integer()) throw args.wrong("x", "an integer");
  return ev.text(ev.format(*args["x"].integer(), std::string{'#', kType}));
}

constexpr Native kBuiltins[] = {
    {"abs", "x", absolute},
    {"bin", "x", in_base<'b'>},
    {"bool", "x?", [](Evaluator& ev, Args args) -> Value { return ev.truth(args["x"]); }},
    {"callable", "object", is_callable},
    {"classmethod", "function", as_method<Function::Method::OfClass>},
    {"dict", "* **", make_table, Reach::Parts},
    {"divmod", "a b", divide},
    {"eval", "* **", unavailable, Reach::Names},
    {"exec", "* **", unavailable, Reach::Names},
    {"float", "x?", to_float},
    {"format", "x spec?",
     [](Evaluator& ev, Args args) { return ev.text(ev.format(args["x"], args.text("spec", ""))); }},
    {"frozenset", "*", make_table, Reach::Parts},
    {"functools.cached_property", "function", as_method<Function::Method::CachedProperty>},
    {"getattr", "object name default?", get_attribute, Reach::Takes},
    {"globals", "", unavailable, Reach::Names},
    {"hasattr", "object name", get_attribute},
    {"hash", "object", hash_of},
    {"hex", "x", in_base<'x'>},
    {"id", "object", unavailable},
    {"int", "x? base?", to_integer},
    {"isinstance", "x type", [](Evaluator& ev, Args args) -> Value { return ev.is_instance(args["x"], args["type"]); }},
    {"issubclass", "class base", is_subclass},
    {"len", "x", [](Evaluator& ev, Args args) -> Value { return ev.length(args["x"]); }},
    {"list", "iterable?", sequence_of, Reach::Parts},
    {"locals", "", unavailable, Reach::Names},
    {"object", "", [](Evaluator& ev, Args) { return ev.record("object", {}); }},
    {"object.__setattr__", "object name value", set_attribute, Reach::Takes},
    {"pow", "base exp", [](Evaluator& ev, Args args) { return ev.binary(Operator::Pow, args["base"], args["exp"]); }},
    {"print", "* sep? end? file? flush?", print},
    {"property", "function", as_method<Function::Method::Property>},
    {"range", "*", make_range},
    {"repr", "object", [](Evaluator& ev, Args args) { return ev.text(ev.repr(args["object"])); }},
    {"round", "number ndigits?", round_number},
    {"set", "*", make_table, Reach::Parts},
    {"setattr", "object name value", set_attribute, Reach::Takes},
    {"slice", "*", make_range, Reach::Picks},
    {"staticmethod", "function", as_method<Function::Method::Static>},
    {"str", "object?",
     [](Evaluator& ev, Args args) { return ev.text(args.is_given("object") ? ev.str(args["object"]) : ""); }},
    {"super", "*", parents, Reach::Names},
    {"tuple", "iterable?", sequence_of, Reach::Parts},
    {"type", "object", type_of},
    {"vars", "*", unavailable, Reach::Names},
};

/// The rest of Python's, apart from the rarer exceptions and warnings.
constexpr std::string_view kUnavailable =
    " __annotations__ __builtins__ __debug__ __doc__ __import__ __loader__ __package__ __path__ __spec__ __class__ "
    "__module__"
    " __qualname__ aiter anext ascii breakpoint bytearray bytes chr compile complex delattr dir exit help input"
    " memoryview oct open ord quit GeneratorExit ExceptionGroup BaseExceptionGroup StopAsyncIteration ";

}  // namespace

Value round_to_int(Evaluator& evaluator, double value) {
  if (!(std::abs(value) < 0x1p127)) throw evaluator.fail("{} cannot become an integer", value);
  return static_cast<Int>(value);
}

std::optional<Value> builtin_name(Evaluator& evaluator, std::string_view name) {
  for (const std::span<const Native> table : {std::span<const Native>(kBuiltins), iteration_builtins()}) {
    if (const Native* native = find_native(table, name)) return evaluator.builtin(*native, std::string(name));
  }
  if (Class* type = exception_class(evaluator, name)) return type;
  if (name == "NotImplemented" || name == "Ellipsis") return evaluator.library(std::string(name));
  const bool is_rare_class =
      (name.ends_with("Error") || name.ends_with("Warning")) && name.find('.') == std::string_view::npos;
  if (!is_rare_class && kUnavailable.find(fmt::format(" {} ", name)) == std::string_view::npos) return std::nullopt;
  return evaluator.unknown(evaluator.fail("'{}' is not available at compile time", name));
}

}  // namespace tilec::script
