#pragma once

#include <string>

#include "tilec/ir/module.h"
#include "tilec/ir/target.h"

namespace tilec {

/// The launch plan of a lowered module as JSON, for a host program that launches the kernels itself. docs/metal.md
/// describes the format.
std::string plan_json(const Module& lowered, const Target& target);

}  // namespace tilec
