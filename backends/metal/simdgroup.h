#pragma once

#include "backends/common/portable_emitter.h"
#include "tilec/ir/op.h"

// SIMD-group matrices. In the IR one of 8 x 8 is two adjacent elements of a local array in each of 32 lanes.

namespace tilec::metal {

constexpr int64_t kSimdWidth = 32;
constexpr int64_t kElementsPerLane = 2;

/// The ops, with their models.
std::vector<Op> simdgroup_ops();
/// The MSL for a call of one of them, or nothing for any other.
std::optional<std::string> emit_simdgroup_op(const Call& applied, PortableEmitter& out);

}  // namespace tilec::metal
