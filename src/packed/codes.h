#pragma once

#include "tilec/ir/expr.h"

// Outside packed buffers, a 4-bit value is held in its *carrier*, a type that holds each such value exactly. Its *code*
// is its four bits in a uint8.

namespace tilec::T {

/// int8, uint8 or float16. Any other type is its own carrier.
DType carrier_of(DType dtype);

/// The code of `value` cast to the 4-bit `dtype`. For float4 it holds `value` four times.
Expr to_code(DType dtype, const Expr& value);
/// The value, in the carrier, of the low four bits of a uint8.
Expr from_code(DType dtype, const Expr& code);

}  // namespace tilec::T
