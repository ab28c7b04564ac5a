#pragma once

#include "passes/schedule/machinery.h"

// What the back ends without a copy engine add to the shared pipeline.

namespace tilec {

/// `registers` gives the 32-bit registers that each thread of a block of that many may use.
Machinery register_machinery(int64_t (*registers)(const Target& target, int64_t threads));
/// The scheduler with that alone.
Pass prefetch_to_registers(Machinery machinery);

/// Refuses what the target's emitter would, so that the simulator runs only kernels that can be built.
Pass check_emission();

/// The variant that completes an asynchronous copy at once, for targets with the feature "immediate copies".
Variant immediate_copy(const std::string& target_kind);

}  // namespace tilec
