// Enum, IntEnum and StrEnum, also with int or str mixed in.

#include "src/script/python/classes.h"

namespace tilec::script {
namespace {

bool is_auto(const Value& value) { return value.is<Library>() && value.as<Library>()->path == "enum.auto()"; }

Value next_value(Evaluator& ev, const Class& type, const std::string& name, const Values& earlier) {
  if (has_base(type, "enum.StrEnum")) return ev.call_method(ev.text(name), "lower");
  if (earlier.empty()) return 1;
  // Versions of Python count on from the last value or from the highest.
  for (const Value& value : earlier) {
    if (!value.integer() || !earlier.back().integer() || *value.integer() > *earlier.back().integer())
      throw ev.fail("Tilec evaluates auto() only after integers that end with the highest");
  }
  return ev.binary(ast::Operator::Add, earlier.back(), 1);
}

Instance* find_enumerator(Evaluator& ev, const Class& type, const Value& value) {
  for (const Value& member : type.enumerators) {
    if (member.same_as(value) || ev.equal(ev.attribute(member, "value"), value)) return member.as<Instance>();
  }
  return nullptr;
}

}  // namespace

void finish_enum(Evaluator& ev, Class& type) {
  Values earlier;
  for (auto& [name, member] : type.members) {
    const bool is_reserved = name.starts_with('_') && name.ends_with('_') && !is_special_name(name);
    if (is_reserved || name == "__init__" || name == "name" || name == "value" ||
        name.starts_with("_" + type.name + "__"))
      throw ev.fail("Tilec cannot evaluate an enum that has '{}'", name);
    if (member.is<Function>() || is_special_name(name)) continue;
    const Value value = is_auto(member) ? next_value(ev, type, name, earlier) : member;
    const bool is_int = has_base(type, "int");
    const bool is_mixed = is_int || has_base(type, "str");
    const bool fits =
        is_mixed ? (is_int ? value.plain<Int>() != nullptr : value.is<Text>()) : is_plain_data(value) || value.text();
    if (!fits || (value.is<Sequence>() && std::ranges::any_of(ev.items(value), is_auto)))
      throw ev.wrong_type(value, fmt::format("a plain value of the enum's type for '{}'", name));
    earlier.push_back(value);
    if (Instance* same = find_enumerator(ev, type, value)) {
      member = same;
      continue;
    }
    auto* enumerator = ev.make<Instance>();
    enumerator->type = &type;
    enumerator->members = {{"name", ev.text(name)}, {"value", value}};
    if (is_mixed) enumerator->mixed_in = value;
    type.enumerators.push_back(member = enumerator);
  }
  if (type.find("__init__")) throw ev.fail("Tilec cannot evaluate an enum that has '__init__'");
}

Value enumerator_of(Evaluator& ev, Class& type, const Value& value) {
  if (Instance* found = find_enumerator(ev, type, value)) return found;
  throw ev.raised("ValueError", fmt::format("{} is not a {}", ev.repr(value), type.name));
}

Value enumerator_named(Evaluator& ev, Class& type, const Value& name) {
  const Value* member = find_named(type.members, ev.to_text(name));
  if (member != nullptr && member->is<Instance>() && member->as<Instance>()->type == &type) return *member;
  throw ev.raised("KeyError", fmt::format("{} has no member '{}'", type.name, ev.to_text(name)));
}

}  // namespace tilec::script
