#include "src/arith/evaluate.h"

#include "src/ir/arithmetic.h"
#include "tilec/ir/operators.h"

namespace tilec {

std::optional<int64_t> evaluate(const Expr& expr, std::span<const Var> vars, std::span<const int64_t> values) {
  if (is_float(expr.dtype())) return std::nullopt;
  const auto operand = [&](const Expr& of) -> std::optional<Scalar> {
    const auto value = evaluate(of, vars, values);
    return value ? std::optional(Scalar::from_int(of.dtype(), *value)) : std::nullopt;
  };
  if (const auto* operation = expr.as<Binary>()) {
    const auto a = operand(operation->a);
    const auto b = a ? operand(operation->b) : a;
    return b ? std::optional(apply(operation->op, *a, *b).as_int()) : std::nullopt;
  }
  if (const auto* operation = expr.as<Unary>()) {
    const auto a = operand(operation->a);
    return a ? std::optional(apply(operation->op, *a).as_int()) : std::nullopt;
  }
  if (const auto* conversion = expr.as<Cast>()) {
    const auto a = operand(conversion->value);
    return a ? std::optional(a->cast(conversion->dtype).as_int()) : std::nullopt;
  }
  if (const auto* select = expr.as<Select>()) {
    const auto condition = evaluate(select->condition, vars, values);
    if (!condition) return std::nullopt;
    return evaluate(*condition != 0 ? select->true_value : select->false_value, vars, values);
  }
  for (size_t i = 0; i < vars.size(); ++i) {
    if (vars[i].same_as(expr)) return values[i];
  }
  return constant_of(expr);
}

}  // namespace tilec
