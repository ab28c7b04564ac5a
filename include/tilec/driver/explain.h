#pragma once

#include <map>
#include <string>

#include "tilec/cost/explanation.h"
#include "tilec/driver/compile.h"

namespace tilec {

struct ExplainOptions {
  /// Scalar parameters and run-time sizes, by name. One that is missing is made up, and the explanation says so.
  std::map<std::string, Scalar> values;
  /// Whether to run the vendor's toolchain, if it is there, for the real registers and spills.
  bool assembles = true;
};

/// Compiles the kernel and says what it costs. It needs no device and no tensors.
Explanation explain(const Module& module, const CompileOptions& options = {}, const ExplainOptions& how = {});

}  // namespace tilec
