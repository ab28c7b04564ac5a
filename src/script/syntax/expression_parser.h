#pragma once

#include <optional>

#include "src/script/syntax/lexer.h"
#include "tilec/support/error.h"

namespace tilec::script {

/// A cursor over tokens and the grammar of expressions, on which the parser of statements builds.
class ExpressionParser {
 protected:
  explicit ExpressionParser(ast::Tree& tree);

  /// Counts one level of the parser's recursion while it lives.
  class Nested {
   public:
    explicit Nested(ExpressionParser& parser);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

  /// The result lasts until the next look at a token.
  const Token& peek(size_t ahead = 0) const {
    if (at_ + ahead >= window_.size()) read_ahead(ahead);
    return window_[at_ + ahead];
  }
  Token take() {
    const Token token = peek();
    last_ = token.place;
    ++at_;
    return token;
  }
  /// Whether the token is this word or operator.
  bool at(std::string_view text, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return token.text.size() == text.size() && token.text[0] == text[0] && token.text == text &&
           (token.kind == TokenKind::Name || token.kind >= TokenKind::Keyword);
  }
  bool accept(std::string_view text) {
    if (!at(text)) return false;
    take();
    return true;
  }
  bool accept(TokenKind kind);
  void expect(std::string_view text);
  bool at_name(size_t ahead = 0) const;
  std::string_view expect_name();
  /// A name as it is meant inside the class being read, where `__x` stands for `_Class__x`.
  std::string_view mangled(std::string_view name);
  bool at_expression() const;
  Diagnostic expected(std::string_view what) const;
  ast::Expr* make(ast::ExprKind kind, ast::Place first, ast::Exprs items = {}, std::string_view text = {});
  ast::Expr* make(ast::ExprKind kind, ast::Place first, std::initializer_list<const ast::Expr*> items,
                  std::string_view text = {}) {
    return make(kind, first, tree_.list(items), text);
  }
  /// From the start of `first` to the end of the last token read.
  ast::Place since(ast::Place first) const;

  /// Expressions, perhaps starred, that form a tuple if there is a comma; or a `yield`.
  const ast::Expr* expression_list();
  const ast::Expr* target_list();
  /// One expression, perhaps starred or with `:=`.
  const ast::Expr* item();
  const ast::Expr* expression();
  const ast::Expr* binary(int level = 0);
  void arguments(std::vector<const ast::Expr*>& out);
  void parameters(ast::Function& function, std::string_view closer);
  void check_target(const ast::Expr& target) const;
  std::optional<ast::Operator> accept_augmented_operator();

  ast::Tree& tree_;
  std::string_view class_name_;
  /// How many `yield` expressions of the present function have been read.
  int yields_ = 0;
  /// Patterns of `match` are read as expressions with `as` and without conditionals.
  bool in_pattern_ = false;

 private:
  using Rule = const ast::Expr* (ExpressionParser::*)();

  void read_ahead(size_t ahead) const;
  const ast::Expr* chain(ast::ExprKind kind, ast::Place first, const std::vector<const ast::Expr*>& items,
                         const std::vector<ast::Operator>& ops);
  const ast::Expr* tuple_of(Rule rule);
  const ast::Expr* target();
  const ast::Expr* yield();
  const ast::Expr* lambda();
  const ast::Expr* logical(ast::ExprKind kind);
  const ast::Expr* inversion();
  const ast::Expr* comparison();
  std::optional<ast::Operator> accept_comparison();
  const ast::Expr* factor();
  const ast::Expr* primary();
  const ast::Expr* subscript();
  const ast::Expr* atom();
  const ast::Expr* parenthesized(ast::Place first);
  const ast::Expr* display(ast::Place first, ast::ExprKind kind, std::string_view closer);
  const ast::Expr* braces_item();
  bool at_comprehension() const { return at("for") || (at("async") && at("for", 1)); }
  ast::Expr* comprehension(ast::ExprKind kind, const ast::Expr* element);
  const ast::Expr* strings();
  const ast::Expr* plain_text();
  void format_parts(std::vector<const ast::Expr*>& out);
  void format_field(std::vector<const ast::Expr*>& out);

  std::unique_ptr<TokenSource> source_;
  mutable std::vector<Token> window_;
  mutable size_t at_ = 0;
  ast::Place last_;  ///< of the token last taken
  int depth_ = 0;
};

}  // namespace tilec::script
