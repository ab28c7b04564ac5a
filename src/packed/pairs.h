#pragma once

#include "src/builder/state.h"

namespace tilec::T {

/// Two neighbouring iterations of a loop, which fill a byte of a packed buffer, as one of a loop that is half as long.
struct PairedIterations {
  Expr extent;
  Stmt lets;  ///< of both
  Store low;
  Store high;
};
/// Of independent iterations with `var` from 0. Nothing unless `body` is Lets and one Store, and neighbours store the
/// two halves of a byte.
std::optional<PairedIterations> pair_iterations(const Var& var, const Expr& extent, const Stmt& body, LetValues lets);

}  // namespace tilec::T
