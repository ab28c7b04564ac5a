#pragma once

#include "tilec/pass/pass.h"

// The CUDA back end's own passes, in the order in which they run. Each is described where it is defined.

namespace tilec::cuda {

Pass check_instructions();
Pass merge_barrier_setup();
Pass hold_awaited_operands();
Pass promote_loops();
Pass persist_blocks();
Pass rotate_loops();
Pass specialize_warps();
Pass overlap_gemms();
Pass stage_stores();
Pass pack_halves();
Pass insert_proxy_fences();

}  // namespace tilec::cuda
