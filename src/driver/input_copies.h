#pragma once

#include <optional>

#include "tilec/runtime/backend.h"

namespace tilec {

/// If a parameter that is only read is given the very tensor that another writes: the arguments with a copy for it,
/// made on `stream`. The kernel then gives what it would for two tensors, in whatever order its blocks touch the
/// elements.
std::optional<Arguments> with_inputs_copied(std::span<const Parameter> parameters, std::span<const Argument> arguments,
                                            Device& device, Stream stream);

}  // namespace tilec
