#pragma once

#include <optional>

#include "src/analysis/uniformity.h"
#include "src/arith/facts.h"
#include "tilec/ir/module.h"

namespace tilec {

/// The base of rewrites that must know where they are: what holds of the integers, and which threads are running.
class ScopedRewriter {
 public:
  virtual ~ScopedRewriter() = default;

  PrimFunc run(const PrimFunc& func);

 protected:
  /// Called on each statement, outermost first. An override calls `rewrite_children` to go on inside.
  virtual Stmt rewrite(const Stmt& stmt) { return rewrite_children(stmt); }
  /// Rewrites the statements inside `stmt`, each with the facts that hold there.
  Stmt rewrite_children(const Stmt& stmt);

  Facts& facts() { return facts_; }
  /// The enclosing launch, or null.
  const Launch* launch() const { return launch_; }
  const Uniformity& uniformity();
  /// The threads that run this statement together. A branch whose threads are not a known range keeps the group.
  ThreadRange group();
  /// Whether some enclosing branch or loop may part the threads of the group.
  bool may_diverge();

 private:
  Stmt rewrite_sequence(const Stmt& stmt);
  Stmt rewrite_branch(const Stmt& stmt, const If& branch);
  Stmt rewrite_launch(const Stmt& stmt, const Launch& launch);
  void learn(const Stmt& stmt);
  void follow_branches();

  /// An enclosing condition. Its threads are worked out only if someone asks.
  struct Arm {
    Expr condition;
    bool taken;
    std::optional<ThreadRange> group;
    bool diverges = false;
  };

  Facts facts_;
  const Launch* launch_ = nullptr;
  std::optional<Uniformity> uniformity_;
  std::vector<Arm> arms_;
};

}  // namespace tilec
