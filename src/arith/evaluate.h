#pragma once

#include <optional>
#include <span>

#include "tilec/ir/expr.h"

namespace tilec {

/// The value of an integer or bool expression when each of `vars` has its entry of `values`.
/// Nothing if it needs anything else, such as another variable or a load.
std::optional<int64_t> evaluate(const Expr& expr, std::span<const Var> vars, std::span<const int64_t> values);

}  // namespace tilec
