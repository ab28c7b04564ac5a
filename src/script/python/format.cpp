// Values as text: str and repr.

#include <fmt/format.h>

#include "src/script/python/classes.h"
#include "src/script/python/origins.h"
#include "tilec/ir/printer.h"

namespace tilec::script {
namespace {

std::string show_real(double value) {
  if (value != value) return "nan";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string in_quotes(std::string_view text) {
  const char quote = text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos ? '"' : '\'';
  std::string out(1, quote);
  for (const char letter : text) {
    const size_t simple = std::string_view("\\\n\r\t").find(letter);
    if (simple != std::string_view::npos || letter == quote) {
      out += {'\\', letter == quote ? quote : "\\nrt"[simple]};
    } else {
      out += letter < ' ' || letter > '~' ? fmt::format("\\x{:02x}", letter) : std::string(1, letter);
    }
  }
  return out + quote;
}

std::string join_reprs(Evaluator& ev, const Values& items) {
  std::vector<std::string> parts;
  for (const Value& item : items) parts.push_back(ev.repr(item));
  return join(parts);
}

/// Of an object whose class has no `__repr__`.
std::string show_object(Evaluator& ev, const Value& value, const Class& type) {
  if (type.family == Class::Family::Enum)
    return fmt::format("<{}.{}: {}>", type.name, ev.str(ev.attribute(value, "name")),
                       ev.repr(ev.attribute(value, "value")));
  if (type.family == Class::Family::Exception)
    return fmt::format("{}({})", type.name, join_reprs(ev, ev.items(ev.attribute(value, "args"))));
  throw ev.fail("the text of a '{}' holds its address, which Tilec cannot know", type.name);
}

std::string show_table(Evaluator& ev, const Value& value, const Table& table) {
  if (table.is_set && table.entries.empty()) return table.type_name() + "()";
  if (table.is_set)
    return fmt::format(fmt::runtime(table.is_frozen ? "frozenset({{{}}})" : "{{{}}}"), join_reprs(ev, ev.items(value)));
  std::vector<std::string> parts;
  for (const auto& [key, item] : std::vector(table.entries)) {
    parts.push_back(ev.repr(key) + ": ");
    parts.back() += ev.repr(item);
  }
  return fmt::format("{{{}}}", join(parts));
}

}  // namespace

std::string Evaluator::str(const Value& value) {
  if (value.is<Foreign>()) return to_text(call(*builtin_name(*this, "str"), {value}));
  if (const auto method = special_method(value, "__str__")) return to_text(call(*method));
  const Class* type = value.is<Instance>() ? value.as<Instance>()->type : nullptr;
  if (type == nullptr) return value.text() ? std::string(*value.text()) : repr(value);
  const auto level = deeper();
  if (has_base(*type, "enum.IntEnum") && type->find("__repr__"))
    throw fail("Tilec cannot show an IntEnum that has __repr__");
  if (has_base(*type, "enum.IntEnum") || has_base(*type, "enum.StrEnum")) return str(attribute(value, "value"));
  if (type->family == Class::Family::Enum) return type->name + '.' + str(attribute(value, "name"));
  if (type->family != Class::Family::Exception) return repr(value);
  const Value args = attribute(value, "args");
  const Values given = items(args);
  if (given.size() > 1 && type->inherits(exception_class(*this, "OSError")))
    throw fail("Tilec cannot show this OSError");
  if (given.size() != 1) return given.empty() ? "" : repr(args);
  return type->inherits(exception_class(*this, "KeyError")) ? repr(given[0]) : str(given[0]);
}

std::string Evaluator::repr(const Value& value) {
  const auto level = deeper();
  if (value.is<Foreign>()) return to_text(call(*builtin_name(*this, "repr"), {value}));
  if (const auto method = special_method(value, "__repr__")) return to_text(call(*method));
  if (const auto* instance = value.as<Instance>()) return show_object(*this, value, *instance->type);
  if (value.is_none()) return "None";
  if (const auto* flag = value.plain<bool>()) return *flag ? "True" : "False";
  if (const auto whole = value.integer()) return fmt::format("{}", *whole);
  if (const auto number = value.real()) return show_real(*number);
  if (const auto string = value.text()) {
    charge(std::ssize(*string) / 32);
    return in_quotes(to_ascii(value));
  }
  if (const auto* scalar = value.as<Device>()) return to_script(scalar->expr);
  if (const auto* part = value.as<TileValue>()) return to_script(part->tile->region);
  if (const auto* table = value.as<Table>()) return show_table(*this, value, *table);
  const Sequence& sequence = require<Sequence>(value, "a value whose text Tilec knows");
  if (sequence.type != nullptr) return to_text(call_method(value, "__repr__"));
  const std::string parts = join_reprs(*this, items(value));
  return sequence.is_list ? fmt::format("[{}]", parts)
                          : fmt::format("({}{})", parts, sequence.items.size() == 1 ? "," : "");
}

std::string shown(Evaluator& ev, const Value& value, bool is_quoted) {
  if (value.text() && !is_quoted) return std::string(*value.text());
  if (value.text()) return fmt::format("'{}'", *value.text());
  try {
    if (is_plain_throughout(ev, value) || value.is<Device>()) return ev.repr(value);
  } catch (const Diagnostic&) {
    return "(a value that Tilec cannot evaluate)";
  }
  return fmt::format("(a value of type {})", value.type_name());
}

void run_text_methods(Evaluator& ev, const Value& value) {
  if (!is_plain_throughout(ev, value)) ev.str(value);
}

}  // namespace tilec::script
