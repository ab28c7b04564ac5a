// Finding the stores that fill both halves of a byte.

#include "src/packed/pairs.h"

#include "src/builder/packed_buffers.h"

namespace tilec::T {
namespace {

bool is_plain_let(const Stmt& stmt) {
  const auto has_effect = [](const Object& node) {
    return node.as<Call>() != nullptr && node.as<Call>()->op->effect != Effect::Pure;
  };
  return stmt.as<Let>() != nullptr && !contains(stmt, has_effect);
}

bool share_a_byte(const Exprs& low, const Exprs& high, const LetValues& lets) {
  for (size_t axis = 0; axis < low.size(); ++axis) {
    const int64_t step = axis + 1 == low.size() ? 1 : 0;
    if (constant_of(difference(high[axis], low[axis], lets)) != step) return false;
  }
  return static_cast<bool>(exact_half(low.back(), lets));
}

}  // namespace

std::optional<PairedIterations> pair_iterations(const Var& var, const Expr& extent, const Stmt& body, LetValues lets) {
  const Stmts steps = statements_of(body);
  const bool is_plain = !steps.empty() && steps.back().as<Store>() != nullptr &&
                        std::all_of(steps.begin(), steps.end() - 1, is_plain_let);
  const Expr pairs = exact_half(extent, lets);
  if (!is_plain || !pairs) return std::nullopt;

  Stmts definitions;
  const auto iteration = [&](int half) {
    Substitution renaming{{var.get(), var * 2 + half}};
    for (const Stmt& stmt : std::span(steps).first(steps.size() - 1)) {
      const Let& let = *stmt.as<Let>();
      const Var own(let.var.name(), let.var.dtype(), let.var.span());
      const Expr& value = lets[own.get()] = substitute(let.value, renaming);
      definitions.emplace_back(Let{value, own}, stmt.span());
      renaming[let.var.get()] = own;
    }
    return *substitute(steps.back(), renaming).as<Store>();
  };
  PairedIterations paired{.extent = pairs, .low = iteration(0), .high = iteration(1)};
  if (!share_a_byte(paired.low.indices, paired.high.indices, lets)) return std::nullopt;
  paired.lets = seq(definitions);
  return paired;
}

}  // namespace tilec::T
