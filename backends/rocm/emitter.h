#pragma once

#include "passes/scalars/legal_forms.h"
#include "tilec/ir/module.h"
#include "tilec/ir/target.h"

namespace tilec::rocm {

/// HIP source that needs no header and no device library.
std::string emit_source(const Module& lowered, const Target& target, bool mark_origins);

/// What the emitter prints with no help.
ScalarRules emitter_rules();

}  // namespace tilec::rocm
