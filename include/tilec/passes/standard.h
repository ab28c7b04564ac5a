#pragma once

#include "tilec/pass/pass.h"

// The target-independent passes that stand on their own. `tilec opt --list` names the rest, and any of them can be
// had from the pass registry.

namespace tilec::passes {

/// Folds constants, simplifies integer arithmetic, decides branches, and drops what is unused.
Pass simplify();

/// Writes out short loops that are marked T.unroll.
Pass unroll_loop();

/// Adds the barriers that make the implicit order of shared memory in `scope` explicit, and nothing else.
Pass thread_sync(const std::string& scope);

/// Turns each run of T.launch_thread statements into a launch.
Pass annotate_device_regions();

/// Moves each launch into a device function of its own, which the entry function calls.
Pass split_host_device();

}  // namespace tilec::passes
