#pragma once

#include "tilec/pass/pass.h"

// The CUDA back end's own passes. Each is described where it is defined.

namespace tilec::cuda {

Pass pack_conversions();

}  // namespace tilec::cuda
