#pragma once

#include <vector>

#include "tilec/ir/op.h"

// The ops of the common dialect, which every back end implements.

namespace tilec {

/// Pure functions: exp, sqrt, abs, reinterpret and their kin.
std::vector<Op> math_ops();

/// Barriers, shuffles, wide moves and printing.
std::vector<Op> thread_ops();

}  // namespace tilec
