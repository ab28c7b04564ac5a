#pragma once

#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// Stands for any greater number of cycles, and for those of a loop whose length is not known.
inline constexpr int64_t kManyCycles = int64_t{1} << 30;

/// Roughly how long a lowered statement takes.
int64_t cycles_of(const Stmt& stmt);

}  // namespace tilec::cpu
