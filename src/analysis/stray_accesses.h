#pragma once

#include "src/analysis/accesses.h"
#include "src/arith/interval.h"
#include "tilec/ir/module.h"

namespace tilec {

/// An access that provably leaves a shared, local or fragment buffer.
struct StrayAccess {
  Access access;
  Span span;
  size_t axis = 0;
  int64_t index = 0;  ///< one that it reaches, outside the buffer
  Interval range;     ///< holds all that it may reach
};

/// An access strays if it is outside whenever it runs, or if some iteration that is sure to run takes it there. A copy
/// or a fill may hang over the edge, and strays only if it always starts beyond it.
std::vector<StrayAccess> find_stray_accesses(const PrimFunc& func);

/// Throws a Diagnostic at the first of them.
void refuse_stray_accesses(const std::vector<StrayAccess>& strays);

}  // namespace tilec
