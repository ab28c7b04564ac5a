#include "src/script/syntax/scopes.h"

#include <algorithm>

namespace tilec::script {
namespace {

using ast::ExprKind;
using ast::StmtKind;

/// The names that `:=` binds. One inside a comprehension binds in the function around it.
void for_each_named(const ast::Expr& expr, NameVisitor visit) {
  if (expr.kind == ExprKind::Named) visit(expr.text);
  for (const ast::Expr* item : expr.items) {
    if (item != nullptr) for_each_named(*item, visit);
  }
  for (const ast::Clause& clause : expr.clauses) {
    for (const ast::Expr* condition : clause.conditions) for_each_named(*condition, visit);
  }
}

}  // namespace

void for_each_bound_name(const ast::Stmt& stmt, NameVisitor visit) {
  for_each_operand(stmt, [&](const ast::Expr& operand) { for_each_named(operand, visit); });
  if (stmt.kind == StmtKind::Def || stmt.kind == StmtKind::Class) return visit(stmt.name);
  if (stmt.target != nullptr) for_each_target_name(*stmt.target, visit);
  if (stmt.kind == StmtKind::Assign || stmt.kind == StmtKind::Delete) {
    for (const ast::Expr* target : stmt.items) for_each_target_name(*target, visit);
  }
  if (stmt.kind == StmtKind::Import || stmt.kind == StmtKind::From) {
    for (const ast::Alias& alias : stmt.aliases) visit(bound_name(alias));
  }
  for (const ast::Arm& arm : stmt.arms) {
    if (!arm.name.empty()) visit(arm.name);
    if (arm.target != nullptr)
      (stmt.kind == StmtKind::Match ? for_each_captured_name : for_each_target_name)(*arm.target, visit);
  }
}

void walk_statements(const ast::Stmt& stmt, FunctionRef<bool(const ast::Stmt&)> visit) {
  if (!visit(stmt)) return;
  if (stmt.function != nullptr) walk_statements(stmt.function->body, visit);
  for (const ast::Block* inner : {&stmt.body, &stmt.otherwise, &stmt.finally}) walk_statements(*inner, visit);
  for (const ast::Arm& arm : stmt.arms) walk_statements(arm.body, visit);
}

void walk_statements(const ast::Block& block, FunctionRef<bool(const ast::Stmt&)> visit) {
  for (const ast::Stmt* stmt : block) walk_statements(*stmt, visit);
}

void for_each_operand(const ast::Stmt& stmt, FunctionRef<void(const ast::Expr&)> visit) {
  if (stmt.value != nullptr) visit(*stmt.value);
  for (const ast::Expr* decorator : stmt.decorators) visit(*decorator);
  for (const ast::Arm& arm : stmt.arms) {
    if (arm.value != nullptr) visit(*arm.value);
  }
  if (stmt.kind == StmtKind::Assert || stmt.kind == StmtKind::Raise || stmt.kind == StmtKind::Class) {
    for (const ast::Expr* item : stmt.items) visit(*item);
  }
}

void for_each_target_name(const ast::Expr& target, NameVisitor visit) {
  if (target.kind == ExprKind::Name) return visit(target.text);
  if (target.kind == ExprKind::Attribute || target.kind == ExprKind::Subscript) return;
  for (const ast::Expr* item : target.items) for_each_target_name(*item, visit);
}

void for_each_captured_name(const ast::Expr& pattern, NameVisitor visit) {
  if ((pattern.kind == ExprKind::Name || pattern.kind == ExprKind::Named) && pattern.text != "_") visit(pattern.text);
  if (pattern.kind == ExprKind::Attribute) return;
  for (const ast::Expr* item : pattern.items.from(pattern.kind == ExprKind::Call ? 1 : 0)) {
    if (item != nullptr) for_each_captured_name(*item, visit);
  }
}

std::string_view bound_name(const ast::Alias& alias) {
  return alias.as.empty() ? alias.name.substr(0, alias.name.find('.')) : alias.as;
}

std::string_view last_name(const ast::Expr& expr) {
  if (expr.kind == ExprKind::Call || expr.kind == ExprKind::Subscript) return last_name(*expr.items[0]);
  if (expr.kind == ExprKind::Name || expr.kind == ExprKind::Attribute) return expr.text;
  return {};
}

void find_scope(ast::Function& function, ast::Tree& tree) {
  std::vector<std::string_view> locals;
  std::vector<std::string_view> globals;
  std::vector<std::string_view> declared;
  const auto add = [&](std::string_view name) { locals.push_back(name); };
  for (const ast::Parameter& param : function.parameters) add(param.name);
  if (function.result != nullptr) for_each_named(*function.result, add);
  walk_statements(function.body, [&](const ast::Stmt& stmt) {
    for_each_bound_name(stmt, add);
    for (const ast::Alias& alias : stmt.aliases) {
      if (stmt.kind == StmtKind::Global) globals.push_back(alias.name);
      if (stmt.kind == StmtKind::Global || stmt.kind == StmtKind::Nonlocal) declared.push_back(alias.name);
    }
    return stmt.kind != StmtKind::Def && stmt.kind != StmtKind::Class;
  });
  for (auto* names : {&locals, &globals, &declared}) std::ranges::sort(*names);
  locals.erase(std::unique(locals.begin(), locals.end()), locals.end());
  std::erase_if(locals, [&](std::string_view name) { return std::ranges::binary_search(declared, name); });
  function.locals = tree.list(locals);
  function.globals = tree.list(globals);
}

}  // namespace tilec::script
