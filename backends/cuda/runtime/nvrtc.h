#pragma once

#include <string>

#include "tilec/runtime/backend.h"

namespace tilec::cuda {

/// Compiles CUDA source to PTX or to a cubin. Throws Unavailable without NVRTC, and a Diagnostic with its log if it
/// refuses the source. Otherwise `log`, if it is given, gets that.
std::string compile_with_nvrtc(const std::string& source, const PassContext& context, const BuildOptions& options,
                               std::string* log = nullptr);

/// Tells one NVRTC from another, as a rule without loading it, which takes longer than a cache hit. Empty if there is
/// none.
std::string nvrtc_identity();

/// Throws Unavailable if the only NVRTC is of a later major release than the driver, which cannot load what it builds.
void require_nvrtc_to_suit_driver();

}  // namespace tilec::cuda
