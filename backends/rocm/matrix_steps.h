#pragma once

#include "backends/common/matrix_gemm.h"
#include "backends/rocm/ops/matrix_instructions.h"

namespace tilec::rocm {

/// A step of several instructions, in which a lane takes its part of the depth in runs of `run` elements. The gemm's B
/// is the instruction's first operand.
MatrixStep make_step(const MatrixInstruction& instruction, int64_t instructions, int64_t run);

/// Adds `rocm.mfma` and `rocm.wmma`.
void add_matrix_gemms(Dispatcher& table);

}  // namespace tilec::rocm
