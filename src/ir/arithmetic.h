#pragma once

#include "tilec/ir/stmt.h"
#include "tilec/support/scalar.h"

// The meaning of the IR's operators on values. The constant folder and the interpreter both use it.

namespace tilec {

Scalar apply(UnaryOp op, Scalar a);
/// Dividing an integer by zero gives zero.
Scalar apply(BinaryOp op, Scalar a, Scalar b);

BinaryOp binary_op_of(Combiner combiner);
/// The value that changes nothing when combined: zero, minus infinity, and so on.
Scalar identity_of(Combiner combiner, DType dtype);

constexpr int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr int64_t floor_modulo(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }
constexpr int64_t ceil_divide(int64_t a, int64_t b) { return floor_divide(a + b - 1, b); }

}  // namespace tilec
