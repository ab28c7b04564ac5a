// Finding the stores that fill both halves of a byte.

#include "src/four_bit/pairs.h"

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

std::optional<PairedLoop> pair_iterations(const Parallel& loop, LetValues lets) {
  const Stmts body = statements_of(loop.body);
  const bool is_plain =
      !body.empty() && body.back().as<Store>() != nullptr && std::all_of(body.begin(), body.end() - 1, is_plain_let);
  const Expr pairs = exact_half(loop.extents.back(), lets);
  if (!is_plain || !pairs || loop.loop_layout) return std::nullopt;

  const Var& last = loop.vars.back();
  Stmts definitions;
  const auto iteration = [&](int half) {
    Substitution renaming{{last.get(), last * 2 + half}};
    for (const Stmt& stmt : std::span(body).first(body.size() - 1)) {
      const Let& let = *stmt.as<Let>();
      const Var var(let.var.name(), let.var.dtype(), let.var.span());
      const Expr& value = lets[var.get()] = substitute(let.value, renaming);
      definitions.emplace_back(Let{value, var}, stmt.span());
      renaming[let.var.get()] = var;
    }
    return *substitute(body.back(), renaming).as<Store>();
  };
  PairedLoop paired{loop, iteration(0), iteration(1)};
  if (!share_a_byte(paired.low.indices, paired.high.indices, lets)) return std::nullopt;
  paired.loop.extents.back() = pairs;
  paired.loop.body = seq(definitions);
  return paired;
}

}  // namespace tilec::T
