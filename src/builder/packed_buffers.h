#pragma once

#include "src/builder/state.h"

// A *packed* buffer has two 4-bit elements in each byte along its last axis, the even one in the low bits.

namespace tilec::T {

/// Half of `value` if it is plainly even, else null. `lets` gives the values of variables.
Expr exact_half(const Expr& value, const LetValues& lets);

/// The bytes of a 4-bit buffer. A run-time size that may be odd adds an assertion to `checks`, or throws a Diagnostic
/// if it depends on one of the `lets`.
BufferNode as_bytes(const Buffer& buffer, const LetValues& lets, Stmts& checks);

/// The lanes of a buffer of vectors, along a last axis that is longer by their number.
BufferNode as_lanes(const Buffer& buffer);

/// Whether two buffers on one storage have the same elements in the same places.
bool is_same_window(const Buffer& a, const Buffer& b);

/// Declares each tensor of vectors or of 4-bit elements as the lanes or the bytes that its argument holds, of which the
/// body has a view.
PrimFunc with_packed_parameters(const PrimFunc& func);

}  // namespace tilec::T
