#pragma once

#include "tilec/ir/stmt.h"

namespace tilec {

/// A buffer like `tile` with a new first axis.
Buffer with_slots(const Buffer& tile, int64_t slots);

/// `stmt` with each use of `tile` turned into a use of one slot of `slotted`.
Stmt in_slot(const Stmt& stmt, const Buffer& tile, const Buffer& slotted, const Expr& slot);

/// The slot, and the parity of its barrier's phase, for the load that follows `count` others.
Expr slot_for(const Expr& count, int64_t slots);
Expr parity_for(const Expr& count, int64_t slots);

}  // namespace tilec
