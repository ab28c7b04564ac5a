#pragma once

#include <optional>

#include "tilec/ir/op.h"

namespace tilec::webgpu {

/// `webgpu_uniform(value)` is a bool that all threads of the block have alike. WGSL lets it decide whether a
/// barrier is reached. All threads must reach it.
inline constexpr std::string_view kUniformOp = "webgpu_uniform";
Op uniform_op();

/// Whether it is a barrier that the whole block must reach. Throws a Diagnostic for a barrier with a thread count.
bool is_block_barrier(const Call& applied);

bool is_shuffle(const Call& applied);
/// The constant by which a shuffle flips the bits of each lane's number, if that is all it does.
std::optional<int64_t> butterfly_mask(const Call& shuffle);
/// The thread that `thread` reads in a shuffle. Both may be counted from any multiple of the shuffle's width.
Expr source_lane(const Call& shuffle, const Expr& thread);

}  // namespace tilec::webgpu
