#pragma once

#include "tilec/ir/rewrite.h"

namespace tilec::cpu {

/// The values that differ among the threads of a block, held in arrays with one row for each thread.
/// Its statements and expressions speak of one thread through the variable `thread()`.
class ThreadValues {
 public:
  ThreadValues(Var thread, int64_t count) : thread_(std::move(thread)), count_(count) {}

  const Var& thread() const { return thread_; }
  int64_t count() const { return count_; }

  /// A new array with one element for each thread, which the caller allocates.
  Buffer column(const std::string& name, DType dtype) const;
  Expr read(const Buffer& column) const;
  Stmt write(const Buffer& column, const Expr& value) const;
  /// Runs `body` for each thread for which `mask`, a column or null, is set.
  Stmt for_each_thread(const Buffer& mask, const Stmt& body) const;

  /// From now on `var` stands for `value`.
  void replace(const Var& var, const Expr& value) { replaced_[var.get()] = value; }
  /// From now on an access to a local buffer goes to the thread's row of the result.
  Buffer add_rows(const Buffer& local);

  template <class Handle>
  Handle expand(const Handle& root) const {
    return Handle(rewrite_objects(root, [&](const Object& node) { return expand_node(node); }).get());
  }

 private:
  Object expand_node(const Object& node) const;
  template <class Access>
  Object in_row(const Object& node) const;

  Var thread_;
  int64_t count_;
  Substitution replaced_;
  std::unordered_map<const Node*, Buffer> with_rows_;
  std::unordered_map<const Node*, int64_t> row_bytes_;  ///< by storage
};

}  // namespace tilec::cpu
