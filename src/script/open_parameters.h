#pragma once

#include "tilec/script/load.h"

namespace tilec {

/// The leading parameters of an eager kernel that have no define and no default, and so must be given in a call.
/// They are known before the kernel can be built. Any other kind of kernel needs no inputs to be built, and gives none.
std::vector<std::string> open_parameters(const std::string& path, const LoadOptions& options);

/// The names that `options.kernel` may have for a file with this text.
std::vector<std::string> kernel_names(std::string text, const LoadOptions& options, std::string name);

/// As load_source for a kernel file, except that a define which the kernel has no use for is no mistake.
Loaded load_with_spare_defines(std::string text, const LoadOptions& options, std::string name);

}  // namespace tilec
