#pragma once

#include <unordered_map>
#include <unordered_set>

#include "tilec/ir/stmt.h"

namespace tilec {

/// Threads `first` .. `first + count - 1` of a block.
struct ThreadRange {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
  bool covers(const ThreadRange& other) const { return other.first >= first && other.end() <= end(); }
  bool operator==(const ThreadRange&) const = default;
};

/// The threads that take each arm of a branch, where that is a range known at compile time.
struct Branching {
  std::optional<ThreadRange> then_threads;
  std::optional<ThreadRange> else_threads;
};

/// Which values are the same on all threads of a group. Memory other than local arrays counts as uniform where its
/// indices are, since anything else would be a race.
class Uniformity {
 public:
  explicit Uniformity(const Launch& launch);
  /// For a body whose threads are told apart by `thread_vars`, of which the first is the flat thread number if it is
  /// the only one.
  Uniformity(const Stmt& body, Vars thread_vars);

  bool is_uniform(const Object& expr) const;

  /// Both arms get the whole `group` for a uniform condition. For a condition on the thread number, perhaps joined by
  /// `and` to uniform ones, each arm gets its range, which may be empty. Otherwise an arm gets nothing.
  Branching branch(const Expr& condition, const ThreadRange& group) const;

  /// Whether the value depends on the thread number through arithmetic alone, and so certainly varies.
  bool follows_thread_number(const Expr& expr) const;

 private:
  /// `splits` counts the enclosing conditions on which threads may differ.
  void scan(const Stmt& stmt, int splits);
  void scan_loop(const Stmt& body, int splits);
  void mark(const Object& node);
  Expr expand(const Expr& expr) const;

  Vars thread_vars_;
  std::unordered_set<const Node*> varying_;  ///< variables, and the storages of local arrays
  std::unordered_map<const Node*, Expr> definitions_;
  std::unordered_map<const Node*, int> splits_at_allocation_;
  int splits_at_loop_ = 0;
  bool jumps_apart_ = false;
};

}  // namespace tilec
