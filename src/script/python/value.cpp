#include "src/script/python/value.h"

#include <algorithm>
#include <utility>

namespace tilec::script {

void Heap::share_with(std::shared_ptr<Heap> other) {
  while (other->owner_) other = other->owner_;
  Heap& own = root();
  if (&own == other.get()) return;
  std::ranges::move(std::exchange(own.things_, {}), std::back_inserter(other->things_));
  own.owner_ = std::move(other);
}

std::optional<Int> Value::integer() const {
  if (const auto* whole = plain<Int>()) return *whole;
  if (const auto* flag = plain<bool>()) return *flag ? 1 : 0;
  const auto* member = as<Instance>();
  return member != nullptr ? member->mixed_in.integer() : std::nullopt;
}

std::optional<double> Value::real() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return plain<double>() != nullptr ? std::optional(*plain<double>()) : std::nullopt;
}

std::optional<std::string_view> Value::text() const {
  if (const auto* dtype = plain<DType>()) return name_of(*dtype);
  if (const auto* string = as<Text>()) return string->text;
  const auto* member = as<Instance>();
  return member != nullptr ? member->mixed_in.text() : std::nullopt;
}

std::string Value::type_name() const {
  constexpr const char* kNames[] = {"NoneType", "bool", "int", "float", "dtype"};
  return is<Thing>() ? as<Thing>()->type_name() : kNames[content_.index()];
}

const Value* find_named(const NamedValues& values, std::string_view name) {
  for (const auto& [key, value] : values) {
    if (key == name) return &value;
  }
  return nullptr;
}

void set_named(NamedValues& values, std::string_view name, Value value) {
  const auto found = std::ranges::find(values, name, &NamedValues::value_type::first);
  if (found == values.end()) {
    values.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

std::optional<Value> Class::find(std::string_view member, size_t first) const {
  for (const Class* ancestor : std::span(order).subspan(first)) {
    if (ancestor->poison != nullptr) return ancestor->poison;
    if (const Value* found = find_named(ancestor->members, member)) return *found;
  }
  return std::nullopt;
}

bool Class::inherits(const Class* base) const { return std::ranges::count(order, base) > 0; }

}  // namespace tilec::script
