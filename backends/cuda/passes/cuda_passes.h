#pragma once

#include "tilec/pass/pass.h"

// The CUDA back end's own passes, in the order in which they run. Each is described where it is defined.

namespace tilec::cuda {

Pass check_instructions();
Pass merge_barrier_setup();
Pass require_aligned_tensors();
Pass round_operands();
Pass hold_awaited_operands();
Pass promote_loops();
Pass persist_blocks();
/// Whether the loop is the one in which a persistent block takes the blocks of the original grid in turn.
bool takes_blocks_in_turn(const For& serial, const Launch& launch, const Target& target);
Pass rotate_loops();
Pass specialize_warps();
Pass overlap_gemms();
Pass stage_stores();
Pass pack_halves();
Pass order_tensor_copies();
Pass insert_proxy_fences();

}  // namespace tilec::cuda
