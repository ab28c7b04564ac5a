#pragma once

#include <string_view>

#include "tilec/ir/operators.h"

namespace tilec {

inline constexpr std::string_view kGridTooLarge = "an extent of the grid does not fit 32 bits";

/// Whether an extent of a grid has kept its value, if it is the cast of a wider integer.
inline Expr survives_narrowing(const Expr& extent) {
  const auto* narrowed = extent.as<Cast>();
  if (narrowed == nullptr || !is_int(narrowed->value.dtype())) return make_bool(true);
  return equal(cast(DType::Int64, extent), cast(DType::Int64, narrowed->value));
}

}  // namespace tilec
