#pragma once

#include "tilec/ir/stmt.h"

namespace tilec {

/// A shared buffer to stand in for `fragment` in a loop that has its layout. It is swizzled so that this loop, and the
/// copies to and from the fragment, take the fewest passes through the banks.
Buffer staging_tile_for(const Buffer& fragment, const Parallel& loop);

}  // namespace tilec
