#include "src/script/syntax/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "src/support/errors.h"

namespace tilec::script {
namespace {

// The commonest first, and each before those that it starts with.
constexpr std::string_view kOperators[] = {
    ",",   "(",  ")",  "[", "]",   "==", "=",  "...", ".",   ":=", ":",  "+=", "+",   "-=", "->", "-",
    "**=", "**", "*=", "*", "//=", "//", "/=", "/",   ">>=", ">>", ">=", ">",  "<<=", "<<", "<=", "<",
    "%=",  "%",  "&=", "&", "|=",  "|",  "^=", "^",   "@=",  "@",  "!=", "!",  "~",   "{",  "}",  ";"};
constexpr std::string_view kKeywords[] = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                          "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                          "else",   "except", "finally", "for",      "from",     "global", "if",
                                          "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                          "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kTabStop = 8;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}
bool continues_name(char c) { return starts_name(c) || is_digit(c); }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

void append_utf8(std::string& out, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLead[trailing] | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

struct Quoting {
  std::string_view quote;
  bool raw = false;
  bool formatted = false;
  ast::Place opened;
};

class Lexer final : public TokenSource {
 public:
  explicit Lexer(ast::Tree& tree) : tree_(tree), text_(tree.file->text()) {
    if (const size_t zero = text_.find('\0'); zero != std::string_view::npos) {
      while (at_ < zero) advance();
      throw fail("the file holds a zero byte; source must be UTF-8 text");
    }
    if (text_.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
  }

  void read(std::vector<Token>& out) override {
    tokens_ = &out;
    if (!is_in_line_ && !start_line()) {
      for (; indents_.size() > 1; indents_.pop_back()) add_empty(TokenKind::Dedent);
      return add_empty(TokenKind::End);
    }
    skip_space();
    is_in_line_ = !done() && !at_line_end();
    is_in_line_ ? read_token() : finish_line();
  }

 private:
  struct Indent {
    int columns = 0;
    int characters = 0;  ///< orders lines as `columns` does unless tabs and blanks are mixed up
  };

  bool done() const { return at_ >= text_.size(); }
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool at_line_end() const { return peek() == '\n' || peek() == '\r'; }
  bool at(std::string_view text) const { return text_.substr(at_).starts_with(text); }
  ast::Place here() const { return {line_, static_cast<int>(at_ - line_start_) + 1, 1}; }
  Span span(ast::Place place) const { return tree_.span(place); }
  Diagnostic fail(std::string message) const { return {span(here()), std::move(message)}; }

  /// Steps over one character, or over a whole line ending.
  void advance() {
    const bool ends_line = at_line_end();
    at_ += at("\r\n") ? 2 : 1;
    if (!ends_line) return;
    ++line_;
    line_start_ = at_;
  }

  void begin_token() { start_ = {TokenKind::End, here(), at_, {}}; }
  std::string_view token_text() const { return text_.substr(start_.offset, at_ - start_.offset); }
  /// `text` as a part of the file if the token is spelt so, and as a copy otherwise.
  std::string_view lasting(std::string_view text) { return text == token_text() ? token_text() : tree_.keep(text); }
  void add(TokenKind kind, std::string_view text) {
    start_.place.length = static_cast<int>(at_ - start_.offset);
    tokens_->push_back({kind, start_.place, start_.offset, text});
  }
  void add_empty(TokenKind kind) {
    begin_token();
    add(kind, {});
  }
  void add_single_operator() {
    begin_token();
    add(TokenKind::Operator, text_.substr(at_++, 1));
  }

  void skip_comment() {
    if (peek() != '#') return;
    while (!done() && !at_line_end()) ++at_;
  }

  /// Skips blank lines and emits the indentation tokens of the next one. False at the end of the file.
  bool start_line() {
    while (true) {
      Indent indent;
      for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; ++at_) {
        const int next = peek() == '\t' ? (indent.columns / kTabStop + 1) * kTabStop : indent.columns + 1;
        indent = peek() == '\f' ? Indent{} : Indent{next, indent.characters + 1};
      }
      skip_comment();
      if (done()) return false;
      if (!at_line_end()) {
        change_indent(indent);
        return true;
      }
      advance();
    }
  }

  void change_indent(Indent indent) {
    if (indent.columns > indents_.back().columns) {
      if (indent.characters <= indents_.back().characters) throw fail("indentation mixes tabs and blanks");
      if (indents_.size() > kMostNesting) throw fail(fmt::format("blocks nest deeper than {}", kMostNesting));
      indents_.push_back(indent);
      add_empty(TokenKind::Indent);
      return;
    }
    for (; indent.columns < indents_.back().columns; indents_.pop_back()) add_empty(TokenKind::Dedent);
    if (indent.columns != indents_.back().columns) throw fail("this indentation matches no enclosing block");
    if (indent.characters != indents_.back().characters) throw fail("indentation mixes tabs and blanks");
  }

  void finish_line() {
    if (!brackets_.empty()) throw error(span(brackets_.back().place), "'{}' is never closed", brackets_.back().text);
    add_empty(TokenKind::Newline);
    if (!done()) advance();
  }

  void skip_space() {
    while (!done()) {
      skip_comment();
      if (peek() == '\\') {
        ++at_;
        if (!at_line_end()) throw fail("a backslash that continues a line must be the last character on it");
      } else if (peek() != ' ' && peek() != '\t' && peek() != '\f' && !(at_line_end() && !brackets_.empty())) {
        return;
      }
      advance();
    }
  }

  void read_token() {
    begin_token();
    if (starts_name(peek())) return read_name();
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return read_number();
    if (peek() == '"' || peek() == '\'') return read_string({});
    read_operator();
  }

  void read_name() {
    for (; continues_name(peek()); ++at_) {
      if (peek() == '\xC2' && peek(1) == '\xA0') throw fail("a no-break space (U+00A0) stands where a blank should");
    }
    const std::string_view name = token_text();
    if (name.size() <= 2 && (peek() == '"' || peek() == '\'')) {
      std::string prefix(name);
      std::ranges::transform(prefix, prefix.begin(), lower);
      for (const std::string_view known : {"r", "u", "b", "f", "br", "rb", "fr", "rf"}) {
        if (prefix == known) return read_string(prefix);
      }
    }
    const auto is_name = [&](std::string_view keyword) { return keyword[0] == name[0] && keyword == name; };
    const bool may_be_keyword = name.size() > 1 && name.back() >= 'a' && name[1] >= 'a';
    add(may_be_keyword && std::ranges::any_of(kKeywords, is_name) ? TokenKind::Keyword : TokenKind::Name, name);
  }

  void read_digits(std::string& out, int radix) {
    const size_t before = out.size();
    const auto valid = [&](char c) {
      return is_digit(c) ? c - '0' < radix : radix == 16 && lower(c) >= 'a' && lower(c) <= 'f';
    };
    for (; valid(peek()) || (peek() == '_' && valid(peek(1))); ++at_) {
      if (peek() != '_') out += lower(peek());
    }
    if (out.size() == before && radix != 10) throw fail("this number has no digits");
  }

  void read_number() {
    std::string digits;
    const char base = peek() == '0' ? lower(peek(1)) : '\0';
    if (base == 'x' || base == 'o' || base == 'b') {
      digits = {'0', base};
      at_ += 2;
      read_digits(digits, base == 'x' ? 16 : base == 'o' ? 8 : 2);
      return add(TokenKind::Int, lasting(digits));
    }
    TokenKind kind = TokenKind::Int;
    read_digits(digits, 10);
    if (peek() == '.') {
      kind = TokenKind::Float;
      digits += text_[at_++];
      read_digits(digits, 10);
    }
    const bool signed_exponent = (peek(1) == '+' || peek(1) == '-') && is_digit(peek(2));
    if (lower(peek()) == 'e' && (is_digit(peek(1)) || signed_exponent)) {
      kind = TokenKind::Float;
      digits += text_[at_++];
      if (signed_exponent) digits += text_[at_++];
      read_digits(digits, 10);
    }
    if (lower(peek()) == 'j') {
      kind = TokenKind::Imaginary;
      ++at_;
    }
    if (kind == TokenKind::Int && digits[0] == '0' && digits.find_first_not_of('0') != std::string::npos) {
      throw error(span(start_.place), "a decimal integer may not start with 0; octal is written 0o");
    }
    add(kind, lasting(digits));
  }

  void read_operator() {
    const auto* found =
        std::ranges::find_if(kOperators, [&](std::string_view op) { return op[0] == peek() && at(op); });
    if (found == std::end(kOperators)) {
      throw fail(peek() > ' ' && peek() <= '~' ? fmt::format("unexpected character '{}'", peek())
                                               : fmt::format("unexpected byte 0x{:02x}", peek()));
    }
    at_ += found->size();
    add(TokenKind::Operator, *found);
    if (*found == "(" || *found == "[" || *found == "{") open_bracket();
    if (*found == ")" || *found == "]" || *found == "}") close_bracket();
  }

  void open_bracket() {
    if (brackets_.size() >= kMostNesting) throw fail(fmt::format("brackets nest deeper than {}", kMostNesting));
    brackets_.push_back(tokens_->back());
  }

  void close_bracket() {
    const Token& closer = tokens_->back();
    if (brackets_.empty()) throw error(span(closer.place), "'{}' closes nothing", closer.text);
    const Token& opener = brackets_.back();
    if (std::string_view("([{").find(opener.text) != std::string_view(")]}").find(closer.text)) {
      throw error(span(closer.place), "'{}' does not match '{}'", closer.text, opener.text)
          .note(span(opener.place), "opened here");
    }
    brackets_.pop_back();
  }

  void read_string(std::string_view prefix) {
    const size_t quotes = peek(1) == peek() && peek(2) == peek() ? 3 : 1;
    const Quoting quoting{text_.substr(at_, quotes), prefix.find('r') != std::string_view::npos,
                          prefix.find('f') != std::string_view::npos, start_.place};
    at_ += quotes;
    if (!quoting.formatted) {
      const std::string text = read_text(quoting, false);
      at_ += quotes;
      return add_text(text, prefix.find('b') != std::string_view::npos);
    }
    add(TokenKind::FormatStart, {});
    read_format_parts(quoting, false);
    if (!at(quoting.quote)) throw fail("a single '}' in an f-string must be doubled");
    begin_token();
    at_ += quotes;
    add(TokenKind::FormatEnd, {});
  }

  void add_text(std::string_view text, bool is_bytes) {
    const bool is_exact = !std::exchange(has_character_name_, false) && !is_bytes;
    add(is_exact ? TokenKind::String : TokenKind::OtherString, tree_.keep(text));
  }

  /// Reads up to the closing quote or, in an f-string, up to a brace that is not doubled.
  std::string read_text(const Quoting& quoting, bool in_format_spec) {
    std::string out;
    while (!at(quoting.quote)) {
      if (done() || (at_line_end() && quoting.quote.size() == 1)) {
        throw error(span(quoting.opened), "this string is never closed");
      }
      if (quoting.formatted && (peek() == '{' || peek() == '}')) {
        if (in_format_spec || peek(1) != peek()) break;
        ++at_;
      } else if (peek() == '\\') {
        read_escape(quoting, out);
        continue;
      }
      out += at_line_end() ? '\n' : peek();
      advance();
    }
    return out;
  }

  void read_escape(const Quoting& quoting, std::string& out) {
    ++at_;
    const char letter = peek();
    const size_t simple = std::string_view("\\'\"abfnrtv").find(letter);
    if (done() || (quoting.formatted && (letter == '{' || letter == '}'))) {
      out += '\\';
    } else if (at_line_end() && !quoting.raw) {
      advance();
    } else if (quoting.raw) {
      out += {'\\', at_line_end() ? '\n' : letter};
      advance();
    } else if (simple != std::string_view::npos) {
      out += "\\'\"\a\b\f\n\r\t\v"[simple];
      ++at_;
    } else if (at("N{")) {
      has_character_name_ = true;
      out += '\\';
      while (!done() && !at_line_end() && out.back() != '}') out += text_[at_++];
    } else if (!read_character_code(out)) {
      out += '\\';
    }
  }

  bool read_character_code(std::string& out) {
    const size_t hex_digits = peek() == 'x' ? 2 : peek() == 'u' ? 4 : peek() == 'U' ? 8 : 0;
    const std::string_view digits = hex_digits > 0 ? text_.substr(at_ + 1, hex_digits) : text_.substr(at_, 3);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits > 0 ? 16 : 8).ptr;
    const auto used = static_cast<size_t>(end - digits.data());
    if (used == 0 || used < hex_digits || code > 0x10FFFF) return false;
    append_utf8(out, code);
    at_ = end - text_.data();
    return true;
  }

  void read_format_parts(const Quoting& quoting, bool in_format_spec) {
    while (true) {
      begin_token();
      const std::string text = read_text(quoting, in_format_spec);
      if (!text.empty()) add_text(text, false);
      if (peek() != '{') return;
      read_format_field(quoting);
    }
  }

  void read_format_field(const Quoting& quoting) {
    add_single_operator();
    open_bracket();
    const size_t depth = brackets_.size();
    for (skip_space(); brackets_.size() > depth || (peek() != '}' && peek() != ':'); skip_space()) {
      if (done()) throw error(span(quoting.opened), "a field of this f-string is never closed");
      read_token();
    }
    if (peek() == ':') {
      add_single_operator();
      read_format_parts(quoting, true);
    }
    if (peek() != '}') throw fail("expected '}' to close a field of this f-string");
    add_single_operator();
    close_bracket();
  }

  ast::Tree& tree_;
  std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
  Token start_;
  std::vector<Indent> indents_{Indent{}};
  std::vector<Token> brackets_;
  std::vector<Token>* tokens_ = nullptr;
  bool is_in_line_ = false;
  bool has_character_name_ = false;
};

}  // namespace

std::unique_ptr<TokenSource> tokens_of(ast::Tree& tree) { return std::make_unique<Lexer>(tree); }

}  // namespace tilec::script
