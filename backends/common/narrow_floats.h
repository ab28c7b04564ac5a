#pragma once

#include "backends/common/c_emitter.h"

// Conversions of narrow floats in plain arithmetic, for targets that have no instruction for them.

namespace tilec {

/// The body of a function from `float x` to the bits of a bfloat16 or a float of one byte.
std::string software_narrowing(DType to, CEmitter& out);
/// The body of a function from those `bits` to a float.
std::string software_widening(DType from, CEmitter& out);

/// Whether a conversion to a narrow float could give another result by way of the nearest float32.
constexpr bool may_round_twice(DType from, DType to) {
  return from == DType::Float64 || (is_int(from) && bits_of(from) >= 32 && to == DType::BFloat16);
}

/// A function that converts such a value to a float32 whose last bit is set if any was lost, so that rounding it again
/// rounds only once.
std::string odd_rounding_function(DType from, CEmitter& out);

/// A function of the bits of a float64 and a flag, which gives the nearest float32 or, with the flag, such an odd one.
std::string software_float64_narrowing(CEmitter& out);

}  // namespace tilec
