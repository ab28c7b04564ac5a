#pragma once

#include "tilec/pass/pass.h"

// The CPU's own passes, in the order in which they run. Each is described where it is defined.

namespace tilec::cpu {

Pass reduce_updates();
Pass bind_parallel_loops();
Pass serialize_threads();
Pass lift_loops();
Pass forward_tiles();
Pass merge_steps();
Pass hold_sums();
Pass pack_gemm_tiles();
Pass transpose_reads();
Pass merge_blocks();
Pass split_interior_tiles();
Pass vectorize_inner_loops();
Pass prefetch_tensors();

}  // namespace tilec::cpu
