#include "src/support/shell_words.h"

namespace tilec {
namespace {

constexpr std::string_view kPlainCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";

bool is_among(char c, std::string_view characters) { return characters.find(c) != std::string_view::npos; }

}  // namespace

std::optional<std::vector<std::string>> split_as_shell(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool escapes = c == '\\' && quote != '\'';
    if (escapes && ++at == text.size()) return std::nullopt;
    if (escapes && text[at] == '\n') continue;
    if (quote == 0 && is_among(c, " \t\r\n")) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (escapes) {
      if (quote == '"' && !is_among(text[at], "\"\\$`")) words.back() += c;
      words.back() += text[at];
    } else if (quote == 0 ? is_among(c, "'\"") : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

std::string quoted_for_shell(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string join_for_shell(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && word.find_first_not_of(kPlainCharacters) == std::string::npos;
    line += (line.empty() ? "" : " ") + (is_plain ? word : quoted_for_shell(word));
  }
  return line;
}

}  // namespace tilec
