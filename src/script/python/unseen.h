#pragma once

#include <memory>

#include "src/script/python/evaluator.h"

namespace tilec::script {

/// Poisons whatever code that Tilec does not run could have changed, so that no stale value is ever used.
///
/// Code in a module that Tilec cannot read is taken to change only what it is given, and to call the functions that it
/// is given, at once or during any later call. The file's own code is followed without being run: for each expression,
/// the set of existing objects that it may stand for is worked out, and those that a statement may change are poisoned.
class Unseen {
 public:
  explicit Unseen(Evaluator& evaluator);
  ~Unseen();

  /// For code of the present frame, of which any part may have run. It drops the temporaries from `first_temporary` on.
  void skip(const ast::Stmt& stmt, const Value& poison, size_t first_temporary);
  void skip(const ast::Expr& expr, const Value& poison, size_t first_temporary);
  /// For a call of one of the file's functions that is not made, or not to its end.
  void skip_call(Function& function, const Invocation& call, const Value& poison);
  /// For a call of the Unknown `callee`.
  void hand_over(const Values& arguments, const Value& callee);
  /// Poisons the variables that the assertions in the statement are about, since they were not checked.
  void doubt_variables_of(const ast::Stmt& stmt, const Value& poison);
  /// Poisons the names of a module that a star import may have replaced or added.
  void doubt_names_of(ScriptModule& module, const Value& poison);

  /// Something that is watched has changed, or a watched name has got its first value.
  void note_change(bool replaces) {
    is_stale_ = true;
    changes_ += replaces ? 1 : 0;
  }
  int64_t changes() const { return changes_; }

 private:
  class Follower;
  /// Ready to follow more code, having caught up with the temporaries and with what has changed.
  Follower& follower(std::function<Value()> make_poison, size_t first_temporary);

  Evaluator& ev_;
  std::unique_ptr<Follower> follower_;
  bool is_stale_ = false;
  int64_t changes_ = 0;
};

}  // namespace tilec::script
