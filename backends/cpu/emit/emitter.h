#pragma once

#include <string>

#include "backends/cpu/architectures.h"
#include "tilec/ir/module.h"

namespace tilec::cpu {

/// LLVM IR with a BlockFunction for each device function. Throws a Diagnostic for an op that the CPU lacks.
/// For `mark_origins`, see "src/pass/origin_marks.h".
std::string emit_llvm_ir(const Module& lowered, const Architecture& architecture, bool mark_origins = false);

}  // namespace tilec::cpu
