#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/runtime/signature.h"

namespace tilec {

Scalar HostValues::evaluate(const Expr& expr) const {
  if (const auto value = scalar_of(expr)) return *value;
  if (const auto* var = expr.as<VarNode>()) {
    const auto found = values_.find(expr.get());
    if (found != values_.end()) return found->second;
    throw error(expr.span(), "the value of '{}' does not follow from the arguments", var->name)
        .help("pass a tensor whose shape or strides hold it");
  }
  if (const auto* cast = expr.as<Cast>()) return evaluate(cast->value).cast(cast->dtype);
  if (const auto* unary = expr.as<Unary>()) return apply(unary->op, evaluate(unary->a));
  if (const auto* binary = expr.as<Binary>()) return apply(binary->op, evaluate(binary->a), evaluate(binary->b));
  if (const auto* select = expr.as<Select>()) {
    return evaluate(evaluate(select->condition).bits != 0 ? select->true_value : select->false_value);
  }
  const auto* call = expr.as<Call>();
  if (call == nullptr || call->op->evaluate == nullptr) {
    throw error(expr.span(), "outside T.Kernel, a value may depend only on scalar arguments and sizes");
  }
  std::vector<Scalar> args;
  args.reserve(call->args.size());
  for (const Expr& arg : call->args) args.push_back(evaluate(arg));
  return call->op->evaluate(call->dtype, args);
}

Extents HostValues::evaluate(const Exprs& sizes) const {
  Extents values;
  values.reserve(sizes.size());
  for (const Expr& size : sizes) values.push_back(evaluate(size).as_int());
  return values;
}

Extents HostValues::strides_of(const Buffer& buffer) const {
  return buffer->strides.empty() ? dense_strides(evaluate(buffer->shape)) : evaluate(buffer->strides);
}

Extents HostValues::choose_strides(const Buffer& buffer) {
  const Extents shape = evaluate(buffer->shape);
  int64_t dense = 1;
  for (size_t axis = buffer->strides.size(); axis-- > 0;) {
    const Var var = downcast<Var>(buffer->strides[axis]);
    if (var && !has(var)) set(var, Scalar::from_int(var.dtype(), dense));
    dense = std::max(dense, evaluate(buffer->strides[axis]).as_int() * shape[axis]);
  }
  return strides_of(buffer);
}

}  // namespace tilec
