#pragma once

#include <llvm-c/Error.h>

#include "backends/cpu/runtime/toolchain.h"

namespace tilec::cpu {

/// Throws an InternalError for any failure.
void check(LLVMErrorRef failure, const char* action);

std::unique_ptr<LinkedCode> link_with_orc(const std::string& object);

}  // namespace tilec::cpu
