#include "src/script/syntax/parser.h"

#include <utility>

#include "src/script/syntax/expression_parser.h"
#include "src/support/errors.h"

namespace tilec::script {
namespace {

using ast::Block;
using ast::Stmt;
using ast::StmtKind;

class Parser : ExpressionParser {
 public:
  explicit Parser(ast::Tree& tree) : ExpressionParser(tree) {}

  void run() {
    while (peek().kind != TokenKind::End) statement(tree_.body);
  }

 private:
  Stmt& add(Block& out, StmtKind kind) {
    Stmt& stmt = tree_.stmts.emplace_back(Stmt{kind, peek().place});
    out.push_back(&stmt);
    return stmt;
  }

  /// Adds a statement that starts with a keyword, and steps over the keyword.
  Stmt& begin(Block& out, StmtKind kind) {
    Stmt& stmt = add(out, kind);
    ++at_;
    return stmt;
  }

  void statement(Block& out) {
    std::vector<const ast::Expr*> decorators;
    while (accept("@")) {
      decorators.push_back(item());
      expect_line_end();
    }
    if (at("async") && (at("def", 1) || at("for", 1) || at("with", 1))) ++at_;
    if (at("def")) return function(begin(out, StmtKind::Def), std::move(decorators));
    if (at("class")) return class_statement(begin(out, StmtKind::Class), std::move(decorators));
    if (!decorators.empty()) throw expected("'def' or 'class' after a decorator");
    if (at("if")) return if_statement(begin(out, StmtKind::If));
    if (at("while")) return loop(begin(out, StmtKind::While));
    if (at("for")) return loop(begin(out, StmtKind::For));
    if (at("with")) return with_statement(begin(out, StmtKind::With));
    if (at("try")) return try_statement(begin(out, StmtKind::Try));
    if (at_match()) return match_statement(begin(out, StmtKind::Match));
    simple_statements(out);
  }

  void expect_line_end() {
    if (!accept(TokenKind::Newline)) throw expected("the end of the line");
  }

  Block block() {
    expect(":");
    Block body;
    if (!accept(TokenKind::Newline)) {
      simple_statements(body);
      return body;
    }
    if (!accept(TokenKind::Indent)) throw expected("an indented block");
    while (!accept(TokenKind::Dedent)) statement(body);
    return body;
  }

  /// Type parameters mean nothing to the evaluator.
  void skip_type_parameters() {
    if (!accept("[")) return;
    ast::Function unused;
    parameters(unused, "]");
  }

  void function(Stmt& stmt, std::vector<const ast::Expr*> decorators) {
    ast::Function& function = tree_.functions.emplace_back(ast::Function{.place = peek().place});
    stmt.function = &function;
    stmt.decorators = std::move(decorators);
    stmt.name = function.name = expect_name();
    skip_type_parameters();
    expect("(");
    parameters(function, ")");
    if (accept("->")) expression();
    ast::Function* outer = std::exchange(function_, &function);
    function.body = block();
    function_ = outer;
  }

  void class_statement(Stmt& stmt, std::vector<const ast::Expr*> decorators) {
    stmt.decorators = std::move(decorators);
    stmt.name = expect_name();
    skip_type_parameters();
    if (accept("(")) arguments(stmt.items);
    stmt.body = block();
  }

  void if_statement(Stmt& stmt) {
    do {
      ast::Arm arm{tokens_[at_ - 1].place, item()};
      arm.place = since(arm.place);
      arm.body = block();
      stmt.arms.push_back(std::move(arm));
    } while (accept("elif"));
    if (accept("else")) stmt.otherwise = block();
  }

  void loop(Stmt& stmt) {
    if (stmt.kind == StmtKind::For) {
      stmt.target = target_list();
      expect("in");
    }
    stmt.value = expression_list();
    stmt.place = since(stmt.place);
    stmt.body = block();
    if (accept("else")) stmt.otherwise = block();
  }

  /// Whether a parenthesis opens here and closes just before the colon.
  bool at_parenthesized_items() const {
    if (!at("(") || at(")", 1)) return false;
    size_t ahead = 1;
    for (int depth = 1; depth > 0; ++ahead) depth += at("(", ahead) ? 1 : at(")", ahead) ? -1 : 0;
    return at(":", ahead);
  }

  void with_statement(Stmt& stmt) {
    const bool parenthesized = at_parenthesized_items() && accept("(");
    do {
      ast::Arm arm{peek().place, item()};
      if (accept("as")) {
        arm.target = binary();
        check_target(*arm.target);
      }
      stmt.arms.push_back(std::move(arm));
    } while (accept(",") && !at(")"));
    if (parenthesized) expect(")");
    stmt.place = since(stmt.place);
    stmt.body = block();
  }

  void try_statement(Stmt& stmt) {
    stmt.body = block();
    while (at("except")) {
      ast::Arm arm{tokens_[at_++].place};
      accept("*");
      if (!at(":")) arm.value = expression();
      if (accept("as")) arm.name = expect_name();
      arm.body = block();
      stmt.arms.push_back(std::move(arm));
    }
    if (stmt.arms.empty() && !at("finally")) throw expected("'except' or 'finally'");
    if (accept("else")) stmt.otherwise = block();
    if (accept("finally")) stmt.finally = block();
  }

  /// `match` is a keyword only on a line that ends in a colon.
  bool at_match() const {
    if (!at("match")) return false;
    size_t length = 1;
    while (peek(length).kind != TokenKind::Newline) ++length;
    return length > 2 && at(":", length - 1);
  }

  void match_statement(Stmt& stmt) {
    stmt.value = expression_list();
    expect(":");
    expect_line_end();
    if (!accept(TokenKind::Indent)) throw expected("an indented block");
    while (!accept(TokenKind::Dedent)) {
      ast::Arm arm{peek().place};
      expect("case");
      in_pattern_ = true;
      arm.target = expression_list();
      in_pattern_ = false;
      if (accept("if")) arm.value = item();
      arm.body = block();
      stmt.arms.push_back(std::move(arm));
    }
  }

  void simple_statements(Block& out) {
    do {
      Stmt& stmt = add(out, StmtKind::Expr);
      simple_statement(stmt);
      stmt.place = since(stmt.place);
    } while (accept(";") && peek().kind != TokenKind::Newline);
    expect_line_end();
  }

  void simple_statement(Stmt& stmt) {
    constexpr std::pair<std::string_view, StmtKind> kKeywords[] = {
        {"pass", StmtKind::Pass},     {"break", StmtKind::Break},      {"continue", StmtKind::Continue},
        {"return", StmtKind::Return}, {"raise", StmtKind::Raise},      {"assert", StmtKind::Assert},
        {"del", StmtKind::Delete},    {"import", StmtKind::Import},    {"from", StmtKind::From},
        {"global", StmtKind::Global}, {"nonlocal", StmtKind::Nonlocal}};
    for (const auto& [keyword, kind] : kKeywords) {
      if (!accept(keyword)) continue;
      stmt.kind = kind;
      return keyword_statement(stmt);
    }
    if (at("type") && at_name(1)) {
      ++at_;
      stmt.kind = StmtKind::Assign;
      stmt.items = {&tree_.exprs.emplace_back(ast::Expr{ast::ExprKind::Name, peek().place, expect_name()})};
      skip_type_parameters();
      expect("=");
      stmt.value = expression();
      return;
    }
    assignment_or_expression(stmt);
  }

  void keyword_statement(Stmt& stmt) {
    switch (stmt.kind) {
      case StmtKind::Return:
        if (at_expression()) stmt.value = expression_list();
        break;
      case StmtKind::Raise:
        if (at_expression()) stmt.value = expression();
        if (accept("from")) expression();
        break;
      case StmtKind::Assert:
        stmt.value = expression();
        if (accept(",")) stmt.items = {expression()};
        break;
      case StmtKind::Delete: stmt.items = {target_list()}; break;
      case StmtKind::From: from_import(stmt); break;
      case StmtKind::Import:
      case StmtKind::Global:
      case StmtKind::Nonlocal: aliases(stmt); break;
      default: break;
    }
  }

  std::string dotted_name() {
    std::string name = expect_name();
    while (accept(".")) name += '.' + expect_name();
    return name;
  }

  void aliases(Stmt& stmt) {
    do {
      ast::Alias alias{.place = peek().place};
      alias.name = dotted_name();
      alias.place = since(alias.place);
      if (accept("as")) alias.as = expect_name();
      stmt.aliases.push_back(std::move(alias));
    } while (accept(",") && !at(")"));
  }

  void from_import(Stmt& stmt) {
    for (; at(".") || at("..."); ++at_) stmt.level += static_cast<int>(peek().text.size());
    if (stmt.level == 0 || !at("import")) stmt.name = dotted_name();
    expect("import");
    if (at("*")) {
      stmt.aliases = {{"*", {}, tokens_[at_++].place}};
      return;
    }
    const bool parenthesized = accept("(");
    aliases(stmt);
    if (parenthesized) expect(")");
  }

  void assignment_or_expression(Stmt& stmt) {
    if (!at_expression() && !at("yield")) throw expected("a statement");
    stmt.value = expression_list();
    if (accept(":")) {
      stmt.kind = StmtKind::Annotated;
      stmt.target = stmt.value;
      stmt.items = {expression()};
      stmt.value = accept("=") ? expression_list() : nullptr;
    } else if (const auto op = accept_augmented_operator()) {
      stmt.kind = StmtKind::Augmented;
      stmt.op = *op;
      stmt.target = std::exchange(stmt.value, expression_list());
    }
    if (stmt.target != nullptr) return check_target(*stmt.target);
    while (accept("=")) {
      stmt.kind = StmtKind::Assign;
      check_target(*stmt.value);
      stmt.items.push_back(std::exchange(stmt.value, expression_list()));
    }
  }
};

}  // namespace

std::unique_ptr<ast::Tree> parse_python(std::shared_ptr<const SourceFile> file) {
  auto tree = std::make_unique<ast::Tree>();
  tree->file = std::move(file);
  Parser(*tree).run();
  return tree;
}

}  // namespace tilec::script
