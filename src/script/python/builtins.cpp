// Python's built-in functions and classes.

#include <charconv>
#include <cmath>

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

using ast::Operator;

Value key_of(Evaluator& ev, Args args, const Value& item) {
  return args.has("key") ? ev.call(args["key"], {item}) : item;
}

Value extreme(Evaluator& ev, Args args) {
  const bool is_max = args.callee == "max";
  const Values items = args.rest.size() == 1 ? ev.items(args.rest[0]) : args.rest;
  if (items.empty() && args.has("default")) return args["default"];
  if (items.empty()) throw ev.raised("ValueError", args.callee + "() of nothing");
  Value best = items[0];
  for (const Value& item : std::span(items).subspan(1)) {
    if (!args.has("key") && (run_time_expr(best) || run_time_expr(item))) {
      best = ev.device(binary(is_max ? BinaryOp::Max : BinaryOp::Min, ev.to_expr(best), ev.to_expr(item), ev.here()));
    } else if (ev.less(key_of(ev, args, is_max ? best : item), key_of(ev, args, is_max ? item : best))) {
      best = item;
    }
  }
  return best;
}

Value make_range(Evaluator& ev, Args args) {
  auto* range = ev.make<Bounds>();
  range->is_range = args.callee == "range";
  const bool has_start = args.rest.size() > 1;
  if (args.rest.empty() || args.rest.size() > 3) throw ev.fail("{} takes one to three arguments", args.callee);
  range->start = has_start ? args.rest[0] : Value(0);
  range->stop = args.rest[has_start ? 1 : 0];
  range->step = args.rest.size() > 2 ? args.rest[2] : range->is_range ? Value(1) : Value();
  if (range->step.integer() == 0) throw ev.fail("the step of a range cannot be 0");
  return range;
}

template <class Number, class... Radix>
Value parse_number(Evaluator& ev, std::string text, Radix... radix) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '_' || c == '\n'; });
  const char* end = text.data() + text.size();
  Number value = 0;
  const auto result = std::from_chars(text.c_str() + (text.starts_with('+') ? 1 : 0), end, value, radix...);
  if (result.ec != std::errc() || result.ptr != end)
    throw ev.raised("ValueError", fmt::format("'{}' is not a number", text));
  return value;
}

Value to_integer(Evaluator& ev, Args args) {
  const Value x = as_number(ev, args["x"]);
  if (x.is<Unknown>()) return x;
  if (x.text())
    return parse_number<int64_t>(ev, args.text("x"),
                                 static_cast<int>(std::clamp<int64_t>(args.integer("base", 10), 2, 36)));
  if (const Expr expr = run_time_expr(x))
    return is_int(expr.dtype()) ? x : ev.device(cast(DType::Int32, expr, ev.here()));
  return x.is_none() || x.integer() ? Value(x.integer().value_or(0)) : round_to_int(ev, std::trunc(ev.to_real(x)));
}

Value to_float(Evaluator& ev, Args args) {
  if (args["x"].text()) return parse_number<double>(ev, args.text("x"));
  if (const Expr expr = run_time_expr(args["x"])) return ev.device(cast(DType::Float32, expr, ev.here()));
  return args.has("x") ? ev.to_real(args["x"]) : 0.0;
}

Value make_table(Evaluator& ev, Args args) {
  auto* table = ev.make<Table>();
  table->is_set = args.callee != "dict";
  ev.invoke(ev.attribute(table, "update"), {args.rest, args.extra});
  return table;
}

Value round_number(Evaluator& ev, Args args) {
  if (args["number"].integer() && args.integer("ndigits", 0) >= 0) return args["number"];
  const double scale = std::pow(10.0, static_cast<double>(args.integer("ndigits", 0)));
  const double rounded = std::nearbyint(ev.to_real(args["number"]) * scale) / scale;
  return args.has("ndigits") ? Value(rounded) : round_to_int(ev, rounded);
}

Value absolute(Evaluator& ev, Args args) {
  if (args["x"].is<Device>()) return ev.device(T::math("abs", {args.expr("x")}, ev.here()));
  return ev.less(args["x"], 0) ? ev.unary(Operator::Minus, args["x"]) : args["x"];
}

Value sum(Evaluator& ev, Args args) {
  Value total = args.has("start") ? args["start"] : Value(0);
  for (const Value& item : ev.items(args["iterable"])) total = ev.binary(Operator::Add, total, item);
  return total;
}

Value divide(Evaluator& ev, Args args) {
  return ev.tuple(
      {ev.binary(Operator::FloorDiv, args["a"], args["b"]), ev.binary(Operator::Mod, args["a"], args["b"])});
}

Value any_or_all(Evaluator& ev, Args args) {
  const bool is_all = args.callee == "all";
  for (const Value& item : ev.items(args["iterable"])) {
    if (ev.truth(item) != is_all) return !is_all;
  }
  return is_all;
}

Value sorted(Evaluator& ev, Args args) {
  std::multimap<Value, Value, std::function<bool(const Value&, const Value&)>> by_key(
      [&](const Value& a, const Value& b) { return args.flag("reverse") ? ev.less(b, a) : ev.less(a, b); });
  for (const Value& item : ev.items(args["iterable"])) by_key.emplace(key_of(ev, args, item), item);
  Values items;
  for (const auto& entry : by_key) items.push_back(entry.second);
  return ev.list(items);
}

Value reversed(Evaluator& ev, Args args) {
  const Values items = ev.items(args["sequence"]);
  return ev.list(Values(items.rbegin(), items.rend()));
}

Value zip_or_map(Evaluator& ev, Args args) {
  std::vector<Values> rows;
  for (size_t column = 0; column < args.rest.size(); ++column) {
    const Values items = ev.items(args.rest[column]);
    rows.resize(column == 0 ? items.size() : std::min(rows.size(), items.size()));
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(items[i]);
  }
  Values out;
  for (const Values& row : rows) out.push_back(args.callee == "map" ? ev.call(args["function"], row) : ev.tuple(row));
  return ev.list(out);
}

Value enumerate(Evaluator& ev, Args args) {
  Values out;
  for (const Value& item : ev.items(args["iterable"]))
    out.push_back(ev.tuple({Int{args.integer("start", 0)} + std::ssize(out), item}));
  return ev.list(out);
}

Value filter(Evaluator& ev, Args args) {
  Values items = ev.items(args["iterable"]);
  std::erase_if(items, [&](const Value& item) { return !ev.truth(key_of(ev, args, item)); });
  return ev.list(items);
}

// Iterators are lists, and `next` takes their first item away.
Value next(Evaluator& ev, Args args) {
  if (ev.truth(args["iterator"])) return ev.call_method(args["iterator"], "pop", {0});
  if (args.rest.empty()) throw ev.raised("StopIteration", "the iterator is exhausted");
  return args.rest[0];
}

Value get_attribute(Evaluator& ev, Args args) {
  if (args.callee == "hasattr") return ev.find_attribute(args["object"], args.text("name")).has_value();
  if (args.rest.empty()) return ev.attribute(args["object"], args.text("name"));
  return ev.find_attribute(args["object"], args.text("name")).value_or(args.rest[0]);
}

Value set_attribute(Evaluator& ev, Args args) {
  ev.set_attribute(args["object"], args.text("name"), args["value"]);
  return {};
}

Value type_of(Evaluator& ev, Args args) {
  if (const auto* instance = args["object"].as<Instance>()) return instance->type;
  return builtin_name(ev, args["object"].type_name()).value_or(ev.library(args["object"].type_name()));
}

Value is_callable(Evaluator& /*ev*/, Args args) {
  const auto* instance = args["object"].as<Instance>();
  const std::string type = args["object"].type_name();
  return type == "function" || type == "type" || (instance != nullptr && instance->type->find("__call__") != nullptr);
}

Value parent_view(Evaluator& ev, Args /*args*/) {
  const Function* method = ev.frame->function;
  if (method == nullptr || method->owner == nullptr || method->code->parameters.empty())
    throw ev.fail("super() must stand in a method");
  const Value view = ev.record("super", {{"super of", ev.lookup(method->code->parameters[0].name)}});
  view.as<Instance>()->type->ancestors = method->owner->ancestors;
  return view;
}

template <Function::Method kMethod>
Value as_method(Evaluator& ev, Args args) {
  if (!args["function"].is<Function>()) return args["function"];
  auto* copy = ev.make<Function>();
  *copy = *args["function"].as<Function>();
  copy->method = kMethod;
  return copy;
}

Value make_exception(Evaluator& ev, Args args) {
  const Value made = ev.record(args.callee, {{"args", ev.tuple(args.rest)}});
  std::vector<std::string>& lineage = made.as<Instance>()->type->lineage;
  lineage = {"Exception", "BaseException"};
  if (args.callee == "ModuleNotFoundError") lineage.emplace_back("ImportError");
  if (args.callee == "KeyError" || args.callee == "IndexError") lineage.emplace_back("LookupError");
  return made;
}

Value sequence_of(Evaluator& ev, Args args) {
  const Values items = args.has("iterable") ? ev.items(args["iterable"]) : Values();
  return args.callee == "tuple" ? ev.tuple(items) : ev.list(items);
}

constexpr Native kException{"Exception", "* **", make_exception};

constexpr Native kBuiltins[] = {
    {"abs", "x", absolute},
    {"all", "iterable", any_or_all},
    {"any", "iterable", any_or_all},
    {"bool", "x?", [](Evaluator& ev, Args args) -> Value { return ev.truth(args["x"]); }},
    {"callable", "object", is_callable},
    {"classmethod", "function", as_method<Function::Method::OfClass>},
    {"dict", "* **", make_table},
    {"divmod", "a b", divide},
    {"enumerate", "iterable start?", enumerate},
    {"filter", "key iterable", filter},
    {"float", "x?", to_float},
    {"format", "x spec?",
     [](Evaluator& ev, Args args) { return ev.text(ev.format(args["x"], args.text("spec", ""))); }},
    {"frozenset", "*", make_table},
    {"getattr", "object name *", get_attribute},
    {"hasattr", "object name", get_attribute},
    {"hex", "x", [](Evaluator& ev, Args args) { return ev.text(ev.format(args["x"], "#x")); }},
    {"int", "x? base?", to_integer},
    {"isinstance", "x type", [](Evaluator& ev, Args args) -> Value { return ev.is_instance(args["x"], args["type"]); }},
    {"iter", "iterable", sequence_of},
    {"len", "x", [](Evaluator& ev, Args args) -> Value { return std::ssize(ev.items(args["x"])); }},
    {"list", "iterable?", sequence_of},
    {"map", "function *", zip_or_map},
    {"max", "* key? default?", extreme},
    {"min", "* key? default?", extreme},
    {"next", "iterator *", next},
    {"object", "", [](Evaluator& ev, Args) { return ev.record("object", {}); }},
    {"object.__setattr__", "object name value", set_attribute},
    {"pow", "a b", [](Evaluator& ev, Args args) { return ev.binary(Operator::Pow, args["a"], args["b"]); }},
    {"print", "* **", [](Evaluator&, Args) { return Value(); }},
    {"property", "function", as_method<Function::Method::Property>},
    {"range", "*", make_range},
    {"repr", "object", [](Evaluator& ev, Args args) { return ev.text(ev.repr(args["object"])); }},
    {"reversed", "sequence", reversed},
    {"round", "number ndigits?", round_number},
    {"set", "*", make_table},
    {"setattr", "object name value", set_attribute},
    {"slice", "*", make_range},
    {"sorted", "iterable key? reverse?", sorted},
    {"staticmethod", "function", as_method<Function::Method::Static>},
    {"str", "*", [](Evaluator& ev, Args args) { return ev.text(args.rest.empty() ? "" : ev.str(args.rest[0])); }},
    {"sum", "iterable start?", sum},
    {"super", "*", parent_view},
    {"tuple", "iterable?", sequence_of},
    {"type", "object", type_of},
    {"zip", "* strict?", zip_or_map},
};

constexpr std::string_view kExceptions[] = {
    "AssertionError", "AttributeError",      "BaseException", "Exception",        "FileNotFoundError",
    "ImportError",    "IndexError",          "KeyError",      "LookupError",      "ModuleNotFoundError",
    "NameError",      "NotImplementedError", "OSError",       "OverflowError",    "RuntimeError",
    "StopIteration",  "TypeError",           "ValueError",    "ZeroDivisionError"};
constexpr std::string_view kUnavailable[] = {"open", "eval",    "exec",   "input", "id",
                                             "hash", "globals", "locals", "vars",  "bytes"};

}  // namespace

Value round_to_int(Evaluator& evaluator, double value) {
  if (!(std::abs(value) < 0x1p127)) throw evaluator.fail("{} cannot become an integer", value);
  return static_cast<Int>(value);
}

std::optional<Value> builtin_name(Evaluator& evaluator, const std::string& name) {
  if (const Native* native = find_native(kBuiltins, name)) return evaluator.builtin(*native, name);
  if (std::ranges::count(kExceptions, name) > 0) return evaluator.builtin(kException, name);
  if (std::ranges::count(kUnavailable, name) == 0) return std::nullopt;
  return evaluator.unknown(evaluator.fail("'{}' is not available at compile time", name));
}

}  // namespace tilec::script
