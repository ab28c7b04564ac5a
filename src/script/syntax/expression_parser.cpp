#include "src/script/syntax/expression_parser.h"

#include <algorithm>

#include "src/support/errors.h"

namespace tilec::script {

using ast::Expr;
using ast::ExprKind;
using ast::Operator;

namespace {

// Sorted.
constexpr std::string_view kKeywords[] = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                          "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                          "else",   "except", "finally", "for",      "from",     "global", "if",
                                          "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                          "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};

// In the order of ast::Operator.
constexpr std::string_view kSpellings[] = {"+",  "-",  "*",      "@",  "/",      "//", "%", "**", "<<",
                                           ">>", "&",  "|",      "^",  "==",     "!=", "<", "<=", ">",
                                           ">=", "is", "is not", "in", "not in", "+",  "-", "~"};

constexpr int kFactorLevel = 6;

int level_of(Operator op) {
  switch (op) {
    case Operator::BitOr: return 0;
    case Operator::BitXor: return 1;
    case Operator::BitAnd: return 2;
    case Operator::ShiftLeft:
    case Operator::ShiftRight: return 3;
    case Operator::Add:
    case Operator::Sub: return 4;
    case Operator::Pow: return kFactorLevel;
    default: return 5;
  }
}

std::optional<Operator> find_operator(std::string_view text, Operator first, Operator last) {
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    if (kSpellings[i] == text) return static_cast<Operator>(i);
  }
  return std::nullopt;
}

std::optional<Operator> operator_of(const Token& token, Operator first, Operator last) {
  return token.kind == TokenKind::Operator ? find_operator(token.text, first, last) : std::nullopt;
}

}  // namespace

std::string_view ast::spelling_of(Operator op) { return kSpellings[static_cast<size_t>(op)]; }

ExpressionParser::ExpressionParser(ast::Tree& tree) : tree_(tree), tokens_(tokenize(tree.file)) {}

ExpressionParser::Nested::Nested(ExpressionParser& parser) : parser_(parser) {
  if (parser.depth_ >= 2 * kMostNesting) {
    throw error(parser.tree_.span(parser.peek().place), "this expression nests too deeply");
  }
  ++parser.depth_;
}

bool ExpressionParser::at(std::string_view text, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == TokenKind::Name || token.kind == TokenKind::Operator) && token.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  ++at_;
  return true;
}

bool ExpressionParser::accept(TokenKind kind) {
  if (peek().kind != kind) return false;
  ++at_;
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) throw expected(fmt::format("'{}'", text));
}

bool ExpressionParser::at_name(size_t ahead) const {
  return peek(ahead).kind == TokenKind::Name && !std::ranges::binary_search(kKeywords, peek(ahead).text);
}

std::string ExpressionParser::expect_name() {
  if (!at_name()) throw expected("a name");
  return tokens_[at_++].text;
}

bool ExpressionParser::at_expression() const {
  if (peek().kind >= TokenKind::Int && peek().kind <= TokenKind::FormatStart) return true;
  constexpr std::string_view kStarts[] = {"(",   "[",   "{",      "-",     "+",    "~",     "*",
                                          "...", "not", "lambda", "await", "True", "False", "None"};
  return at_name() || std::ranges::any_of(kStarts, [&](std::string_view start) { return at(start); });
}

Diagnostic ExpressionParser::expected(std::string_view what) const {
  std::string found;
  switch (peek().kind) {
    case TokenKind::Newline: found = "the end of the line"; break;
    case TokenKind::Indent: found = "an unexpected indent"; break;
    case TokenKind::Dedent: found = "the end of the block"; break;
    case TokenKind::End: found = "the end of the file"; break;
    case TokenKind::String:
    case TokenKind::FormatStart:
    case TokenKind::FormatEnd: found = "a string"; break;
    default: found = fmt::format("'{}'", peek().text);
  }
  return error(tree_.span(peek().place), "syntax error: expected {}, but found {}", what, found);
}

ast::Place ExpressionParser::since(ast::Place first) const {
  const ast::Place last = tokens_[at_ - 1].place;
  const int line_end = static_cast<int>(tree_.file->line(first.line).size()) + 1;
  first.length = std::max(1, (last.line == first.line ? last.column + last.length : line_end) - first.column);
  return first;
}

Expr* ExpressionParser::make(ExprKind kind, ast::Place first, std::vector<const Expr*> items) {
  return &tree_.exprs.emplace_back(Expr{.kind = kind, .place = since(first), .items = std::move(items)});
}

const Expr* ExpressionParser::tuple_of(Rule rule) {
  const ast::Place first = peek().place;
  std::vector<const Expr*> items{(this->*rule)()};
  if (!at(",")) return items[0];
  while (accept(",") && (at_expression() || (rule == &ExpressionParser::subscript && at(":")))) {
    items.push_back((this->*rule)());
  }
  return make(ExprKind::Tuple, first, std::move(items));
}

const Expr* ExpressionParser::expression_list() { return at("yield") ? yield() : tuple_of(&ExpressionParser::item); }

const Expr* ExpressionParser::target_list() {
  const Expr* targets = tuple_of(&ExpressionParser::target);
  check_target(*targets);
  return targets;
}

const Expr* ExpressionParser::target() {
  const ast::Place first = peek().place;
  return accept("*") ? make(ExprKind::Starred, first, {binary()}) : binary();
}

void ExpressionParser::check_target(const Expr& target) const {
  switch (target.kind) {
    case ExprKind::Name:
    case ExprKind::Attribute:
    case ExprKind::Subscript: return;
    case ExprKind::Starred:
    case ExprKind::Tuple:
    case ExprKind::List:
      for (const Expr* item : target.items) check_target(*item);
      return;
    default: throw error(tree_.span(target.place), "syntax error: this expression cannot be assigned to");
  }
}

std::optional<Operator> ExpressionParser::accept_augmented_operator() {
  const std::string_view text = peek().text;
  if (peek().kind != TokenKind::Operator || !text.ends_with('=')) return std::nullopt;
  const auto op = find_operator(text.substr(0, text.size() - 1), Operator::Add, Operator::BitXor);
  if (op) ++at_;
  return op;
}

const Expr* ExpressionParser::yield() {
  const ast::Place first = tokens_[at_++].place;
  if (function_ != nullptr) function_->is_generator = true;
  if (accept("from")) return make(ExprKind::YieldFrom, first, {expression()});
  return at_expression() ? make(ExprKind::Yield, first, {expression_list()}) : make(ExprKind::Yield, first);
}

const Expr* ExpressionParser::item() {
  if (at("*")) return target();
  if (!at_name() || !at(":=", 1)) return expression();
  const Token& name = peek();
  at_ += 2;
  Expr* named = make(ExprKind::Named, name.place, {expression()});
  named->text = name.text;
  return named;
}

const Expr* ExpressionParser::expression() {
  const Nested nested(*this);
  const ast::Place first = peek().place;
  if (in_pattern_) {
    const Expr* pattern = binary();
    if (!accept("as")) return pattern;
    Expr* named = make(ExprKind::Named, first, {pattern});
    named->text = expect_name();
    return named;
  }
  if (at("lambda")) return lambda();
  const Expr* value = logical(ExprKind::Or);
  if (!accept("if")) return value;
  const Expr* condition = logical(ExprKind::Or);
  expect("else");
  return make(ExprKind::Conditional, first, {condition, value, expression()});
}

const Expr* ExpressionParser::lambda() {
  ast::Function& function = tree_.functions.emplace_back(ast::Function{"<lambda>", tokens_[at_++].place});
  parameters(function, ":");
  function.result = expression();
  Expr* result = make(ExprKind::Lambda, function.place);
  result->function = &function;
  return result;
}

void ExpressionParser::parameters(ast::Function& function, std::string_view closer) {
  using Kind = ast::Parameter::Kind;
  Kind plain = Kind::Positional;
  while (!at(closer)) {
    const Kind kind = accept("**") ? Kind::Keywords : accept("*") ? Kind::Rest : plain;
    if (kind == Kind::Rest) plain = Kind::KeywordOnly;
    if (!accept("/") && !(kind == Kind::Rest && at(","))) {
      ast::Parameter parameter{.place = peek().place, .kind = kind};
      parameter.name = expect_name();
      if (closer != ":" && accept(":")) parameter.annotation = item();
      if (accept("=")) parameter.default_value = expression();
      function.parameters.push_back(std::move(parameter));
    }
    if (!accept(",")) break;
  }
  expect(closer);
}

const Expr* ExpressionParser::logical(ExprKind kind) {
  const ast::Place first = peek().place;
  std::vector<const Expr*> items;
  do {
    items.push_back(kind == ExprKind::Or ? logical(ExprKind::And) : inversion());
  } while (accept(kind == ExprKind::Or ? "or" : "and"));
  return items.size() == 1 ? items[0] : make(kind, first, std::move(items));
}

const Expr* ExpressionParser::inversion() {
  const ast::Place first = peek().place;
  if (!accept("not")) return comparison();
  const Nested nested(*this);
  return make(ExprKind::Not, first, {inversion()});
}

std::optional<Operator> ExpressionParser::accept_comparison() {
  if (accept("in")) return Operator::In;
  if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
  if (at("not") && at("in", 1)) {
    at_ += 2;
    return Operator::NotIn;
  }
  const auto op = operator_of(peek(), Operator::Eq, Operator::Ge);
  if (op) ++at_;
  return op;
}

const Expr* ExpressionParser::comparison() {
  const ast::Place first = peek().place;
  const Expr* left = binary();
  Expr* chain = nullptr;
  while (const auto op = accept_comparison()) {
    if (chain == nullptr) chain = make(ExprKind::Compare, first, {left});
    chain->ops.push_back(*op);
    chain->items.push_back(binary());
    chain->place = since(first);
  }
  return chain != nullptr ? chain : left;
}

// An operand takes every tighter operator, so what remains folds from the left.
const Expr* ExpressionParser::binary(int level) {
  const ast::Place first = peek().place;
  const Expr* left = factor();
  Expr* chain = nullptr;
  while (true) {
    const auto op = operator_of(peek(), Operator::Add, Operator::BitXor);
    if (!op || level_of(*op) < level) return chain != nullptr ? chain : left;
    ++at_;
    if (chain == nullptr) chain = make(ExprKind::Binary, first, {left});
    chain->ops.push_back(*op);
    chain->items.push_back(binary(level_of(*op) + 1));
    chain->place = since(first);
  }
}

const Expr* ExpressionParser::factor() {
  const ast::Place first = peek().place;
  if (const auto op = operator_of(peek(), Operator::Plus, Operator::Invert)) {
    const Nested nested(*this);
    ++at_;
    Expr* unary = make(ExprKind::Unary, first, {factor()});
    unary->ops = {*op};
    return unary;
  }
  const Expr* base = accept("await") ? make(ExprKind::Await, first, {primary()}) : primary();
  if (!accept("**")) return base;
  const Nested nested(*this);
  Expr* power = make(ExprKind::Binary, first, {base, factor()});
  power->ops = {Operator::Pow};
  return power;
}

const Expr* ExpressionParser::primary() {
  const ast::Place first = peek().place;
  const Expr* value = atom();
  for (int links = 0; links < kMostNesting; ++links) {
    if (accept(".")) {
      std::string name = expect_name();
      Expr* attribute = make(ExprKind::Attribute, first, {value});
      attribute->text = std::move(name);
      value = attribute;
    } else if (accept("(")) {
      std::vector<const Expr*> items{value};
      arguments(items);
      value = make(ExprKind::Call, first, std::move(items));
    } else if (accept("[")) {
      const Expr* index = tuple_of(&ExpressionParser::subscript);
      expect("]");
      value = make(ExprKind::Subscript, first, {value, index});
    } else {
      return value;
    }
  }
  throw error(tree_.span(first), "this expression chains more than {} calls, attributes and indices", kMostNesting);
}

void ExpressionParser::arguments(std::vector<const Expr*>& out) {
  while (!at(")")) {
    const Token& first = peek();
    if (accept("**")) {
      out.push_back(make(ExprKind::Spread, first.place, {expression()}));
    } else if (accept("*")) {
      out.push_back(make(ExprKind::Starred, first.place, {expression()}));
    } else if (at_name() && at("=", 1)) {
      at_ += 2;
      Expr* keyword = make(ExprKind::Keyword, first.place, {expression()});
      keyword->text = first.text;
      out.push_back(keyword);
    } else {
      const Expr* value = item();
      out.push_back(at_comprehension() ? comprehension(ExprKind::ListComp, value) : value);
    }
    if (!accept(",")) break;
  }
  if (!accept(")")) throw expected("',' or ')'");
}

const Expr* ExpressionParser::subscript() {
  const ast::Place first = peek().place;
  const Expr* start = at(":") ? nullptr : item();
  if (!accept(":")) return start;
  const Expr* stop = at_expression() ? expression() : nullptr;
  const Expr* step = accept(":") && at_expression() ? expression() : nullptr;
  return make(ExprKind::Slice, first, {start, stop, step});
}

const Expr* ExpressionParser::atom() {
  const Token& token = peek();
  const auto leaf = [&](ExprKind kind) {
    ++at_;
    Expr* result = make(kind, token.place);
    result->text = token.text;
    return result;
  };
  switch (token.kind) {
    case TokenKind::Int: return leaf(ExprKind::Int);
    case TokenKind::Float: return leaf(ExprKind::Float);
    case TokenKind::Imaginary: return leaf(ExprKind::Imaginary);
    case TokenKind::String:
    case TokenKind::FormatStart: return strings();
    default: break;
  }
  if (at_name()) return leaf(ExprKind::Name);
  if (at("True")) return leaf(ExprKind::True);
  if (at("False")) return leaf(ExprKind::False);
  if (at("None")) return leaf(ExprKind::None);
  if (at("...")) return leaf(ExprKind::Ellipsis);
  if (accept("(")) return parenthesized(token.place);
  if (accept("[")) return display(token.place, ExprKind::List, "]");
  if (accept("{")) return display(token.place, ExprKind::Dict, "}");
  throw expected("an expression");
}

const Expr* ExpressionParser::parenthesized(ast::Place first) {
  if (accept(")")) return make(ExprKind::Tuple, first);
  const Expr* value = expression_list();
  if (at_comprehension()) value = comprehension(ExprKind::ListComp, value);
  if (!accept(")")) throw expected("',' or ')'");
  return value;
}

const Expr* ExpressionParser::braces_item() {
  const ast::Place first = peek().place;
  if (accept("**")) return make(ExprKind::Spread, first, {binary()});
  const Expr* key = item();
  return accept(":") ? make(ExprKind::Pair, first, {key, expression()}) : key;
}

const Expr* ExpressionParser::display(ast::Place first, ExprKind kind, std::string_view closer) {
  const auto is_entry = [](const Expr* item) { return item->kind == ExprKind::Pair || item->kind == ExprKind::Spread; };
  std::vector<const Expr*> items;
  while (!at(closer)) {
    items.push_back(closer == "}" ? braces_item() : item());
    if (is_entry(items.back()) != is_entry(items[0])) {
      throw error(tree_.span(items.back()->place), "syntax error: these braces mix 'key: value' with plain values");
    }
    if (!accept(",")) break;
  }
  if (kind == ExprKind::Dict && !items.empty() && !is_entry(items[0])) kind = ExprKind::Set;
  if (items.size() == 1 && at_comprehension() && items[0]->kind != ExprKind::Spread) {
    const ExprKind braced = kind == ExprKind::Set ? ExprKind::SetComp : ExprKind::DictComp;
    const Expr* result = comprehension(kind == ExprKind::List ? ExprKind::ListComp : braced, items[0]);
    expect(closer);
    return result;
  }
  if (!accept(closer)) throw expected(fmt::format("',' or '{}'", closer));
  return make(kind, first, std::move(items));
}

Expr* ExpressionParser::comprehension(ExprKind kind, const Expr* element) {
  std::vector<ast::Clause> clauses;
  while (at_comprehension() && clauses.size() < kMostNesting) {
    accept("async");
    expect("for");
    ast::Clause clause{target_list()};
    expect("in");
    const Nested nested(*this);
    clause.iterable = logical(ExprKind::Or);
    while (accept("if")) clause.conditions.push_back(logical(ExprKind::Or));
    clauses.push_back(std::move(clause));
  }
  Expr* result = make(kind, element->place, {element});
  result->clauses = std::move(clauses);
  return result;
}

const Expr* ExpressionParser::strings() {
  const ast::Place first = peek().place;
  std::vector<const Expr*> parts;
  while (peek().kind == TokenKind::String || peek().kind == TokenKind::FormatStart) {
    if (accept(TokenKind::FormatStart)) {
      format_parts(parts);
      if (!accept(TokenKind::FormatEnd)) throw expected("the end of the f-string");
    } else {
      const Token& token = tokens_[at_++];
      parts.push_back(&tree_.exprs.emplace_back(Expr{ExprKind::String, token.place, token.text}));
    }
  }
  if (parts.size() == 1 && parts[0]->kind == ExprKind::String) return parts[0];
  return make(ExprKind::Joined, first, std::move(parts));
}

void ExpressionParser::format_parts(std::vector<const Expr*>& out) {
  while (true) {
    const Token& token = peek();
    if (accept(TokenKind::String)) {
      out.push_back(&tree_.exprs.emplace_back(Expr{ExprKind::String, token.place, token.text}));
    } else if (at("{")) {
      format_field(out);
    } else {
      return;
    }
  }
}

void ExpressionParser::format_field(std::vector<const Expr*>& out) {
  const Token& opener = tokens_[at_++];
  Expr* field = make(ExprKind::Formatted, opener.place, {expression_list()});
  if (accept("=")) {
    Expr* echo = make(ExprKind::String, opener.place);
    echo->text = tree_.file->text().substr(opener.offset + 1, peek().offset - opener.offset - 1);
    out.push_back(echo);
    if (!at(":")) field->text = "r";
  }
  if (accept("!")) field->text = expect_name();
  if (accept(":")) {
    Expr* format = make(ExprKind::Joined, opener.place);
    format_parts(format->items);
    field->items.push_back(format);
  }
  expect("}");
  out.push_back(field);
}

}  // namespace tilec::script
