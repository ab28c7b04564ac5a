#pragma once

#include "passes/scalars/legal_forms.h"
#include "tilec/pass/pass.h"

namespace tilec::webgpu {

/// The lines by which a shader asks for features.
inline constexpr std::string_view kEnableF16 = "enable f16;";
inline constexpr std::string_view kEnableSubgroups = "enable subgroups;";

/// One WGSL module with an entry point for each device function. See "backends/webgpu/interface.h".
std::string emit_source(const Module& lowered, const PassContext& context);

/// What the emitter prints with no help.
ScalarRules emitter_rules();

}  // namespace tilec::webgpu
