#pragma once

#include "tilec/pass/pass.h"

namespace tilec::metal {

/// On tile form: refuses float64, and SIMD-group matrices that are taken apart.
Pass check_metal_types();
/// On synced form: refuses a barrier that some threads return before.
Pass check_early_returns();

}  // namespace tilec::metal
