#pragma once

#include <string>

#include "passes/scalars/legal_forms.h"
#include "tilec/ir/module.h"
#include "tilec/ir/target.h"

namespace tilec::cuda {

/// CUDA source that includes no header, with one `extern "C"` kernel for each device function.
std::string emit_source(const Module& lowered, const Target& target, bool mark_origins = false);

/// What the emitter prints with no help.
ScalarRules emitter_rules(const Target& target);

}  // namespace tilec::cuda
