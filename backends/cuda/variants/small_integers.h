#pragma once

#include "src/arith/facts.h"
#include "tilec/ir/stmt.h"
#include "tilec/support/function_ref.h"

namespace tilec::cuda {

/// The two lanes of a vectorised loop that share a word.
struct LanePair {
  const Facts& facts;
  /// A value of the loop, in the lower (0) or the upper (1) lane.
  FunctionRef<Expr(const Expr& value, int half)> in_lane;
  /// A view of a buffer as uint32, or null if it is not whole words of registers.
  FunctionRef<Buffer(const Buffer& bytes)> words_of;
};

/// The low halves of both lanes' integers, as a word.
Expr side_by_side(const Expr& value, const LanePair& lanes);

/// Both lanes' integers as a pair of 16-bit floats, with no conversion instruction. Null if they might not fit the
/// mantissa.
Expr small_integers_as_halves(const Expr& value, DType half, const LanePair& lanes);

}  // namespace tilec::cuda
