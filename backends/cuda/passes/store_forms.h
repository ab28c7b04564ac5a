#pragma once

#include "tilec/ir/stmt.h"

// What the parallel loops that send a fragment to a tensor amount to.

namespace tilec::cuda {

/// The tile op that a loop spells out, if it only adds a whole fragment to a box of a tensor. Otherwise the statement.
Stmt as_tile_atomic(const Stmt& stmt);

/// A loop that only stores 16-bit values to rows of a tensor, perhaps under a condition, as three steps: one that
/// computes them in place, a copy to a shared tile, and one in which neighbours store neighbouring runs. Empty for any
/// other loop.
Stmts stored_in_runs(const Parallel& loop, int64_t run_bytes);

}  // namespace tilec::cuda
