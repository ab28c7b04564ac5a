#pragma once

#include <string>

#include "backends/common/c_emitter.h"

namespace tilec::cuda {

/// The names of helpers that convert between `float` and the bits of a narrower float, by an instruction.
std::string widening_function(DType from, CEmitter& out);
std::string narrowing_function(DType to, CEmitter& out);
/// The name of a helper that widens two float8, side by side, to two float16. The target must have "fp8".
std::string pair_widening_function(DType from, CEmitter& out);

}  // namespace tilec::cuda
