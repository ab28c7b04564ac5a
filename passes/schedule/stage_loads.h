#pragma once

#include "tilec/pass/pass.h"

namespace tilec {

/// Splits each copy of a T.Pipelined loop that takes rows of a tensor to a fragment, or converts them, in two: a plain
/// copy to a new shared tile, which can then have a ring, and the rest.
PrimFunc with_loads_staged(const PrimFunc& func, PassContext& context);

}  // namespace tilec
