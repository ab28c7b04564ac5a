#pragma once

#include "passes/schedule/machinery.h"

namespace tilec::cuda {

/// cp.async, TMA, wgmma and tcgen05, as the scheduler sees them.
Machinery machinery();

}  // namespace tilec::cuda
