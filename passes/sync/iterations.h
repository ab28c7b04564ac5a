#pragma once

#include "src/analysis/uniformity.h"

namespace tilec {

/// Whether it is certain that no two threads touch one element of shared memory in different iterations of a loop, one
/// of them writing. It tries every thread with every value of the counters, if there are few enough.
bool keeps_iterations_apart(const For& loop, const Var& thread, const ThreadRange& group, const Uniformity& uniformity);

}  // namespace tilec
