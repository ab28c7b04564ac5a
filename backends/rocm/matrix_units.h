#pragma once

#include "backends/common/matrix_gemm.h"
#include "backends/rocm/ops/intrinsics.h"

namespace tilec::rocm {

/// A step of several instructions. Under MFMA a lane takes its part of the depth in runs of `run` elements.
MatrixUnit make_unit(const MatrixInstruction& instruction, int64_t instructions, int64_t run);

/// Adds `rocm.mfma` and `rocm.wmma`.
void add_matrix_gemms(Dispatcher& table);

}  // namespace tilec::rocm
