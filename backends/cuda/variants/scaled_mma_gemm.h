#pragma once

#include "tilec/dispatch/dispatcher.h"
#include "tilec/support/function_ref.h"

namespace tilec::cuda {

struct ExpandedGemm {
  Stmt instructions;
  Buffer accumulator;
  FragmentLayout layout;  ///< that the instructions need it to have
};

/// Nothing unless the op is a block-scaled gemm on registers. Throws a Diagnostic if no instruction computes it.
std::optional<ExpandedGemm> expand_scaled_gemm(const Expr& op, FunctionRef<Site()> site);

}  // namespace tilec::cuda
