#pragma once

#include "backends/cpu/runtime/toolchain.h"

namespace tilec::cpu {

/// Links an object without LLVM, which takes longer to open than all the rest of a cache hit. It knows only what the
/// code generator writes for x86-64, and gives null for anything else.
std::unique_ptr<LinkedCode> link_directly(std::string_view object);

}  // namespace tilec::cpu
