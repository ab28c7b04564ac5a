#pragma once

#include "tilec/ir/stmt.h"

namespace tilec::cuda {

inline constexpr const char* kWgmmaVariant = "cuda.wgmma";
constexpr int64_t kWarpgroupSize = 128;
constexpr int64_t kWgmmaRows = 64;

/// The statement's fields if it is a gemm that was given to wgmma, else null.
const Gemm* as_wgmma(const Object& stmt);

/// Keeps a buffer's registers or memory up to this point.
Stmt hold(const Buffer& buffer);

}  // namespace tilec::cuda
