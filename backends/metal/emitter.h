#pragma once

#include "passes/scalars/legal_forms.h"
#include "tilec/pass/pass.h"

namespace tilec::metal {

/// Metal Shading Language 3.0, to be compiled without fast math. Parameter n of a device function is `[[buffer(n)]]`.
std::string emit_source(const Module& lowered, const PassContext& context);

/// What the emitter prints with no help.
ScalarRules emitter_rules();

}  // namespace tilec::metal
