#pragma once

#include "tilec/ir/module.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// A List of the assumptions that AssumeAlignedArguments is not to make of a function, by number. Those of
/// `usual_sizes` come first, and then one for the address of each parameter.
inline constexpr const char* kWaivedAssumptionsAttr = "tilec_waived_assumptions";

/// What that pass assumes of a function's run-time sizes.
Exprs usual_sizes(const PrimFunc& func, int64_t alignment);

/// The conditions on run-time sizes under which every row of a tensor starts on a multiple of `alignment` bytes.
Exprs rows_are_aligned(const Buffer& tensor, int64_t alignment);

/// Declares that the chosen tensors start on such a multiple, where a launch can check that.
PrimFunc with_aligned_tensors(const PrimFunc& func, int64_t alignment, FunctionRef<bool(const Buffer&)> is_chosen);

}  // namespace tilec
