#pragma once

#include "tilec/dispatch/dispatcher.h"

namespace tilec::rocm {

Pass load_to_shared();
/// The variant that the pass above names in the copies that it issues.
Variant direct_load();

Pass transpose_tiles();
Pass keep_registers_packed();

/// Lets the passes of a pipeline that place barriers give a range of threads one of its own.
void allow_partial_barriers(std::vector<Pass>& pipeline);
Pass count_barriers();

}  // namespace tilec::rocm
