#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::rocm {

/// A visible AMD GPU, and its target. Both throw Unavailable if there is none that Tilec can use.
std::shared_ptr<Device> open_device(int number);
Target device_target(int number);

/// That of ROCm; 0 if there is no HIP runtime.
int runtime_major_version();

}  // namespace tilec::rocm
