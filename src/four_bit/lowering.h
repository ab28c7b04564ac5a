#pragma once

#include "tilec/ir/module.h"

namespace tilec {

/// The same function without 4-bit types. Global buffers are packed, and so is storage that is seen under two types,
/// and shared tiles that only copies of tensors fill. Other buffers hold a wider type. Throws a Diagnostic for what
/// cannot be done on 4 bits.
PrimFunc lower_four_bit_types(const PrimFunc& func);

}  // namespace tilec
