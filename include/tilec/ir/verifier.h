#pragma once

#include "tilec/ir/module.h"

namespace tilec {

/// Checks scoping, types, ranks, and what each function's form allows. Throws a Diagnostic at the first breach.
void verify(const Module& module);

}  // namespace tilec
