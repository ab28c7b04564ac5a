#pragma once

#include "src/arith/facts.h"

namespace tilec {

/// An expression with the same value wherever `facts` hold. Integer sums are collected, divisions by constants are
/// taken apart, and comparisons are decided or reduced. Floats are only folded. If nothing is gained, the same node.
Expr simplify(const Expr& expr, const Facts& facts);

}  // namespace tilec
