#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::cpu {

/// This machine's processor. Throws Unavailable without the code generator or OpenMP.
std::shared_ptr<Device> open_processor();

}  // namespace tilec::cpu
