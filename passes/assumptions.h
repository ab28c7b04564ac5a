#pragma once

#include "tilec/ir/module.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// The conditions on run-time sizes under which every row of a tensor starts on a multiple of `alignment` bytes.
Exprs rows_are_aligned(const Buffer& tensor, int64_t alignment);

/// Declares that the chosen tensors start on such a multiple, where a launch can check that.
PrimFunc with_aligned_tensors(const PrimFunc& func, int64_t alignment, FunctionRef<bool(const Buffer&)> is_chosen);

}  // namespace tilec
