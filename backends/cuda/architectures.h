#pragma once

#include <string_view>

#include "tilec/ir/target.h"

namespace tilec::cuda {

/// The target of an architecture such as "sm_90a". Throws UsageError for an unknown one.
Target target_of(std::string_view arch);

/// The architecture to compile for on a device of that compute capability, such as 90.
std::string arch_of_device(int capability);

/// What to compile for to have a feature, for a message.
std::string architecture_with(std::string_view feature);

}  // namespace tilec::cuda
