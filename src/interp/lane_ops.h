#pragma once

#include <cstdint>

#include "src/interp/lanes.h"
#include "tilec/ir/expr.h"

// Operators on registers. A register holds the bits of one Scalar for each thread. The meaning is that of
// "src/ir/arithmetic.h" and Scalar::cast; the common types have loops of their own that give the same bits.

namespace tilec::interp {

void apply_binary(BinaryOp op, DType operands, const Lanes& lanes, uint64_t* out, const uint64_t* a, const uint64_t* b);
void apply_cast(DType from, DType to, const Lanes& lanes, uint64_t* out, const uint64_t* a);

}  // namespace tilec::interp
