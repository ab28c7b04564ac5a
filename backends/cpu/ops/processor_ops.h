#pragma once

#include "tilec/ir/op.h"

namespace tilec::cpu {

/// `T.cpu_workers()` is the number of the processor's threads that share the launch's blocks. The interpreter has two.
inline constexpr const char* kWorkersOp = "cpu_workers";
/// `T.cpu_prefetch(place)` starts to bring a line into the cache. The place may lie outside its buffer.
inline constexpr const char* kPrefetchOp = "cpu_prefetch";
inline constexpr int64_t kLineBytes = 64;

std::vector<Op> processor_ops();

}  // namespace tilec::cpu
