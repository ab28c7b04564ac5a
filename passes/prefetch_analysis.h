#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "tilec/ir/stmt.h"

namespace tilec {

/// Which copies of a loop could be issued in an earlier iteration, each into a buffer of its own.
struct Prefetches {
  struct Refusal {
    Stmt copy;
    std::string reason;
  };

  /// From global memory to all of a shared buffer, in program order.
  Stmts copies;
  std::vector<Refusal> refusals;
  /// The bindings in the body that give the same value if they run early.
  std::unordered_set<const Node*> early_bindings;
};

/// `loop` is a For within `kernel`, the body of a launch.
Prefetches find_prefetches(const Stmt& loop, const Stmt& kernel);

/// Just `copies` of a loop's body, each replaced by what `issue` makes of it, with the bindings and conditions on
/// their way.
Stmt prefetch_slice(const Stmt& body, const Prefetches& prefetches, const std::function<Stmt(const Stmt&)>& issue);

}  // namespace tilec
