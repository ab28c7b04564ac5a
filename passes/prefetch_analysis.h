#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "tilec/ir/stmt.h"

namespace tilec {

/// What a parallel loop stores, if it only fills a whole shared buffer with elements of a tensor or with zeros.
struct Gather {
  Buffer dst;
  Load src;
  Expr condition;  ///< under which `src` is read
};
std::optional<Gather> as_gather(const Parallel& loop);

/// The buffer that a copy or a gather from global to shared memory fills. Null for any other statement.
Buffer filled_by(const Stmt& stmt);

/// Which copies of a loop could be issued in an earlier iteration, each into a buffer of its own.
struct Prefetches {
  struct Refusal {
    Stmt copy;
    std::string reason;
  };

  /// Copies and gathers from global memory to all of a shared buffer, in program order.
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
