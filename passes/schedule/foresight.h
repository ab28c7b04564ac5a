#pragma once

#include <unordered_set>

#include "tilec/ir/stmt.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// What can be worked out without running the rest of a loop or of a launch, and so earlier or by another thread.
class Foresight {
 public:
  /// For doing part of one iteration during an earlier one.
  explicit Foresight(const For& loop);
  /// For a thread that runs beside the launch's own. It repeats their work on the local variables that it needs.
  explicit Foresight(const Launch& launch);

  bool knows(const Object& operand) const;
  /// Whether it is known when a statement runs.
  bool reaches(const Stmt& stmt) const { return reached_.contains(stmt.get()); }
  /// Whether it is a Let, an Assume or a View of a tensor, and all in it is known.
  bool can_repeat(const Stmt& stmt) const;
  /// Whether it names the variable of the loop that this is for.
  bool follows_iteration(const Object& operand) const;
  bool reaches_every_return() const { return !is_lost_; }

  /// What `pick` makes of the statements for which it does not give null, with the scalar work and the control on the
  /// way to them.
  Stmt slice(const Stmt& body, FunctionRef<Stmt(const Stmt&)> pick) const;

 private:
  using Nodes = std::unordered_set<const Node*>;

  void settle(const Stmt& body);
  void scan(const Stmt& stmt, bool is_reached);
  void scan_loop(const Stmt& stmt, const Stmt& body, bool is_reached);
  Stmt slice(const Stmt& block, FunctionRef<Stmt(const Stmt&)> pick, const Nodes& locals, bool& is_needed) const;

  Nodes unknown_;  ///< variables, storages, views, and loops that may be left at unknown times
  Nodes reached_;
  const Node* innermost_loop_ = nullptr;
  Var iteration_;
  bool is_lost_ = false;  ///< a thread may have returned
};

}  // namespace tilec
