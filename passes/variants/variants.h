#pragma once

#include "tilec/dispatch/dispatcher.h"
#include "tilec/support/function_ref.h"

// The variants that every target has.

namespace tilec {

inline constexpr const char* kShuffleVariant = "shuffle";

/// Copy, fill, atomic, gemm, reduce and scan as parallel loops.
void add_loop_variants(Dispatcher& table);
/// Vector and 4-bit values as scalars.
void add_unpack_variants(Dispatcher& table);
/// Parallel loops shared among the threads of a group.
void add_parallel_variants(Dispatcher& table);
/// Reductions from fragment to fragment.
void add_fragment_reduce_variants(Dispatcher& table);
/// The lowering of those, for a variant that has one instruction to combine a value over all the lanes of a warp.
Stmt reduce_fragment(const Reduce& reduce, const Site& site, Expr (*over_warp)(Combiner, const Expr& value));

/// What a variant needs to take over the steps of that lowering that come before shared memory.
struct WarpReduction {
  Buffer partial;                      ///< a thread's results, in float32 if they are narrower floats
  std::span<const int64_t> lane_bits;  ///< lanes that differ in these hold parts of the same lines
  /// The result to which a register of the source belongs.
  FunctionRef<Expr(const Expr&)> result_of;
};
Stmt reduce_fragment(const Reduce& reduce, const Site& site, FunctionRef<Stmt(const WarpReduction&)> within_warp);

// For a target whose threads really run in warps.
void add_warp_scan(Dispatcher& table, const std::string& target_kind);
/// Copies between fragments whose layouts differ within each warp.
void add_shuffle_copy(Dispatcher& table, const std::string& target_kind);

}  // namespace tilec
