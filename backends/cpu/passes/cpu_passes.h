#pragma once

#include "tilec/pass/pass.h"

// The CPU's own passes, in the order in which they run. Each is described where it is defined.

namespace tilec::cpu {

Pass reduce_updates();
Pass bind_parallel_loops();
Pass serialize_threads();
Pass pack_gemm_tiles();
Pass split_interior_tiles();
Pass vectorize_inner_loops();

}  // namespace tilec::cpu
