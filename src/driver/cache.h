#pragma once

#include "tilec/driver/compile.h"

namespace tilec {

struct BuiltModule {
  Module lowered;        ///< without spans if it came from the cache
  bool assumes = false;  ///< whether the pass that makes assumptions ran
  std::string binary;
};

/// Lowers a module and runs the toolchain, unless the kernel cache has the result. `before_binary` is called once the
/// program is known to lower, so that a missing device is reported after a mistake and before the toolchain's work.
BuiltModule build_with_cache(
    const Module& module, const Target& target, const CompileOptions& options,
    const std::function<void()>& before_binary = [] {});

}  // namespace tilec
