#pragma once

#include "src/debug/stage_checker.h"

namespace tilec {

/// Runs one pass on `module`, replaces it by the result, and checks that. A Diagnostic of the pass goes through.
Finding run_and_check(const Pass& pass, Module& module, PassContext context, StageChecker& checker);

}  // namespace tilec
