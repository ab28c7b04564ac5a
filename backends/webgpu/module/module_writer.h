#pragma once

#include <span>

#include "tilec/ir/module.h"
#include "tilec/ir/target.h"

namespace tilec::webgpu {

struct ModuleVersion {
  Module lowered;
  std::string wgsl;
};

/// An ES module whose calls take the first version whose assumptions hold.
std::string module_script(std::span<const ModuleVersion> versions, const Target& target);
/// Its TypeScript declarations.
std::string module_types(const Module& lowered);

}  // namespace tilec::webgpu
