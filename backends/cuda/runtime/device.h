#pragma once

#include <memory>

#include "tilec/runtime/backend.h"

namespace tilec::cuda {

/// These concern the visible GPU of that number, and throw Unavailable if there is none.
std::shared_ptr<Device> open_device(int number = 0);
Target device_target(int number = 0);

}  // namespace tilec::cuda
