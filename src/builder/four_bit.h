#pragma once

#include "src/builder/state.h"

// No finished function has a 4-bit type. A value of one lives in its *carrier*, a type that holds each such value
// exactly. A *code* is its four bits in a uint8. A *packed* buffer has two codes in each byte along its last axis, the
// even element in the low bits.

namespace tilec::T {

/// int8, uint8 or float16. Any other type is its own carrier.
DType carrier_of(DType dtype);

/// The code of `value` cast to the 4-bit `dtype`. For float4 it holds `value` four times.
Expr to_code(DType dtype, const Expr& value);
/// The value, in the carrier, of the low four bits of a uint8.
Expr from_code(DType dtype, const Expr& code);

/// Half of `value` if it is plainly even, else null. `lets` gives the values of variables.
Expr exact_half(const Expr& value, const LetValues& lets);

/// A parallel loop that fills whole bytes of a packed buffer: each iteration does the work of two of another loop.
struct PairedLoop {
  Parallel loop;  ///< its body is only the Lets of both
  Store low;
  Store high;
};
/// Nothing unless the loop is Lets and one Store, and neighbours along its last axis store the two halves of a byte.
std::optional<PairedLoop> pair_iterations(const Parallel& loop, LetValues lets);

/// The same function without 4-bit types. Global buffers are packed, and so is storage that is seen under two types,
/// and shared tiles that only copies of tensors fill. Other buffers hold carriers.
PrimFunc lower_four_bit_types(const PrimFunc& func);

}  // namespace tilec::T
