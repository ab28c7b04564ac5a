#pragma once

#include "src/script/syntax/ast.h"
#include "tilec/support/function_ref.h"

// Walks over syntax, and the names that code binds.

namespace tilec::script {

/// Calls `visit` on a statement and on those inside it. It returns whether to go into a statement.
void walk_statements(const ast::Stmt& stmt, FunctionRef<bool(const ast::Stmt&)> visit);
void walk_statements(const ast::Block& block, FunctionRef<bool(const ast::Stmt&)> visit);
/// Calls `visit` on each expression that the statement itself holds, apart from its targets and patterns.
void for_each_operand(const ast::Stmt& stmt, FunctionRef<void(const ast::Expr&)> visit);

using NameVisitor = FunctionRef<void(std::string_view)>;
/// The names that an assignment's target binds.
void for_each_target_name(const ast::Expr& target, NameVisitor visit);
/// The names that a pattern of `match` captures.
void for_each_captured_name(const ast::Expr& pattern, NameVisitor visit);
/// The names that the statement itself binds or deletes.
void for_each_bound_name(const ast::Stmt& stmt, NameVisitor visit);
/// The name that an import binds.
std::string_view bound_name(const ast::Alias& alias);
/// The last name of `a.b.c` or of `a.b.c(...)`.
std::string_view last_name(const ast::Expr& expr);

/// Fills in the `locals` and `globals` of a function whose body has been read.
void find_scope(ast::Function& function, ast::Tree& tree);

}  // namespace tilec::script
