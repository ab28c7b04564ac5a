#pragma once

#include "tilec/pass/pass.h"

// The CUDA back end's own passes, in the order in which they run. Each is described where it is defined.

namespace tilec::cuda {

Pass check_instructions();
Pass merge_barrier_setup();
Pass deepen_handovers();
Pass prepare_tensor_memory();
Pass expand_scaled_gemms();
Pass require_aligned_tensors();
Pass round_operands();
Pass swap_gemms();
Pass hold_awaited_operands();
Pass stage_stores();
Pass place_accumulators();
Pass pack_halves();
Pass assign_tensor_memory();
Pass order_tensor_memory();
Pass order_tensor_copies();
Pass insert_proxy_fences();
Pass share_warp_number();

}  // namespace tilec::cuda
