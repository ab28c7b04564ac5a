#pragma once

#include <memory>

#include "tilec/runtime/backend.h"

namespace tilec::cuda {

/// These concern the first visible GPU, and throw Unavailable if there is none.
std::shared_ptr<Device> open_device();
Target device_target();

}  // namespace tilec::cuda
