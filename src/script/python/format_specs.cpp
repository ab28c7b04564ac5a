// Formatting with a specification: f-strings, `format`, `str.format` and `%`.

#include <cmath>

#include <fmt/format.h>

#include "src/script/python/classes.h"

namespace tilec::script {
namespace {

constexpr size_t kMostDigits = 4;

/// `[[fill]align][sign][#][0][width][,][.precision][type]`
struct Spec {
  char fill = ' ';
  char align = '\0';
  char sign = '\0';
  bool has_prefix = false;
  int width = 0;
  char grouping = '\0';
  int precision = -1;
  char type = '\0';
};

/// Reads a specification piece by piece.
class Reader {
 public:
  Reader(Evaluator& ev, std::string_view text) : ev_(ev), rest_(text) {}

  /// The next letter if it is one of `letters`, and otherwise 0.
  char take(std::string_view letters) {
    if (rest_.empty() || letters.find(rest_[0]) == std::string_view::npos) return '\0';
    return std::exchange(rest_, rest_.substr(1))[0];
  }
  int number() {
    int value = 0;
    for (size_t count = 0; const char digit = take("0123456789"); value = value * 10 + digit - '0') {
      if (++count > kMostDigits) throw ev_.fail("this format is too wide");
    }
    return value;
  }
  std::string_view& rest() { return rest_; }

 private:
  Evaluator& ev_;
  std::string_view rest_;
};

Diagnostic unsupported(Evaluator& ev, const Value& value) {
  if (value.is<Unknown>()) return ev.wrong_type(value, "a value");
  return ev.fail("Tilec cannot format a value of type {} in this way", value.type_name());
}

Spec parse_spec(Evaluator& ev, std::string_view text, const Value& value) {
  Spec spec;
  const bool has_fill = text.size() > 1 && std::string_view("<>^").find(text[1]) != std::string_view::npos;
  if (has_fill) spec.fill = text[0];
  Reader reader(ev, text.substr(has_fill ? 1 : 0));
  spec.align = reader.take("<>^");
  spec.sign = reader.take("+- ");
  spec.has_prefix = reader.take("#") != '\0';
  if (reader.take("0") != '\0') {
    if (spec.align != '\0' || !value.real()) throw unsupported(ev, value);
    std::tie(spec.fill, spec.align) = std::pair('0', '=');
  }
  spec.width = reader.number();
  spec.grouping = reader.take(",");
  if (reader.take(".") != '\0')
    spec.precision = std::isdigit(reader.rest().empty() ? 0 : reader.rest()[0]) != 0 ? reader.number() : -2;
  spec.type = reader.take("bdefgosxX%");
  if (!reader.rest().empty() || spec.precision == -2 || (spec.grouping != '\0' && spec.align == '='))
    throw unsupported(ev, value);
  return spec;
}

std::string padded(const Spec& spec, char usual_align, const std::string& lead, const std::string& body) {
  const auto letters = std::ranges::count_if(lead + body, [](char byte) { return (byte & 0xC0) != 0x80; });
  const size_t room = std::max<int64_t>(spec.width - letters, 0);
  const char align = spec.align != '\0' ? spec.align : usual_align;
  if (align == '=') return lead + std::string(room, spec.fill) + body;
  const size_t before = align == '<' ? 0 : align == '^' ? room / 2 : room;
  return std::string(before, spec.fill) + lead + body + std::string(room - before, spec.fill);
}

/// The digits of a number without its sign, or nothing if the specification does not suit it.
std::optional<std::string> digits_of(Evaluator& ev, const Spec& spec, const Value& value) {
  const auto is_among = [&](std::string_view types) {
    return spec.type != '\0' && types.find(spec.type) != std::string_view::npos;
  };
  if (value.integer() && (spec.type == '\0' || is_among("bdoxX"))) {
    if (spec.precision >= 0 || (spec.grouping != '\0' && is_among("boxX"))) return std::nullopt;
    const Int size = *ev.call(*builtin_name(ev, "abs"), {*value.integer()}).integer();
    return fmt::format(fmt::runtime(fmt::format("{{:{}}}", spec.type == '\0' ? 'd' : spec.type)), size);
  }
  const double size = std::abs(*value.real());
  if (spec.has_prefix || (!is_among("efg%") && (spec.type != '\0' || spec.precision >= 0))) return std::nullopt;
  if (spec.type == '\0') return ev.repr(size);
  const int precision = spec.precision < 0 ? 6 : std::max(spec.precision, spec.type == 'g' ? 1 : 0);
  if (spec.type == '%') return fmt::format("{:.{}f}%", size * 100, precision);
  return fmt::format(fmt::runtime(fmt::format("{{:.{}{}}}", precision, spec.type)), size);
}

std::string format_number(Evaluator& ev, const Spec& spec, const Value& value) {
  auto digits = digits_of(ev, spec, value);
  if (!digits) throw unsupported(ev, value);
  const auto whole_digits = static_cast<int64_t>(std::min(digits->find_first_not_of("0123456789"), digits->size()));
  for (int64_t at = whole_digits - 3; spec.grouping != '\0' && at > 0; at -= 3) digits->insert(at, 1, ',');
  const bool is_negative = std::signbit(*value.real()) && !std::isnan(*value.real());
  std::string lead = is_negative ? "-" : spec.sign == '+' ? "+" : spec.sign == ' ' ? " " : "";
  if (spec.has_prefix && spec.type != 'd' && spec.type != '\0') lead += {'0', spec.type};
  return padded(spec, '>', lead, *digits);
}

std::string format_text(Evaluator& ev, const Spec& spec, const Value& text) {
  const std::string letters = spec.precision >= 0 ? ev.to_ascii(text).substr(0, spec.precision) : ev.to_text(text);
  return padded(spec, '<', "", letters);
}

/// One `%` and what follows it, up to its type.
Spec parse_percent(Reader& reader) {
  Spec spec{.align = '>'};
  for (char flag = '\0'; (flag = reader.take("-+ 0")) != '\0';) {
    if (flag == '-') std::tie(spec.fill, spec.align) = std::pair(' ', '<');
    if (flag == '0' && spec.align != '<') std::tie(spec.fill, spec.align) = std::pair('0', '=');
    if (flag == '+' || (flag == ' ' && spec.sign != '+')) spec.sign = flag;
  }
  spec.width = reader.number();
  if (reader.take(".") != '\0') spec.precision = reader.number();
  spec.type = reader.take("defgirsxX");
  return spec;
}

std::string percent_field(Evaluator& ev, Spec spec, const Value& value) {
  if (spec.type == 's' || spec.type == 'r') {
    if (spec.align == '=') std::tie(spec.fill, spec.align) = std::pair(' ', '>');
    return format_text(ev, spec, ev.text(spec.type == 's' ? ev.str(value) : ev.repr(value)));
  }
  const Value number = as_number(value);
  if (spec.type == '\0' || !number.real()) throw unsupported(ev, value);
  if (spec.type == 'i') spec.type = 'd';
  return format_number(ev, spec, spec.type == 'd' ? ev.call(*builtin_name(ev, "int"), {number}) : number);
}

}  // namespace

std::string Evaluator::format(const Value& value, std::string_view text) {
  if (value.is<Foreign>()) return to_text(call(*builtin_name(*this, "format"), {value, this->text(text)}));
  if (const auto method = special_method(value, "__format__")) return to_text(call(*method, {this->text(text)}));
  const Class* type = value.is<Instance>() ? value.as<Instance>()->type : nullptr;
  const bool shows_value = type != nullptr && (has_base(*type, "enum.IntEnum") || has_base(*type, "enum.StrEnum"));
  if (shows_value && type->find("__str__")) throw unsupported(*this, value);
  if (text.empty()) return str(value);
  const Value shown = as_number(value);
  if ((type != nullptr && !shows_value) || (!shown.real() && !shown.text())) throw unsupported(*this, value);
  const Spec spec = parse_spec(*this, text, shown);
  charge((spec.width + std::max(spec.precision, 0)) / 32);
  if (shown.real()) return format_number(*this, spec, shown);
  if ((spec.type != '\0' && spec.type != 's') || spec.sign != '\0' || spec.has_prefix || spec.grouping != '\0')
    throw unsupported(*this, value);
  return format_text(*this, spec, shown);
}

std::string percent_format(Evaluator& ev, std::string_view pattern, const Value& given) {
  if (given.is<Table>() || given.type_name() == "list" ||
      (given.is<Instance>() && ev.special_method(given, "__getitem__"))) {
    if (std::ranges::count(pattern, '%') != 1) throw unsupported(ev, given);
  }
  const Values args = given.type_name() == "tuple" ? ev.items(given) : Values{given};
  std::string out;
  size_t next = 0;
  for (size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    out += pattern.substr(0, at);
    Reader reader(ev, pattern.substr(at + 1));
    if (reader.take("%") != '\0') {
      out += '%';
    } else {
      if (next == args.size()) throw ev.fail("this format has more fields than arguments");
      out += *ev.text(percent_field(ev, parse_percent(reader), args[next++])).text();
    }
    pattern = reader.rest();
  }
  if (next != args.size()) throw ev.fail("this format has fewer fields than arguments");
  return out.append(pattern);
}

Value format_fields(Evaluator& ev, Args args) {
  const std::string pattern = args.text("self");
  const auto refusal = [&] { return ev.fail("Tilec evaluates format fields of the form {{name!r:spec}} only"); };
  std::string out;
  size_t automatic = 0;
  bool is_numbered = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if ((pattern[at] != '{' && pattern[at] != '}') || pattern[at + 1] == pattern[at]) {
      out += pattern[pattern[at] == '{' || pattern[at] == '}' ? at++ : at];
      continue;
    }
    const size_t end = pattern.find_first_of("{}", at + 1);
    if (pattern[at] == '}' || end == std::string::npos || pattern[end] == '{') throw refusal();
    const std::string_view field = std::string_view(pattern).substr(at + 1, end - at - 1);
    const std::string_view name = field.substr(0, field.find_first_of("!:"));
    Reader reader(ev, field);
    const bool is_position = name.find_first_not_of("0123456789") == std::string_view::npos;
    const size_t position = name.empty() ? automatic++ : is_position ? reader.number() : SIZE_MAX;
    is_numbered = is_numbered || (is_position && !name.empty());
    const Value* found = position < args.rest.size() ? &args.rest[position]
                         : is_position               ? nullptr
                                                     : find_named(args.extra, name);
    reader.rest() = field.substr(name.size());
    const char conversion = reader.take("!") != '\0' ? reader.take("rs") : 'n';
    if (found == nullptr || (is_numbered && automatic > 0) || conversion == '\0' ||
        (!reader.rest().empty() && reader.take(":") == '\0'))
      throw refusal();
    const Value value = conversion == 'n' ? *found : ev.text(conversion == 's' ? ev.str(*found) : ev.repr(*found));
    out += *ev.text(ev.format(value, reader.rest())).text();
    at = end;
  }
  return ev.text(out);
}

}  // namespace tilec::script
