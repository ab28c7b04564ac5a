#pragma once

#include "tilec/dispatch/dispatcher.h"

// The variants that every target has.

namespace tilec {

/// Copy, fill, atomic, gemm, reduce and scan as parallel loops.
void add_loop_variants(Dispatcher& table);
/// Parallel loops shared among the threads of a group.
void add_parallel_variants(Dispatcher& table);
/// Reductions from fragment to fragment.
void add_fragment_reduce_variants(Dispatcher& table);
/// For a target whose threads really run in warps.
void add_warp_scan(Dispatcher& table, const std::string& target_kind);

}  // namespace tilec
