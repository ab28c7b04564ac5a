#pragma once

#include "backends/common/c_emitter.h"

// float64 for a target that has none. A value is held as its bits, and each operation is a function on integers that
// rounds as the hardware would.

namespace tilec {

/// Whether the expression itself, apart from its operands, computes on or gives a float64.
bool computes_in_float64(const Expr& value);
/// Whether `soft_float64` can write it: a conversion, a comparison, + - * /, an extremum, `abs` or a test of its class.
bool has_soft_form(const Expr& value);
std::string soft_float64(const Expr& value, CEmitter& out);

}  // namespace tilec
