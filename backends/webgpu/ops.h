#pragma once

#include "tilec/ir/op.h"

namespace tilec::webgpu {

/// `webgpu_uniform(value)` is a bool that all threads of the block have alike. WGSL lets it decide whether a
/// barrier is reached. All threads must reach it.
inline constexpr std::string_view kUniformOp = "webgpu_uniform";
Op uniform_op();

/// Whether it is a barrier that the whole block must reach. Throws a Diagnostic for a barrier with a thread count.
bool is_block_barrier(const Call& applied);

}  // namespace tilec::webgpu
