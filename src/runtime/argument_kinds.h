#pragma once

#include "tilec/runtime/signature.h"

namespace tilec {

/// The first checks of bind_arguments, on the arguments that are given: each one's kind, type and rank. After them, a
/// wrong input cannot pass for a size that is missing from an output.
void check_kinds_given(std::span<const Parameter> parameters, std::span<const Argument> arguments);

}  // namespace tilec
