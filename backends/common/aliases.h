#pragma once

#include <unordered_set>

#include "tilec/ir/stmt.h"

// Where a toolchain must not take two accesses for independent.

namespace tilec {

/// Whether the call is a barrier for tensors too, and not for shared memory alone.
bool orders_global_memory(const Call& applied);

/// The storages that are written before such a barrier, or in a loop with one. Another thread may write them next.
std::unordered_set<const Node*> written_before_barriers(const Stmt& body);

/// The buffers whose bytes are also used under another type, with no barrier for a shared one in between.
std::unordered_set<const Node*> punned_buffers(const Stmt& body);

}  // namespace tilec
