#pragma once

#include "tilec/ir/builder.h"

namespace tilec::T {

/// A loop's body with a `pipeline_step` before each step. It is unchanged if all but one of the steps are loads, whose
/// places say no more than how far ahead they run.
Stmt with_step_marks(const Stmt& body, const Var& counter, const std::vector<StepPlace>& places);

}  // namespace tilec::T
