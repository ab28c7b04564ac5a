#pragma once

#include "backends/common/c_emitter.h"

// Conversions of narrow floats in plain arithmetic, for targets that have no instruction for them.

namespace tilec {

/// The body of a function from `float x` to the bits of a bfloat16 or a float8.
std::string software_narrowing(DType to, CEmitter& out);
/// The body of a function from those `bits` to a float.
std::string software_widening(DType from, CEmitter& out);

}  // namespace tilec
