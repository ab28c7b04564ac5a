#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>

#include "src/script/syntax/ast.h"
#include "tilec/ir/module.h"
#include "tilec/support/error.h"

namespace tilec::script {

/// The arguments of a call `T.name(...)` in printed IR.
class PrintedCall {
 public:
  /// The name is empty if `expr` is no such call.
  PrintedCall(const ast::Tree& tree, const ast::Expr* expr);

  const std::string& name() const { return name_; }
  const std::vector<const ast::Expr*>& positional() const { return positional_; }
  const ast::Expr& operator[](size_t index) const;
  /// Null if it is not given.
  const ast::Expr* keyword(std::string_view name) const;
  /// Refuses more than `most` positional arguments, and keywords that are not in the blank-separated list.
  void allow(size_t most, std::string_view keywords = {}) const;

  /// The position of the name in a table of spellings.
  template <class Enum>
  std::optional<Enum> find_in(std::span<const std::string_view> table) const {
    const auto found = std::ranges::find(table, name_);
    return found != table.end() ? std::optional(static_cast<Enum>(found - table.begin())) : std::nullopt;
  }

 private:
  Span span_;
  std::string name_;
  std::vector<const ast::Expr*> positional_;
  std::vector<const ast::Expr*> keywords_;
};

/// Reads the expressions of printed IR exactly: nothing folds and nothing is converted.
class ExprReader {
 protected:
  explicit ExprReader(const ast::Tree& tree) : tree_(tree) {}

  Span span(ast::Place place) const { return tree_.span(place); }
  Diagnostic malformed(const ast::Expr& found, std::string_view wanted) const;
  PrintedCall call_of(const ast::Expr* expr) const { return {tree_, expr}; }

  size_t open_scope() const { return shadowed_.size(); }
  void close_scope(size_t opened);
  void define(std::string_view name, Object node);
  Var define_var(const ast::Expr& target, DType dtype);
  std::string name(const ast::Expr& expr) const;

  Expr expr(const ast::Expr& expr);
  Exprs exprs(std::span<const ast::Expr* const> items);
  Load element(const ast::Expr& expr);
  Region region(const ast::Expr& expr);
  /// The start and extent of a range. Without `start` it is a zero of type `unsaid`, or else of the extent's type.
  std::pair<Expr, Expr> range(const ast::Expr* start, const ast::Expr& stop, std::optional<DType> unsaid);
  Buffer buffer(std::string_view name, ast::Place place, const PrintedCall& type, Scope implied, Var data);
  Object attribute(const ast::Expr& expr);

  // Each of these gives the default for a null argument.
  int64_t integer(const ast::Expr* expr, int64_t otherwise = 0);
  bool flag(const ast::Expr* expr, bool otherwise = false) { return integer(expr, otherwise ? 1 : 0) != 0; }
  std::string text(const ast::Expr* expr, std::string_view otherwise = {}) const;
  DType dtype(const ast::Expr* expr, DType otherwise = DType::Void) const;
  size_t choice(const ast::Expr* expr, std::span<const std::string_view> table) const;
  std::optional<FragmentLayout> layout(const ast::Expr* expr);

  static std::vector<const ast::Expr*> items_of(const ast::Expr& expr);

  const ast::Tree& tree_;

 private:
  Object lookup(const ast::Expr& expr) const;
  Buffer named_buffer(const ast::Expr& expr) const;
  Expr literal(const ast::Expr& expr, std::optional<DType> dtype) const;
  Expr operation(const ast::Expr& expr);
  Expr applied(const ast::Expr& expr);
  Expr registered_op(const ast::Expr& expr, const PrintedCall& call);
  std::vector<Digit> digits(const ast::Expr* expr);

  std::unordered_map<std::string, Object> names_;
  std::vector<std::pair<std::string, Object>> shadowed_;
};

}  // namespace tilec::script
