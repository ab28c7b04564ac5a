#include "src/script/syntax/parser.h"

#include <utility>

#include "src/script/syntax/expression_parser.h"
#include "src/script/syntax/scopes.h"
#include "src/support/errors.h"

namespace tilec::script {
namespace {

using ast::Stmt;
using ast::StmtKind;
using Stmts = std::vector<const Stmt*>;

class Parser : ExpressionParser {
 public:
  explicit Parser(ast::Tree& tree) : ExpressionParser(tree) {}

  void run() {
    Stmts body;
    while (peek().kind != TokenKind::End) statement(body);
    tree_.body = tree_.list(body);
  }

 private:
  Stmt& add(Stmts& out, StmtKind kind) {
    Stmt* stmt = tree_.add(Stmt{.kind = kind, .place = peek().place});
    out.push_back(stmt);
    return *stmt;
  }

  /// Adds a statement that starts with a keyword, and steps over the keyword.
  Stmt& begin(Stmts& out, StmtKind kind) {
    Stmt& stmt = add(out, kind);
    take();
    return stmt;
  }

  void statement(Stmts& out) {
    if (at_name() && !at("match")) return simple_statements(out);
    std::vector<const ast::Expr*> decorators;
    while (accept("@")) {
      decorators.push_back(item());
      expect_line_end();
    }
    const bool is_async = at("async") && (at("def", 1) || at("for", 1) || at("with", 1)) && accept("async");
    if (at("def")) return function(begin(out, StmtKind::Def), decorators, is_async);
    if (at("class")) return class_statement(begin(out, StmtKind::Class), decorators);
    if (!decorators.empty()) throw expected("'def' or 'class' after a decorator");
    const auto compound = [&](StmtKind kind, void (Parser::*rule)(Stmt&)) {
      const int earlier_yields = yields_;
      Stmt& stmt = begin(out, kind);
      (this->*rule)(stmt);
      stmt.yields = yields_ > earlier_yields;
    };
    if (at("if")) return compound(StmtKind::If, &Parser::if_statement);
    if (at("while")) return compound(StmtKind::While, &Parser::loop);
    if (at("for")) return compound(StmtKind::For, &Parser::loop);
    if (at("with")) return compound(StmtKind::With, &Parser::with_statement);
    if (at("try")) return compound(StmtKind::Try, &Parser::try_statement);
    if (at_match()) return compound(StmtKind::Match, &Parser::match_statement);
    simple_statements(out);
  }

  void expect_line_end() {
    if (!accept(TokenKind::Newline)) throw expected("the end of the line");
  }

  ast::Block block() {
    expect(":");
    Stmts body;
    if (!accept(TokenKind::Newline)) {
      simple_statements(body);
    } else {
      if (!accept(TokenKind::Indent)) throw expected("an indented block");
      while (!accept(TokenKind::Dedent)) statement(body);
    }
    return tree_.list(body);
  }

  /// Type parameters mean nothing to the evaluator.
  void skip_type_parameters() {
    if (!accept("[")) return;
    ast::Function unused;
    parameters(unused, "]");
  }

  void function(Stmt& stmt, const std::vector<const ast::Expr*>& decorators, bool is_async) {
    ast::Function& function = *tree_.add(ast::Function{.place = peek().place, .is_async = is_async});
    stmt.function = &function;
    stmt.decorators = tree_.list(decorators);
    function.name = expect_name();
    stmt.name = mangled(function.name);
    skip_type_parameters();
    expect("(");
    parameters(function, ")");
    if (accept("->")) expression();
    const int outer_yields = std::exchange(yields_, 0);
    function.body = block();
    function.is_generator = std::exchange(yields_, outer_yields) > 0;
    find_scope(function, tree_);
  }

  void class_statement(Stmt& stmt, const std::vector<const ast::Expr*>& decorators) {
    stmt.decorators = tree_.list(decorators);
    const std::string_view name = expect_name();
    stmt.name = mangled(name);
    skip_type_parameters();
    std::vector<const ast::Expr*> bases;
    if (accept("(")) arguments(bases);
    stmt.items = tree_.list(bases);
    const std::string_view outer = std::exchange(class_name_, name);
    stmt.body = block();
    class_name_ = outer;
  }

  void if_statement(Stmt& stmt) {
    std::vector<ast::Arm> arms;
    for (ast::Place keyword = stmt.place;; keyword = take().place) {
      ast::Arm arm{keyword, item()};
      arm.place = since(arm.place);
      arm.body = block();
      arms.push_back(arm);
      if (!at("elif")) break;
    }
    stmt.arms = tree_.list(arms);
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
    std::vector<ast::Arm> arms;
    do {
      ast::Arm arm{peek().place, item()};
      if (accept("as")) {
        arm.target = binary();
        check_target(*arm.target);
      }
      arms.push_back(arm);
    } while (accept(",") && !at(")"));
    stmt.arms = tree_.list(arms);
    if (parenthesized) expect(")");
    stmt.place = since(stmt.place);
    stmt.body = block();
  }

  void try_statement(Stmt& stmt) {
    stmt.body = block();
    std::vector<ast::Arm> arms;
    while (at("except")) {
      ast::Arm arm{take().place};
      const bool takes_group = accept("*");
      if (!at(":")) arm.value = expression();
      if (takes_group) arm.value = make(ast::ExprKind::Foreign, arm.place, ast::Exprs(), "'except*'");
      if (accept("as")) arm.name = mangled(expect_name());
      arm.body = block();
      arms.push_back(arm);
    }
    stmt.arms = tree_.list(arms);
    if (arms.empty() && !at("finally")) throw expected("'except' or 'finally'");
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
    std::vector<ast::Arm> arms;
    while (!accept(TokenKind::Dedent)) {
      ast::Arm arm{peek().place};
      expect("case");
      in_pattern_ = true;
      arm.target = expression_list();
      in_pattern_ = false;
      if (accept("if")) arm.value = item();
      arm.body = block();
      arms.push_back(arm);
    }
    stmt.arms = tree_.list(arms);
  }

  void simple_statements(Stmts& out) {
    do {
      const int earlier_yields = yields_;
      Stmt& stmt = add(out, StmtKind::Expr);
      simple_statement(stmt);
      stmt.yields = yields_ > earlier_yields;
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
      if (peek().kind != TokenKind::Keyword) break;
      if (!accept(keyword)) continue;
      stmt.kind = kind;
      return keyword_statement(stmt);
    }
    if (at("type") && at_name(1)) {
      take();
      stmt.kind = StmtKind::Assign;
      stmt.items = tree_.list({tree_.add(ast::Expr{ast::ExprKind::Name, peek().place, expect_name()})});
      skip_type_parameters();
      expect("=");
      stmt.value = make(ast::ExprKind::Foreign, expression()->place, ast::Exprs(), "a type alias");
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
        if (accept("from")) stmt.items = tree_.list({expression()});
        break;
      case StmtKind::Assert:
        stmt.value = expression();
        if (accept(",")) stmt.items = tree_.list({expression()});
        break;
      case StmtKind::Delete: stmt.items = tree_.list({target_list()}); break;
      case StmtKind::From: from_import(stmt); break;
      case StmtKind::Import:
      case StmtKind::Global:
      case StmtKind::Nonlocal: aliases(stmt); break;
      default: break;
    }
  }

  std::string_view dotted_name() {
    std::string name(expect_name());
    while (accept(".")) name.append(".").append(expect_name());
    return tree_.keep(name);
  }

  void aliases(Stmt& stmt) {
    std::vector<ast::Alias> all;
    do {
      ast::Alias alias{.place = peek().place};
      alias.name = dotted_name();
      alias.place = since(alias.place);
      if (accept("as")) alias.as = expect_name();
      if (stmt.kind == StmtKind::Global || stmt.kind == StmtKind::Nonlocal) alias.name = mangled(alias.name);
      all.push_back(alias);
    } while (accept(",") && !at(")"));
    stmt.aliases = tree_.list(all);
  }

  void from_import(Stmt& stmt) {
    while ((at(".") || at("...")) && stmt.level < kMostNesting) stmt.level += take().text.size();
    if (stmt.level == 0 || !at("import")) stmt.name = dotted_name();
    expect("import");
    if (at("*")) {
      stmt.aliases = tree_.list(std::vector{ast::Alias{"*", {}, take().place}});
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
      stmt.items = tree_.list({expression()});
      stmt.value = accept("=") ? expression_list() : nullptr;
    } else if (const auto op = accept_augmented_operator()) {
      stmt.kind = StmtKind::Augmented;
      stmt.op = *op;
      stmt.target = std::exchange(stmt.value, expression_list());
    }
    if (stmt.target != nullptr) return check_target(*stmt.target);
    std::vector<const ast::Expr*> targets;
    while (accept("=")) {
      stmt.kind = StmtKind::Assign;
      check_target(*stmt.value);
      targets.push_back(std::exchange(stmt.value, expression_list()));
    }
    stmt.items = tree_.list(targets);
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
