// Finding the stores that fill both halves of a byte.

#include "src/builder/four_bit.h"

namespace tilec::T {
namespace {

constexpr int kMostTermsHalved = 200;

Expr half_within(const Expr& value, const LetValues& lets, int& budget) {
  if (const auto known = constant_of(value)) return *known % 2 == 0 ? make_int(value.dtype(), *known / 2) : Expr();
  if (budget-- <= 0) return {};
  const auto half = [&](const Expr& part) { return half_within(part, lets, budget); };
  if (const auto bound = lets.find(value.get()); bound != lets.end())
    return half(bound->second) ? floordiv(value, 2) : Expr();
  if (const auto* conversion = value.as<Cast>(); conversion != nullptr && is_int(conversion->value.dtype()))
    return half(conversion->value) ? floordiv(value, 2) : Expr();
  const auto* step = value.as<Binary>();
  if (step == nullptr) return {};
  const Expr a = half(step->a);
  const Expr b = half(step->b);
  if (step->op == BinaryOp::Mul && (a || b)) return b ? step->a * b : a * step->b;
  if ((step->op == BinaryOp::Add || step->op == BinaryOp::Sub) && a && b) return binary(step->op, a, b);
  return {};
}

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

Expr exact_half(const Expr& value, const LetValues& lets) {
  int budget = kMostTermsHalved;
  return half_within(value, lets, budget);
}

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
