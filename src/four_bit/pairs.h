#pragma once

#include "src/builder/state.h"

namespace tilec::T {

/// A parallel loop that fills whole bytes of a packed buffer: each iteration does the work of two of another loop.
struct PairedLoop {
  Parallel loop;  ///< its body is only the Lets of both
  Store low;
  Store high;
};
/// Nothing unless the loop is Lets and one Store, and neighbours along its last axis store the two halves of a byte.
std::optional<PairedLoop> pair_iterations(const Parallel& loop, LetValues lets);

}  // namespace tilec::T
