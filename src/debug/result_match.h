#pragma once

#include <optional>

#include "src/debug/drawn_inputs.h"
#include "src/debug/precision.h"
#include "tilec/debug/bisect.h"
#include "tilec/runtime/compare.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// One tensor before and after a pass, and what is known of how they may differ.
struct ResultPair {
  const Tensor& initial;  ///< before the run
  const Tensor& want;
  const Tensor& got;
  size_t parameter;
  Scale scale;
  const Pass& pass;
  const Precision& precision;
  const CheckOptions& options;
  /// `want`, had blocks and warps run backward.
  FunctionRef<Tensor()> run_backward;
  /// `want`, for inputs that `perturbed` has made with these arguments. Nothing if the program does not take them.
  FunctionRef<std::optional<Tensor>(double& amount, uint64_t seed)> run_perturbed;
};

struct Match {
  /// The elements that the pass must not have changed so much.
  std::optional<Difference> difference;
  /// If there are none: why the tensors differ in a way that is neither right nor wrong. Empty if they agree.
  std::string doubt;
};

/// The two must be equal, unless the pass changes rounding or they are sums of float atomics. Then they may differ by a
/// tolerance, and by what rounding the inputs does to the result.
Match match_results(const ResultPair& pair);

bool has_same_bytes(const Tensor& a, const Tensor& b);

}  // namespace tilec
