#pragma once

#include "tilec/pass/pass.h"

// What WGSL needs after the shared pipeline, in the order in which they run. Each is described where it is defined.

namespace tilec::webgpu {

Pass unroll_marked_loops();
Pass shuffle_through_memory();
Pass converge_barriers();

}  // namespace tilec::webgpu
