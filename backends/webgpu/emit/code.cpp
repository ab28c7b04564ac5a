#include "backends/webgpu/emit/code.h"

#include <fmt/core.h>

#include "backends/webgpu/emit/numbers.h"
#include "src/pass/origin_marks.h"

namespace tilec::webgpu {
namespace {

constexpr std::string_view kLibraryFiles[] = {
#include "library/basics.inc"
    ,
#include "library/int64.inc"
    ,
#include "library/math.inc"
};

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

std::string_view name_at(std::string_view text, size_t start) {
  return text.substr(start, text.find_first_not_of(kNameLetters, start) - start);
}

/// Each paragraph of a library file defines the first `tl_` name in it.
const std::map<std::string_view, std::string_view>& library() {
  static const auto definitions = [] {
    std::map<std::string_view, std::string_view> found;
    for (std::string_view rest : kLibraryFiles) {
      while (!rest.empty()) {
        const std::string_view paragraph = rest.substr(0, std::min(rest.find("\n\n"), rest.size() - 1) + 1);
        if (const size_t name = paragraph.find("tl_"); name != rest.npos) found[name_at(paragraph, name)] = paragraph;
        rest.remove_prefix(std::min(paragraph.size() + 1, rest.size()));
      }
    }
    return found;
  }();
  return definitions;
}

void add_definitions(std::string_view user, std::set<std::string_view>& defined, std::string& definitions) {
  for (size_t at = user.find("tl_"); at != user.npos; at = user.find("tl_", at + 1)) {
    const auto found = library().find(name_at(user, at));
    if (found == library().end() || !defined.insert(found->first).second) continue;
    add_definitions(found->second, defined, definitions);
    definitions += fmt::format("\n{}", found->second);
  }
}

}  // namespace

std::string operand(const std::string& expression) {
  bool is_compound = expression.find_first_of("-!~") == 0;
  int depth = 0;
  for (const char letter : expression) {
    depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
    is_compound = is_compound || (letter == ' ' && depth == 0);
  }
  return is_compound ? "(" + expression + ")" : expression;
}

void Code::line(const std::string& text) {
  recent_.clear();
  write(text);
}

void Code::write(const std::string& text) {
  text_ += origin_marks(origin);
  text_ += text.empty() ? "\n" : fmt::format("{:{}}{}\n", "", depth_ * 2, text);
}

void Code::block(const std::string& head, FunctionRef<void()> body) {
  line(head + " {");
  names_.open_scope();
  ++depth_;
  body();
  --depth_;
  names_.close_scope();
  line("}");
}

std::string Code::function(const std::string& name, const std::string& signature, FunctionRef<void()> body) {
  if (!function_names_.insert(name).second) return name;
  auto outer = std::tuple(std::exchange(text_, "\n"), std::exchange(depth_, 0), std::exchange(origin, {}));
  block("fn " + name + signature, body);
  functions_ += text_;
  std::tie(text_, depth_, origin) = std::move(outer);
  return name;
}

std::string Code::function(const std::string& name, const Vars& parameters, const std::string& result,
                           FunctionRef<void()> body) {
  if (function_names_.contains(name)) return name;
  auto outer = std::tuple(std::exchange(names_, {}), std::exchange(recent_, {}));
  std::string signature = "(";
  for (const Var& parameter : parameters) {
    signature += fmt::format("{}{}: {}", signature.size() > 1 ? ", " : "", declare(parameter, parameter.name()),
                             type_of(parameter.dtype()));
  }
  function(name, signature + ") -> " + result, body);
  std::tie(names_, recent_) = std::move(outer);
  return name;
}

std::string Code::named(const std::string& value) {
  if (value.find_first_of("([ ") == value.npos) return value;
  std::string& name = recent_[value];
  if (name.empty()) write(fmt::format("let {} = {};", name = fmt::format("t{}", ++temporaries_), value));
  return name;
}

std::string Code::finish() const {
  std::string module;
  for (const std::string& text : directives_) module += text + '\n';
  std::set<std::string_view> defined;
  module += '\n' + globals_;
  add_definitions(functions_, defined, module);
  add_definitions(text_, defined, module);
  return module + functions_ + text_;
}

}  // namespace tilec::webgpu
