// Values as text: str, repr and format.

#include <fmt/format.h>

#include "src/script/python/evaluator.h"
#include "tilec/ir/printer.h"

namespace tilec::script {
namespace {

std::string show_real(double value) {
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string show_instance(Evaluator& ev, const Value& value) {
  const Instance& instance = *value.as<Instance>();
  if (instance.type->find("__repr__") != nullptr) return ev.to_text(ev.call_method(value, "__repr__"));
  if (instance.type->inherits("Enum")) return instance.type->name + '.' + ev.str(ev.attribute(value, "name"));
  std::vector<std::string> parts;
  for (const auto& [name, member] : NamedValues(instance.members)) parts.push_back(name + '=' + ev.repr(member));
  return fmt::format("{}({})", instance.type->name, join(parts));
}

}  // namespace

std::string Evaluator::str(const Value& value) {
  if (value.text()) return std::string(*value.text());
  if (const auto* instance = value.as<Instance>()) {
    if (instance->type->find("__str__") != nullptr) return to_text(call_method(value, "__str__"));
    if (const Value* args = find_named(instance->members, "args");
        args != nullptr && instance->type->inherits("Exception")) {
      const auto level = deeper();
      const Values given = items(*args);
      return given.empty() ? "" : str(given.size() == 1 ? given[0] : *args);
    }
  }
  return repr(value);
}

std::string Evaluator::repr(const Value& value) {
  const auto level = deeper();
  if (value.is_none()) return "None";
  if (const auto* flag = value.plain<bool>()) return *flag ? "True" : "False";
  if (const auto whole = value.integer()) return fmt::format("{}", *whole);
  if (const auto number = value.real()) return show_real(*number);
  if (const auto string = value.text()) {
    charge(std::ssize(*string) / 32);
    return fmt::format("'{}'", *string);
  }
  if (const auto* scalar = value.as<Device>()) return to_script(scalar->expr);
  if (const auto* part = value.as<TileValue>()) return to_script(part->tile->region);
  if (const auto* type = value.as<Class>()) return fmt::format("<class '{}'>", type->name);
  if (value.is<Instance>()) return show_instance(*this, value);
  if (value.is<Unknown>()) throw wrong_type(value, "a value");
  std::vector<std::string> parts;
  if (const auto* sequence = value.as<Sequence>()) {
    for (const Value& item : items(value)) parts.push_back(repr(item));
    if (sequence->is_list) return fmt::format("[{}]", join(parts));
    return fmt::format("({}{})", join(parts), parts.size() == 1 ? "," : "");
  }
  if (const auto* table = value.as<Table>()) {
    for (const Value& key : items(value))
      parts.push_back(table->is_set ? repr(key) : repr(key) + ": " + repr(subscript(value, key)));
    return fmt::format("{{{}}}", join(parts));
  }
  return fmt::format("<{}>", value.type_name());
}

std::string Evaluator::format(const Value& value, std::string_view spec) {
  if (spec.empty()) return str(value);
  constexpr size_t kMostDigits = 4;
  for (size_t at = 0; at < spec.size(); ++at) {
    if (std::min(spec.find_first_not_of("0123456789", at), spec.size()) - at > kMostDigits)
      throw fail("the format '{}' is too wide", spec);
  }
  std::string pattern = fmt::format("{{:{}}}", spec);
  std::erase(pattern, ',');
  try {
    const bool wants_real = std::string_view("efgEFG").find(spec.back()) != std::string_view::npos;
    if (value.integer() && !wants_real) return fmt::format(fmt::runtime(pattern), *value.integer());
    if (value.real()) return fmt::format(fmt::runtime(pattern), *value.real());
    return fmt::format(fmt::runtime(pattern), str(value));
  } catch (const fmt::format_error&) {
    throw fail("cannot format a value of type {} as '{}'", value.type_name(), spec);
  }
}

}  // namespace tilec::script
