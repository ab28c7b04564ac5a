#pragma once

#include "backends/common/c_emitter.h"

namespace tilec {

/// Defines a math function that the toolchain lacks or computes crudely, in terms of the emitter's other ones, and
/// returns its name. Throws a Diagnostic for one that it does not know.
std::string soft_math_function(const std::string& op, DType dtype, CEmitter& out);

}  // namespace tilec
