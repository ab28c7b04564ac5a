#pragma once

#include <string>

#include "backends/common/c_emitter.h"
#include "tilec/ir/target.h"

namespace tilec::cuda {

/// The names of helpers that convert between `float` and the bits of a narrower float.
std::string widening_function(DType from, CEmitter& out);
std::string narrowing_function(DType to, const Target& target, CEmitter& out);

}  // namespace tilec::cuda
