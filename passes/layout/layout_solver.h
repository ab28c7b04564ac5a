#pragma once

#include <unordered_map>

#include "passes/layout/loop_layouts.h"
#include "passes/layout/placement.h"

namespace tilec {

struct LayoutSolution {
  /// By buffer.
  std::unordered_map<const Node*, FragmentLayout> layouts;
  /// Fragments that cannot stay in registers. If there are any, `layouts` is of no use.
  StorageSet impossible;
};

/// What becomes of a fragment that is updated atomically.
enum class Reducers : uint8_t { Ignored, Shared };

/// Gives every fragment a layout: the user's first, then what gemms need, then what follows through loops and
/// reductions, and for the rest, largest loop first, an even spread. Conflicts are left for conversions to mend, and
/// fall to the ops that run least often.
/// A fragment that cannot stay in registers is moved to shared memory in `func`.
LayoutSolution settle_layouts(PrimFunc& func, PassContext& context, Reducers reducers);

/// How many consecutive iterations a thread should take when the narrowest element streamed has that size.
int64_t run_length(int64_t narrowest_bytes, const Target& target);

}  // namespace tilec
