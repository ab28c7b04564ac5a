#pragma once

#include <string>

#include "backends/common/c_emitter.h"
#include "tilec/ir/target.h"

namespace tilec::cuda {

/// The names of helpers that convert between `float` and the bits of a narrower float.
std::string widening_function(DType from, const Target& target, CEmitter& out);
std::string narrowing_function(DType to, const Target& target, CEmitter& out);
/// The name of a helper that widens two float8, side by side, to two float16. The target must have "fp8".
std::string pair_widening_function(DType from, CEmitter& out);

}  // namespace tilec::cuda
