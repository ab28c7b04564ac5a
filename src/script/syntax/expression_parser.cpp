#include "src/script/syntax/expression_parser.h"

#include <algorithm>
#include <utility>

#include "src/script/syntax/scopes.h"
#include "src/support/errors.h"

namespace tilec::script {

using ast::Expr;
using ast::ExprKind;
using ast::Operator;

namespace {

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
    if (kSpellings[i][0] == text[0] && kSpellings[i] == text) return static_cast<Operator>(i);
  }
  return std::nullopt;
}

std::optional<Operator> operator_of(const Token& token, Operator first, Operator last) {
  return token.kind == TokenKind::Operator ? find_operator(token.text, first, last) : std::nullopt;
}

}  // namespace

std::string_view ast::spelling_of(Operator op) { return kSpellings[static_cast<size_t>(op)]; }

ExpressionParser::ExpressionParser(ast::Tree& tree) : tree_(tree), source_(tokens_of(tree)) {}

void ExpressionParser::read_ahead(size_t ahead) const {
  constexpr size_t kBatch = 256;
  window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(std::exchange(at_, 0)));
  while (window_.size() <= ahead + kBatch) source_->read(window_);
}

ExpressionParser::Nested::Nested(ExpressionParser& parser) : parser_(parser) {
  if (parser.depth_ >= 2 * kMostNesting) {
    throw error(parser.tree_.span(parser.peek().place), "this expression nests too deeply");
  }
  ++parser.depth_;
}

bool ExpressionParser::accept(TokenKind kind) {
  if (peek().kind != kind) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) throw expected(fmt::format("'{}'", text));
}

bool ExpressionParser::at_name(size_t ahead) const { return peek(ahead).kind == TokenKind::Name; }

std::string_view ExpressionParser::expect_name() {
  if (!at_name()) throw expected("a name");
  return take().text;
}

std::string_view ExpressionParser::mangled(std::string_view name) {
  const size_t stem = class_name_.find_first_not_of('_');
  if (stem == std::string_view::npos || !name.starts_with("__") || name.ends_with("__")) return name;
  return tree_.keep(fmt::format("_{}{}", class_name_.substr(stem), name));
}

bool ExpressionParser::at_expression() const {
  if (peek().kind >= TokenKind::Int && peek().kind <= TokenKind::FormatStart) return true;
  constexpr std::string_view kStarts[] = {"(",   "[",   "{",      "-",     "+",    "~",     "*",
                                          "...", "not", "lambda", "await", "True", "False", "None"};
  return at_name() || std::ranges::any_of(kStarts, [&](std::string_view start) { return at(start); });
}

Diagnostic ExpressionParser::expected(std::string_view what) const {
  // A bracket that is never closed explains more than the token that it leads to.
  for (size_t ahead = 0; peek(ahead).kind != TokenKind::Newline && peek(ahead).kind != TokenKind::End;) ++ahead;
  std::string found;
  switch (peek().kind) {
    case TokenKind::Newline: found = "the end of the line"; break;
    case TokenKind::Indent: found = "an unexpected indent"; break;
    case TokenKind::Dedent: found = "the end of the block"; break;
    case TokenKind::End: found = "the end of the file"; break;
    case TokenKind::String:
    case TokenKind::OtherString:
    case TokenKind::FormatStart:
    case TokenKind::FormatEnd: found = "a string"; break;
    default: found = fmt::format("'{}'", peek().text);
  }
  return error(tree_.span(peek().place), "syntax error: expected {}, but found {}", what, found);
}

ast::Place ExpressionParser::since(ast::Place first) const {
  const int end = last_.line == first.line ? last_.column + last_.length
                                           : static_cast<int>(tree_.file->line(first.line).size()) + 1;
  first.length = std::max(1, end - first.column);
  return first;
}

Expr* ExpressionParser::make(ExprKind kind, ast::Place first, ast::Exprs items, std::string_view text) {
  return tree_.add(Expr{.kind = kind, .place = since(first), .text = text, .items = items});
}

const Expr* ExpressionParser::chain(ExprKind kind, ast::Place first, const std::vector<const Expr*>& items,
                                    const std::vector<Operator>& ops) {
  Expr* made = make(kind, first, tree_.list(items));
  made->ops = tree_.list(ops);
  return made;
}

const Expr* ExpressionParser::tuple_of(Rule rule) {
  const ast::Place first = peek().place;
  const Expr* head = (this->*rule)();
  if (!at(",")) return head;
  std::vector items{head};
  while (accept(",") && (at_expression() || (rule == &ExpressionParser::subscript && at(":")))) {
    items.push_back((this->*rule)());
  }
  return make(ExprKind::Tuple, first, tree_.list(items));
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
  if (peek().kind != TokenKind::Operator || text.size() < 2 || !text.ends_with('=')) return std::nullopt;
  const auto op = find_operator(text.substr(0, text.size() - 1), Operator::Add, Operator::BitXor);
  if (op) take();
  return op;
}

const Expr* ExpressionParser::yield() {
  const ast::Place first = take().place;
  ++yields_;
  if (accept("from")) return make(ExprKind::YieldFrom, first, {expression()});
  return at_expression() ? make(ExprKind::Yield, first, {expression_list()}) : make(ExprKind::Yield, first);
}

const Expr* ExpressionParser::item() {
  if (at("*")) return target();
  if (!at_name() || !at(":=", 1)) return expression();
  const Token name = take();
  take();
  return make(ExprKind::Named, name.place, {expression()}, mangled(name.text));
}

const Expr* ExpressionParser::expression() {
  const Nested nested(*this);
  const ast::Place first = peek().place;
  if (in_pattern_) {
    const Expr* pattern = binary();
    if (!accept("as")) return pattern;
    return make(ExprKind::Named, first, {pattern}, mangled(expect_name()));
  }
  if (at("lambda")) return lambda();
  const Expr* value = logical(ExprKind::Or);
  if (!accept("if")) return value;
  const Expr* condition = logical(ExprKind::Or);
  expect("else");
  return make(ExprKind::Conditional, first, {condition, value, expression()});
}

const Expr* ExpressionParser::lambda() {
  ast::Function& function = *tree_.add(ast::Function{"<lambda>", take().place});
  parameters(function, ":");
  const int outer_yields = std::exchange(yields_, 0);
  function.result = expression();
  function.is_generator = std::exchange(yields_, outer_yields) > 0;
  find_scope(function, tree_);
  Expr* result = make(ExprKind::Lambda, function.place);
  result->function = &function;
  return result;
}

void ExpressionParser::parameters(ast::Function& function, std::string_view closer) {
  using Kind = ast::Parameter::Kind;
  std::vector<ast::Parameter> all;
  Kind plain = Kind::Positional;
  while (!at(closer)) {
    const Kind kind = accept("**") ? Kind::Keywords : accept("*") ? Kind::Rest : plain;
    if (kind == Kind::Rest) plain = Kind::KeywordOnly;
    if (accept("/")) {
      for (ast::Parameter& earlier : all) earlier.kind = Kind::PositionalOnly;
    } else if (kind != Kind::Rest || !at(",")) {
      ast::Parameter parameter{.place = peek().place, .kind = kind};
      parameter.name = mangled(expect_name());
      if (closer != ":" && accept(":")) parameter.annotation = item();
      if (accept("=")) parameter.default_value = expression();
      all.push_back(parameter);
    }
    if (!accept(",")) break;
  }
  expect(closer);
  function.parameters = tree_.list(all);
}

const Expr* ExpressionParser::logical(ExprKind kind) {
  const ast::Place first = peek().place;
  const std::string_view word = kind == ExprKind::Or ? "or" : "and";
  const auto operand = [&] { return kind == ExprKind::Or ? logical(ExprKind::And) : inversion(); };
  const Expr* head = operand();
  if (!at(word)) return head;
  std::vector items{head};
  while (accept(word)) items.push_back(operand());
  return make(kind, first, tree_.list(items));
}

const Expr* ExpressionParser::inversion() {
  const ast::Place first = peek().place;
  if (!accept("not")) return comparison();
  const Nested nested(*this);
  return make(ExprKind::Not, first, {inversion()});
}

std::optional<Operator> ExpressionParser::accept_comparison() {
  if (peek().kind != TokenKind::Keyword && peek().kind != TokenKind::Operator) return std::nullopt;
  if (accept("in")) return Operator::In;
  if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
  if (at("not") && at("in", 1)) {
    take();
    take();
    return Operator::NotIn;
  }
  const auto op = operator_of(peek(), Operator::Eq, Operator::Ge);
  if (op) take();
  return op;
}

const Expr* ExpressionParser::comparison() {
  const ast::Place first = peek().place;
  const Expr* left = binary();
  std::vector<const Expr*> items;
  std::vector<Operator> ops;
  while (const auto op = accept_comparison()) {
    if (items.empty()) items.push_back(left);
    ops.push_back(*op);
    items.push_back(binary());
  }
  return ops.empty() ? left : chain(ExprKind::Compare, first, items, ops);
}

// An operand takes every tighter operator, so what remains folds from the left.
const Expr* ExpressionParser::binary(int level) {
  const ast::Place first = peek().place;
  const Expr* left = factor();
  std::vector<const Expr*> items;
  std::vector<Operator> ops;
  while (true) {
    const auto op = operator_of(peek(), Operator::Add, Operator::BitXor);
    if (!op || level_of(*op) < level) return ops.empty() ? left : chain(ExprKind::Binary, first, items, ops);
    take();
    if (items.empty()) items.push_back(left);
    ops.push_back(*op);
    items.push_back(binary(level_of(*op) + 1));
  }
}

const Expr* ExpressionParser::factor() {
  const ast::Place first = peek().place;
  if (const auto op = operator_of(peek(), Operator::Plus, Operator::Invert)) {
    const Nested nested(*this);
    take();
    return chain(ExprKind::Unary, first, {factor()}, {*op});
  }
  const Expr* base = accept("await") ? make(ExprKind::Await, first, {primary()}) : primary();
  if (!accept("**")) return base;
  const Nested nested(*this);
  return chain(ExprKind::Binary, first, {base, factor()}, {Operator::Pow});
}

const Expr* ExpressionParser::primary() {
  const ast::Place first = peek().place;
  const Expr* value = atom();
  for (int links = 0; links < kMostNesting; ++links) {
    if (accept(".")) {
      value = make(ExprKind::Attribute, first, {value}, mangled(expect_name()));
    } else if (accept("(")) {
      std::vector<const Expr*> items{value};
      arguments(items);
      value = make(ExprKind::Call, first, tree_.list(items));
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
    const Token first = peek();
    if (accept("**")) {
      out.push_back(make(ExprKind::Spread, first.place, {expression()}));
    } else if (accept("*")) {
      out.push_back(make(ExprKind::Starred, first.place, {expression()}));
    } else if (at_name() && at("=", 1)) {
      take();
      take();
      out.push_back(make(ExprKind::Keyword, first.place, {expression()}, first.text));
    } else {
      const Expr* value = item();
      out.push_back(at_comprehension() ? comprehension(ExprKind::Generator, value) : value);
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
  const Token token = peek();
  const auto leaf = [&](ExprKind kind, std::string_view text = {}) {
    take();
    return make(kind, token.place, ast::Exprs(), text);
  };
  switch (token.kind) {
    case TokenKind::Name: return leaf(ExprKind::Name, mangled(token.text));
    case TokenKind::Int: return leaf(ExprKind::Int, token.text);
    case TokenKind::Float: return leaf(ExprKind::Float, token.text);
    case TokenKind::Imaginary: return leaf(ExprKind::Foreign, "a complex number");
    case TokenKind::String:
    case TokenKind::OtherString:
    case TokenKind::FormatStart: return strings();
    default: break;
  }
  if (at("True")) return leaf(ExprKind::True, token.text);
  if (at("False")) return leaf(ExprKind::False, token.text);
  if (at("None")) return leaf(ExprKind::None, token.text);
  if (at("...")) return leaf(ExprKind::Ellipsis);
  if (accept("(")) return parenthesized(token.place);
  if (accept("[")) return display(token.place, ExprKind::List, "]");
  if (accept("{")) return display(token.place, ExprKind::Dict, "}");
  throw expected("an expression");
}

const Expr* ExpressionParser::parenthesized(ast::Place first) {
  if (accept(")")) return make(ExprKind::Tuple, first);
  const Expr* value = expression_list();
  if (at_comprehension()) value = comprehension(ExprKind::Generator, value);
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
  return make(kind, first, tree_.list(items));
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
    std::vector<const Expr*> conditions;
    while (accept("if")) conditions.push_back(logical(ExprKind::Or));
    clause.conditions = tree_.list(conditions);
    clauses.push_back(clause);
  }
  Expr* result = make(kind, element->place, {element});
  result->clauses = tree_.list(clauses);
  return result;
}

/// Null if the next token is not a run of text.
const Expr* ExpressionParser::plain_text() {
  if (peek().kind != TokenKind::String && peek().kind != TokenKind::OtherString) return nullptr;
  const Token token = take();
  if (token.kind == TokenKind::String) return tree_.add(Expr{ExprKind::String, token.place, token.text});
  return tree_.add(Expr{ExprKind::Foreign, token.place, "bytes, or a character given by its name"});
}

const Expr* ExpressionParser::strings() {
  const ast::Place first = peek().place;
  std::vector<const Expr*> parts;
  while (true) {
    if (const Expr* text = plain_text()) {
      parts.push_back(text);
    } else if (accept(TokenKind::FormatStart)) {
      format_parts(parts);
      if (!accept(TokenKind::FormatEnd)) throw expected("the end of the f-string");
    } else {
      break;
    }
  }
  if (parts.size() == 1 && parts[0]->kind != ExprKind::Formatted) return parts[0];
  return make(ExprKind::Joined, first, tree_.list(parts));
}

void ExpressionParser::format_parts(std::vector<const Expr*>& out) {
  while (true) {
    if (const Expr* text = plain_text()) {
      out.push_back(text);
    } else if (at("{")) {
      format_field(out);
    } else {
      return;
    }
  }
}

void ExpressionParser::format_field(std::vector<const Expr*>& out) {
  const Token opener = take();
  std::vector items{expression_list()};
  std::string_view conversion;
  if (accept("=")) {
    const std::string_view source = tree_.file->text();
    out.push_back(make(ExprKind::String, opener.place, ast::Exprs(),
                       source.substr(opener.offset + 1, peek().offset - opener.offset - 1)));
    if (!at(":")) conversion = "r";
  }
  if (accept("!")) conversion = expect_name();
  if (accept(":")) {
    std::vector<const Expr*> parts;
    format_parts(parts);
    items.push_back(make(ExprKind::Joined, opener.place, tree_.list(parts)));
  }
  expect("}");
  out.push_back(make(ExprKind::Formatted, opener.place, tree_.list(items), conversion));
}

}  // namespace tilec::script
