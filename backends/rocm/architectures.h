#pragma once

#include <string_view>

#include "tilec/ir/target.h"

namespace tilec::rocm {

/// The target of an architecture such as "gfx942". Throws UsageError for an unknown one.
Target target_of(std::string_view arch);

/// Throws a Diagnostic, which says that `what` needs the architectures with the feature, unless the target is one.
void require_feature(const Target& target, std::string_view feature, std::string_view what);

/// The vector registers that each thread of a block of that many can have.
int64_t registers_per_thread(const Target& target, int64_t threads);

}  // namespace tilec::rocm
