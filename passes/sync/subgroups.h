#pragma once

#include "src/analysis/uniformity.h"
#include "tilec/ir/target.h"

// Where a barrier can stand.

namespace tilec {

/// Whether the target has a barrier for just these threads.
bool has_own_barrier(const ThreadRange& threads, const Target& target);

/// Whether it holds a tile op, lowered or not, or a barrier. The program then promises that all threads get there.
bool needs_whole_group(const Stmt& stmt);

/// Whether threads may leave a loop with this body at different times, by break or continue.
bool jumps_apart(const Stmt& body, const Uniformity& uniformity);

}  // namespace tilec
