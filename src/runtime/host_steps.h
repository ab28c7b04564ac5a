#pragma once

#include "tilec/runtime/signature.h"

namespace tilec {

/// Runs the statements that stand outside any Launch. The launch plan and the interpreter each supply the actions.
class HostSteps {
 public:
  explicit HostSteps(HostValues values) : values_(std::move(values)) {}
  virtual ~HostSteps() = default;

  void run(const Stmt& body);

 protected:
  /// Gives the handle of new global storage.
  virtual uint64_t allocate(const Buffer& buffer, size_t bytes) = 0;
  /// `stmt` is an Invoke, a Launch, or a Seq that starts with LaunchThread or with an allocation for it.
  virtual void launch(const Stmt& stmt) = 0;
  virtual void assumption_broken(const Stmt& assume) = 0;

  HostValues values_;

 private:
  void run_one(const Stmt& stmt);
};

}  // namespace tilec
