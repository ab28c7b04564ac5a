#pragma once

#include "passes/schedule/machinery.h"

namespace tilec::cuda {

/// cp.async, TMA and wgmma, as the scheduler sees them.
Machinery machinery();

}  // namespace tilec::cuda
