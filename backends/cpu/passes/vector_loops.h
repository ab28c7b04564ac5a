#pragma once

#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// Whether the iterations of a loop can be the lanes of vector instructions: it is marked as vectorized, and holds
/// only bindings, branches, serial loops with the same bounds in all lanes, and stores to places that move with its
/// variable.
bool can_run_in_lanes(const For& loop);

}  // namespace tilec::cpu
