#pragma once

#include "tilec/ir/target.h"

namespace tilec::webgpu {

/// What a shader may ask of an adapter. Its text is the architecture of a target, such as "f16+subgroups32".
struct Profile {
  bool has_f16 = false;
  int64_t subgroup = 1;  ///< invocations that every subgroup has at least; 1 for no subgroups
  int64_t shared_bytes = 32768;
  int64_t threads = 1024;
  int64_t bindings = 16;  ///< storage buffers of one kernel

  /// Throws UsageError.
  static Profile parse(std::string_view arch);
  static Profile of(const Target& target) { return parse(target.arch); }

  Target target() const;
};

}  // namespace tilec::webgpu
