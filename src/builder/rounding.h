#pragma once

#include "tilec/ir/expr.h"

namespace tilec::T {

enum class Rounding : uint8_t { Default, Nearest, TowardZero, Up, Down, Stochastic };

struct CastOptions {
  Rounding rounding = Rounding::Default;
  /// Without it, a magnitude beyond the largest of a float8 becomes infinity, or NaN where there is none.
  bool saturates = true;
  Expr random_bits;  ///< for Stochastic
};

/// Whether a plain Cast does it.
bool is_plain_cast(DType from, DType to, const CastOptions& options);

/// A cast as docs/language.md defines it, in operations that every target has. It holds `value` many times.
Expr rounded_cast(DType dtype, const Expr& value, const CastOptions& options);

}  // namespace tilec::T
