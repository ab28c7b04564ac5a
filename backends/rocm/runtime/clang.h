#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::rocm {

/// A linked code object or its assembly. Throws Unavailable if there is no Clang that can make it.
std::string compile_with_clang(const std::string& source, const PassContext& context, Artifact artifact);

/// Changes when that Clang does. Empty if there is none.
std::string clang_identity();

}  // namespace tilec::rocm
