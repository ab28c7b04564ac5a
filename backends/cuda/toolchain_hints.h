#pragma once

#include <optional>
#include <unordered_set>

#include "tilec/ir/stmt.h"
#include "tilec/ir/target.h"

// What NVRTC and ptxas cannot see for themselves. No answer here changes what a kernel computes.

namespace tilec::cuda {

/// How many blocks ptxas is to divide all the registers of a multiprocessor among. With 0 it saves them, so that many
/// blocks fit.
int64_t resident_blocks(const Launch& launch, const Target& target);

/// How far to unroll a serial loop; 0 leaves that to NVRTC.
int64_t trips_at_once(const For& loop);

/// The branches `thread < n` and `thread >= n` that whole warps reach and take. Unless it is told so, ptxas allows for
/// divergence in them, and keeps nothing in uniform registers.
std::unordered_set<const If*> branches_by_warps(const Launch& launch);

/// The `n` of a branch `thread == n` in which a producer issues tensor copies. Unless it is told that one lane does,
/// ptxas wraps each in a loop over the lanes. Told so in a warp that has other work, it takes that work for divergent.
std::optional<int64_t> lone_issuer(const If& branch, const Var& thread);

}  // namespace tilec::cuda
