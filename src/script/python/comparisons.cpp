// Equality, order, identity and membership.

#include <cmath>
#include <compare>

#include "src/script/kernel/vectors.h"
#include "src/script/python/operators.h"

namespace tilec::script {

using ast::Operator;

namespace {

/// Exact, also between an integer and a float.
std::partial_ordering order_of_numbers(const Value& a, const Value& b) {
  if (a.integer() && b.integer()) return *a.integer() <=> *b.integer();
  const std::partial_ordering rounded = *a.real() <=> *b.real();
  if (rounded != 0 || (!a.integer() && !b.integer())) return rounded;
  const auto whole = [](const Value& value) {
    return value.integer() ? *value.integer() : static_cast<Int>(*value.real());
  };
  if (std::abs(*a.real()) >= 0x1p127) return a.integer() ? 0.0 <=> *a.real() : *a.real() <=> 0.0;
  return whole(a) <=> whole(b);
}

bool holds(Operator op, std::partial_ordering order) {
  switch (op) {
    case Operator::Eq: return order == 0;
    case Operator::Ne: return order != 0;
    case Operator::Lt: return order < 0;
    case Operator::Le: return order <= 0;
    case Operator::Gt: return order > 0;
    default: return order >= 0;
  }
}

/// The name of a dtype, also of one that Tilec lacks, or the text of a string.
std::optional<std::string_view> name_or_text(const Value& value) {
  const auto* unknown = value.as<Unknown>();
  return unknown != nullptr && !unknown->dtype_name.empty() ? unknown->dtype_name : value.text();
}

std::optional<Value> object_comparison(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  // In the order of ast::Operator, each with its reflection.
  constexpr std::pair<std::string_view, std::string_view> kMethods[] = {{"__eq__", "__eq__"}, {"__ne__", "__ne__"},
                                                                        {"__lt__", "__gt__"}, {"__le__", "__ge__"},
                                                                        {"__gt__", "__lt__"}, {"__ge__", "__le__"}};
  const auto [name, reflection] = kMethods[static_cast<size_t>(op) - static_cast<size_t>(Operator::Eq)];
  const auto ask = [&](const Value& self, std::string_view method, const Value& other) -> std::optional<Value> {
    const auto* instance = self.as<Instance>();
    if (instance == nullptr) return std::nullopt;
    if (!instance->mixed_in.is_none() && (instance->type->find(method) || instance->type->find("__eq__")))
      throw ev.fail("Tilec cannot compare an enum that has both a mixed-in type and comparisons of its own");
    if (op != Operator::Ne || instance->type->find("__ne__")) return try_special(ev, self, method, other);
    const auto equal = try_special(ev, self, "__eq__", other);
    return equal ? std::optional<Value>(!ev.truth(*equal)) : std::nullopt;
  };
  const auto* left = a.as<Instance>();
  const auto* right = b.as<Instance>();
  const bool right_is_first =
      left != nullptr && right != nullptr && left->type != right->type && right->type->inherits(left->type);
  if (const auto result = right_is_first ? ask(b, reflection, a) : ask(a, name, b)) return result;
  return right_is_first ? ask(a, name, b) : ask(b, reflection, a);
}

bool is_subset(Evaluator& ev, const Table& a, Table& b) {
  return a.entries.size() <= b.entries.size() && std::ranges::all_of(std::vector(a.entries), [&](const auto& entry) {
           const Value* other = ev.find(b, entry.first);
           return other != nullptr && ev.equal(entry.second, Value(*other));
         });
}

/// Of two values that are neither numbers nor objects with comparisons of their own.
bool are_equal(Evaluator& ev, const Value& a, const Value& b) {
  for (const Value& value : {a, b}) {
    const bool is_opaque = value.is<Hash>() || value.is<DictView>() || (value.is<Unknown>() && !name_or_text(value));
    if (is_opaque) throw ev.wrong_type(value, "a value that Tilec can compare");
  }
  if (name_or_text(a) && name_or_text(b)) {
    const bool has_dtype = a.plain<DType>() != nullptr || b.plain<DType>() != nullptr;
    ev.charge(std::ssize(*name_or_text(a)) / 32);
    return has_dtype ? parse_dtype(*name_or_text(a)) == parse_dtype(*name_or_text(b))
                     : name_or_text(a) == name_or_text(b);
  }
  auto* x = a.as<Table>();
  auto* y = b.as<Table>();
  if (x != nullptr && y != nullptr)
    return x->is_set == y->is_set && x->entries.size() == y->entries.size() && is_subset(ev, *x, *y);
  if (a.is<Sequence>() && b.is<Sequence>()) {
    if (a.type_name() != b.type_name() || (a.as<Sequence>()->is_list && ev.length(a) != ev.length(b))) return false;
    const Values left = ev.items(a);
    const Values right = ev.items(b);
    const auto same = [&](const Value& one, const Value& other) { return ev.equal(one, other); };
    return std::ranges::mismatch(left, right, same).in1 == left.end() && left.size() == right.size();
  }
  if (a.is<TileValue>() && b.is<TileValue>() && a.type_name() == "buffer" && b.type_name() == "buffer")
    return a.as<TileValue>()->tile->buffer().same_as(b.as<TileValue>()->tile->buffer());
  const bool compares_parts = (a.is<Partial>() && b.is<Partial>()) || (a.is<Bounds>() && b.is<Bounds>());
  if (compares_parts && !a.same_as(b)) throw ev.fail("Tilec cannot compare two values of type {}", a.type_name());
  return a.same_as(b);
}

Value ordered(Evaluator& ev, Operator op, const Value& a, const Value& b) {
  if (a.text() && b.text()) return holds(op, *a.text() <=> *b.text());
  if (a.is<Sequence>() && b.is<Sequence>() && a.type_name() == b.type_name()) {
    const Values x = ev.items(a);
    const Values y = ev.items(b);
    for (size_t i = 0; i < x.size() && i < y.size(); ++i) {
      if (!ev.equal(x[i], y[i])) return ev.compare(op, x[i], y[i]);
    }
    return holds(op, x.size() <=> y.size());
  }
  auto* x = a.as<Table>();
  auto* y = b.as<Table>();
  if (x != nullptr && y != nullptr && x->is_set && y->is_set) {
    const bool is_part = op <= Operator::Le ? is_subset(ev, *x, *y) : is_subset(ev, *y, *x);
    return is_part && holds(op, x->entries.size() <=> y->entries.size());
  }
  const std::string message =
      fmt::format("'{}' does not work between {} and {}", spelling_of(op), a.type_name(), b.type_name());
  if (is_plain_data(a) && is_plain_data(b)) throw ev.raised("TypeError", message);
  throw ev.fail("{}", message);
}

/// Whether equal numbers, strings or tuples are one object is CPython's own business, apart from small integers.
bool are_identical(Evaluator& ev, const Value& a, const Value& b) {
  for (const Value& value : {a, b}) {
    if (value.is<Unknown>() && (!name_or_text(value) || name_or_text(a) == name_or_text(b)))
      throw ev.wrong_type(value, "a value");
  }
  const bool is_small = a.plain<Int>() != nullptr && *a.integer() >= -5 && *a.integer() <= 256;
  const bool is_number = (a.plain<Int>() != nullptr && !is_small) || a.plain<double>() != nullptr;
  if (a.same_as(b) && !is_number) return true;
  if (a.type_name() == "buffer" && b.is<TileValue>()) return are_equal(ev, a, b);
  const bool may_be_shared = is_number || a.is<Text>() || a.type_name() == "tuple" || a.type_name() == "frozenset";
  if (may_be_shared && a.type_name() == b.type_name() && ev.equal(a, b))
    throw ev.fail("whether these equal values are one object depends on the Python that runs them").help("use '=='");
  return false;
}

bool has_item(Evaluator& ev, const Value& container, const Value& item) {
  if (const auto method = ev.special_method(container, "__contains__")) return ev.truth(ev.call(*method, {item}));
  const auto* view = container.as<DictView>();
  if (view != nullptr && view->part == DictView::Part::Items)
    throw ev.wrong_type(container, "a container that Tilec can search");
  const Value source = view != nullptr && view->part == DictView::Part::Keys ? view->table : container;
  if (auto* table = source.as<Table>()) {
    if (table->is_set && item.is<Table>()) throw ev.wrong_type(item, "a key");
    return ev.find(*table, item) != nullptr;
  }
  if (const auto text = source.text()) return text->find(ev.to_text(item)) != std::string_view::npos;
  if (source.is<Class>()) throw ev.wrong_type(source, "a container that Tilec can search");
  bool found = false;
  ev.for_each_item(source, [&](const Value& other) { return !(found = ev.equal(other, item)); });
  return found;
}

Value membership(Evaluator& ev, const Value& item, const Value& container) {
  if (!run_time_expr(item) || container.is<Instance>()) return has_item(ev, container, item);
  Expr any = make_bool(false);
  for (const Value& other : ev.unordered_items(container))
    any = logical_or(any, ev.to_expr(device_operation(ev, Operator::Eq, item, other)));
  return ev.device(any);
}

}  // namespace

Value Evaluator::compare(Operator op, const Value& a, const Value& b) {
  const auto level = deeper();
  const bool is_in_host =
      op >= Operator::In ? b.is<Foreign>() && !run_time_expr(a) : a.is<Foreign>() || b.is<Foreign>();
  if (is_in_host) return host->ask("binary", {text(spelling_of(op)), a, b});
  if (op == Operator::Is || op == Operator::IsNot) return are_identical(*this, a, b) == (op == Operator::Is);
  if (op == Operator::In || op == Operator::NotIn) {
    const Value found = membership(*this, a, b);
    if (run_time_expr(found)) return op == Operator::In ? found : device(logical_not(to_expr(found)));
    return truth(found) == (op == Operator::In);
  }
  const bool is_equality = op == Operator::Eq || op == Operator::Ne;
  const auto is_known = [&](const Value& value) {
    return !value.is<Unknown>() || (is_equality && name_or_text(value));
  };
  if (!is_known(a) || !is_known(b)) return *unknown_operation(*this, a, b);
  if (const auto result = object_comparison(*this, op, a, b)) return *result;
  const auto is_scalar = [&](const Value& value) { return value.real() || value.is<Device>(); };
  if ((a.is<Device>() && is_short_row(b)) || (is_short_row(a) && b.is<Device>()))
    return device_operation(*this, op, a, b);
  if (is_scalar(a) && is_scalar(b)) {
    if (!a.is<Device>() && !b.is<Device>()) return holds(op, order_of_numbers(a, b));
    const Value result = device_operation(*this, op, a, b);
    return run_time_expr(result) ? result : Value(truth(result));
  }
  return is_equality ? Value(are_equal(*this, a, b) == (op == Operator::Eq)) : ordered(*this, op, a, b);
}

bool Evaluator::equal(const Value& left, const Value& right) {
  const auto is_nan = [](const Value& value) { return value.plain<double>() != nullptr && std::isnan(*value.real()); };
  if (is_nan(left) && is_nan(right)) throw fail("whether two NaNs match depends on whether they are one object");
  if (left.same_as(right) && !left.is<Unknown>()) return true;
  if (left.is<Device>() && right.is<Device>() && to_expr(left).same_as(to_expr(right))) return true;
  return truth(compare(Operator::Eq, left, right));
}

bool Evaluator::less(const Value& left, const Value& right) { return truth(compare(Operator::Lt, left, right)); }

}  // namespace tilec::script
