#pragma once

#include "tilec/ir/builder.h"

namespace tilec::script {

/// Whether the lanes of a vector are one operation, on operands that may differ.
bool share_an_operation(const Exprs& lanes);

/// A new local array that holds the lanes. What they have in common is computed in one vectorised loop, which is how
/// later passes know a vector, and give it wide accesses and packed instructions.
Buffer hold_lanes(T::Builder& builder, const std::string& name, const Exprs& lanes, DType dtype);

}  // namespace tilec::script
