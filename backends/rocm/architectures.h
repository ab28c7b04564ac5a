#pragma once

#include <string_view>

#include "tilec/ir/target.h"

namespace tilec::rocm {

/// The target of an architecture such as "gfx942". Throws UsageError for an unknown one.
Target target_of(std::string_view arch);

/// The vector registers that each thread of a block of that many can have.
int64_t registers_per_thread(const Target& target, int64_t threads);

}  // namespace tilec::rocm
