#include "src/ir/shuffles.h"

#include "tilec/ir/operators.h"

namespace tilec {

std::optional<int64_t> butterfly_mask(const Call& shuffle) {
  const int64_t mask = constant_of(shuffle.args[1]).value_or(-1);
  const bool stays_inside = mask >= 0 && mask < constant_of(shuffle.args[2]).value_or(0);
  return shuffle.op->name == "shfl_xor" && stays_inside ? std::optional(mask) : std::nullopt;
}

Expr source_lane(const Call& shuffle, const Expr& thread) {
  if (const auto mask = butterfly_mask(shuffle)) return thread ^ *mask;
  const std::string& name = shuffle.op->name;
  const Expr n = cast(DType::Int32, shuffle.args[1]);
  const Expr width = cast(DType::Int32, shuffle.args[2]);
  const Expr own = thread & (width - 1);
  if (name == "shfl_sync") return thread - own + (n & (width - 1));
  const Expr other = name == "shfl_xor" ? own ^ n : name == "shfl_up" ? own - n : own + n;
  return if_then_else(logical_and(other >= 0, other < width), thread - own + other, thread);
}

}  // namespace tilec
