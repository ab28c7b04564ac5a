#pragma once

#include "tilec/ir/module.h"

// Vector and 4-bit types leave the IR in two steps: first the buffers and variables that hold them, and then the
// values. Each throws a Diagnostic for what cannot be done in such a type.

namespace tilec {

/// The same function with buffers and variables of lanes in place of those of vectors. Every access is then to a
/// scalar, and each vector that is named or stored is computed by a vectorised loop over its lanes.
PrimFunc lower_vector_buffers(const PrimFunc& func);

/// The same function without buffers and variables of 4-bit types, once it has none of vectors. Global buffers are
/// packed, and so is storage that is seen under two types, and shared tiles that only copies of tensors fill. Others
/// hold a wider type. A 4-bit value is then a constant, a cast, a reinterpretation or a lane of a split.
PrimFunc lower_four_bit_buffers(const PrimFunc& func);

/// Both of those.
PrimFunc lower_packed_buffers(const PrimFunc& func);

/// The same statement in scalars of whole bytes, and in operations that every target has.
Stmt unpack_values(const Stmt& stmt);

/// Both steps.
PrimFunc without_packed_types(const PrimFunc& func);

/// Whether it is a value or a buffer of a vector or 4-bit type.
bool has_packed_type(const Object& node);

}  // namespace tilec
