// The built-in functions that take or give iterators.

#include <cmath>

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

using ast::Operator;
using Next = std::optional<Value>;

Value key_of(Evaluator& ev, Args args, const Value& item) {
  return args.has("key") ? ev.call(args["key"], {item}) : item;
}

/// Whether the order in which such values are compared cannot show: NaN and sets are ordered only partly.
bool is_totally_ordered(Evaluator& ev, const Value& value) {
  const auto level = ev.deeper();
  if (value.is<Sequence>())
    return std::ranges::all_of(ev.items(value), [&](const Value& item) { return is_totally_ordered(ev, item); });
  return !value.is<Table>() && !(value.real() && std::isnan(*value.real()));
}

/// A set, whose order is not known, will do for a function of its members that no order changes.
Value ordered_source(Evaluator& ev, const Value& source, bool order_matters) {
  if (!source.is<Table>() || !source.as<Table>()->is_set || order_matters) return source;
  const Values members = ev.unordered_items(source);
  const auto is_plain = [&](const Value& member) { return is_plain_data(member) && is_totally_ordered(ev, member); };
  return std::ranges::all_of(members, is_plain) ? ev.tuple(members) : source;
}

Value extreme(Evaluator& ev, Args args) {
  const bool is_max = args.callee == "max";
  if (args.rest.empty() || (args.rest.size() > 1 && args.is_given("default")))
    throw ev.fail("{} takes an iterable or several values", args.callee);
  std::optional<std::pair<Value, Value>> best;
  const Value source = args.rest.size() == 1 ? ordered_source(ev, args.rest[0], args.has("key")) : ev.tuple(args.rest);
  ev.for_each_item(source, [&](const Value& item) {
    const Value key = key_of(ev, args, item);
    if (best && !args.has("key") && (run_time_expr(best->first) || run_time_expr(item))) {
      const Override<DType> literals(ev.literal_type, literal_type_among(Values{best->first, item}));
      const Value both = ev.device(
          binary(is_max ? BinaryOp::Max : BinaryOp::Min, ev.to_expr(best->first), ev.to_expr(item), ev.here()));
      best = {both, both};
    } else if (!best || ev.truth(ev.compare(is_max ? Operator::Gt : Operator::Lt, key, best->second))) {
      best = {item, key};
    }
    return true;
  });
  if (!best && !args.is_given("default")) throw ev.raised("ValueError", args.callee + "() of nothing");
  return best ? best->first : args["default"];
}

Value sum(Evaluator& ev, Args args) {
  Value total = args.is_given("start") ? args["start"] : Value(0);
  if (total.text()) throw ev.raised("TypeError", "sum() cannot add strings");
  const Value source = args["iterable"];
  const bool is_exact =
      source.is<Table>() && total.integer() &&
      std::ranges::all_of(ev.unordered_items(source), [](const Value& item) { return item.integer().has_value(); });
  ev.for_each_item(ordered_source(ev, source, !is_exact), [&](const Value& item) {
    total = ev.binary(Operator::Add, total, item);
    return true;
  });
  return total;
}

Value any_or_all(Evaluator& ev, Args args) {
  const bool is_all = args.callee == "all";
  bool result = is_all;
  ev.for_each_item(ordered_source(ev, args["iterable"], false),
                   [&](const Value& item) { return (result = ev.truth(item)) == is_all; });
  return result;
}

Value sorted(Evaluator& ev, Args args) {
  const bool is_reversed = args.flag("reverse");
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : ev.items(ordered_source(ev, args["iterable"], args.has("key"))))
    keyed.emplace_back(key_of(ev, args, item), item);
  // A tree, unlike std::stable_sort, stays within bounds whatever the comparisons say.
  std::multimap<Value, Value, std::function<bool(const Value&, const Value&)>> by_key(
      [&](const Value& a, const Value& b) { return is_reversed ? ev.less(b, a) : ev.less(a, b); });
  for (const auto& entry : keyed) {
    if (keyed.size() > 1 && !is_totally_ordered(ev, entry.first))
      throw ev.fail("these values have no order that Tilec can sort by");
    try {
      by_key.insert(entry);
    } catch (const Raised& raised) {
      // Python makes other comparisons, which may all succeed.
      throw Diagnostic(raised);
    }
  }
  Values items;
  for (const auto& entry : by_key) items.push_back(entry.second);
  return ev.list(items);
}

Value reversed(Evaluator& ev, Args args) {
  const Value given = args["sequence"];
  const bool is_fixed = given.text() || given.is<Bounds>() || given.is<Class>();
  if (!is_fixed && !given.is<Sequence>()) throw args.wrong("sequence", "a list, a tuple, a string or a range");
  const Value source = is_fixed ? ev.tuple(ev.items(given)) : given;
  return ev.iterator({source}, [source, left = ev.length(source)](Evaluator& ev) mutable {
    return left > 0 && left <= ev.length(source) ? Next(ev.subscript(source, --left)) : std::nullopt;
  });
}

Values iterators_of(Evaluator& ev, const Values& iterables) {
  Values iterators;
  for (const Value& iterable : iterables) iterators.push_back(ev.iterate(iterable));
  return iterators;
}

/// One item of each, or as many as there were until one had none.
Values next_row(Evaluator& ev, const Values& columns) {
  Values row;
  for (const Value& column : columns) {
    const Next item = ev.next(column);
    if (!item) break;
    row.push_back(*item);
  }
  return row;
}

Value zip(Evaluator& ev, Args args) {
  const Values columns = iterators_of(ev, args.rest);
  return ev.iterator(columns, [columns, is_strict = args.flag("strict")](Evaluator& ev) -> Next {
    const Values row = next_row(ev, columns);
    if (columns.empty()) return std::nullopt;
    if (row.size() == columns.size()) return ev.tuple(row);
    const auto has_more = [&](const Value& column) { return ev.next(column).has_value(); };
    if (is_strict && (!row.empty() || std::ranges::any_of(columns, has_more)))
      throw ev.raised("ValueError", "the arguments of zip() have different lengths");
    return std::nullopt;
  });
}

Value map(Evaluator& ev, Args args) {
  if (args.rest.empty()) throw ev.fail("map takes a function and at least one iterable");
  const Values columns = iterators_of(ev, args.rest);
  return ev.iterator({args["function"], ev.tuple(columns)}, [columns, function = args["function"]](Evaluator& ev) {
    const Values row = next_row(ev, columns);
    return row.size() == columns.size() ? Next(ev.call(function, row)) : std::nullopt;
  });
}

Value enumerate(Evaluator& ev, Args args) {
  const Value source = ev.iterate(args["iterable"]);
  return ev.iterator(
      {source}, [source, count = Int{args.is_given("start") ? ev.to_int(args["start"]) : 0}](Evaluator& ev) mutable {
        const Next item = ev.next(source);
        return item ? Next(ev.tuple({count++, *item})) : std::nullopt;
      });
}

Value filter(Evaluator& ev, Args args) {
  const Value source = ev.iterate(args["iterable"]);
  return ev.iterator({source, args["function"]}, [source, test = args["function"]](Evaluator& ev) {
    Next item = ev.next(source);
    while (item && !ev.truth(test.is_none() ? *item : ev.call(test, {*item}))) item = ev.next(source);
    return item;
  });
}

Value next(Evaluator& ev, Args args) {
  if (const Next item = ev.next(args["iterator"])) return *item;
  if (!args.is_given("default")) throw ev.raised("StopIteration", "the iterator is exhausted");
  return args["default"];
}

using enum Reach;

constexpr Native kIterationBuiltins[] = {
    {"all", "iterable", any_or_all},
    {"any", "iterable", any_or_all},
    {"enumerate", "iterable start?", enumerate, Parts},
    {"filter", "function iterable", filter, Takes},
    {"iter", "iterable", [](Evaluator& ev, Args args) { return ev.iterate(args["iterable"]); }, Parts},
    {"map", "function *", map, Takes},
    {"max", "* key? default?", extreme, Picks},
    {"min", "* key? default?", extreme, Picks},
    {"next", "iterator default?", next, Picks},
    {"reversed", "sequence", reversed, Parts},
    {"sorted", "iterable * key? reverse?", sorted, Parts},
    {"sum", "iterable start?", sum, Picks},
    {"zip", "* strict?", zip, Parts},
};

}  // namespace

std::span<const Native> iteration_builtins() { return kIterationBuiltins; }

}  // namespace tilec::script
