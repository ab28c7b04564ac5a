#pragma once

#include "tilec/script/load.h"

namespace tilec {

/// The leading parameters of an eager kernel that have no define and no default, and so must be given in a call.
/// They are known before the kernel can be built. Any other kind of kernel needs no inputs to be built, and gives none.
std::vector<std::string> open_parameters(const std::string& path, const LoadOptions& options);

}  // namespace tilec
