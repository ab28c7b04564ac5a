#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::rocm {

/// The first visible AMD GPU, and its target. Both throw Unavailable if there is none that Tilec can use.
std::shared_ptr<Device> open_device();
Target device_target();

}  // namespace tilec::rocm
