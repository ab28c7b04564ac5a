#include "src/script/python/value.h"

namespace tilec::script {

std::optional<Int> Value::integer() const {
  if (const auto* flag = plain<bool>()) return *flag ? 1 : 0;
  return plain<Int>() != nullptr ? std::optional(*plain<Int>()) : std::nullopt;
}

std::optional<double> Value::real() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return plain<double>() != nullptr ? std::optional(*plain<double>()) : std::nullopt;
}

std::optional<std::string_view> Value::text() const {
  if (const auto* dtype = plain<DType>()) return name_of(*dtype);
  if (const auto* string = as<Text>()) return string->text;
  return std::nullopt;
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

void set_named(NamedValues& values, const std::string& name, Value value) {
  const auto found = std::ranges::find(values, name, &NamedValues::value_type::first);
  if (found == values.end()) {
    values.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

const Value* Class::find(std::string_view member) const {
  if (const Value* own = find_named(members, member)) return own;
  for (const Class* ancestor : ancestors) {
    if (const Value* inherited = find_named(ancestor->members, member)) return inherited;
  }
  return nullptr;
}

bool Class::inherits(std::string_view base) const { return name == base || std::ranges::count(lineage, base) > 0; }

}  // namespace tilec::script
