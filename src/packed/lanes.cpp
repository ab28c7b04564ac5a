#include "src/packed/lanes.h"

#include "src/builder/state.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

Exprs operands_of(const Expr& value) {
  Exprs operands;
  for_each_child(value, [&](const Object& child) {
    if (is_expr(child.kind())) operands.push_back(downcast<Expr>(child));
  });
  return operands;
}

Expr with_operands(const Expr& value, const Exprs& operands) {
  size_t next = 0;
  return map_children(value,
                      [&](const Object& child) { return is_expr(child.kind()) ? Object(operands[next++]) : child; });
}

/// The constant by which each integer exceeds the one before, if there is one.
std::optional<int64_t> step_between(const Exprs& scalars) {
  if (!is_index_type(scalars[0].dtype())) return std::nullopt;
  const std::optional<int64_t> step = constant_of(T::difference(scalars[1], scalars[0]));
  for (size_t n = 2; step && n < scalars.size(); ++n) {
    if (constant_of(T::difference(scalars[n], scalars[n - 1])) != step) return std::nullopt;
  }
  return step;
}

Expr lane_of_shuffle(const Expr& vector, const Expr& lane) {
  if (constant_of(lane)) {
    const Expr chosen = extract_lane(vector, lane, vector.span());
    const auto* within = chosen.as<ExtractLane>();
    return within != nullptr ? lane_of(within->vector, within->lane) : chosen;
  }
  const Exprs scalars = all_lanes(vector);
  if (Expr common = in_one_expression(scalars, lane)) return common;
  Expr chosen = scalars.back();
  for (int64_t n = std::ssize(scalars) - 1; n-- > 0;) chosen = if_then_else(equal(lane, n), scalars[n], chosen);
  return chosen;
}

Expr lane_of_bits(const Expr& source, DType part, const Expr& lane) {
  const int from = bits_of(lane_type(source.dtype()));
  const int to = bits_of(part);
  if (from > to) return split(lane_of(source, floordiv(lane, from / to)), part, floormod(lane, from / to));
  Exprs parts;
  for (int n = 0; n < to / from; ++n) parts.push_back(lane_of(source, lane * (to / from) + n));
  return reinterpret(part, make_vector(parts));
}

}  // namespace

DType dtype_of(const Object& node) {
  if (const auto* buffer = node.as<BufferNode>()) return buffer->dtype;
  return is_expr(node.kind()) ? downcast<Expr>(node).dtype() : DType::Void;
}

Expr lane_of(const Expr& vector, const Expr& lane) {
  if (!is_vector(vector.dtype())) return vector;
  const DType dtype = lane_type(vector.dtype());
  if (vector.kind() == NodeKind::Shuffle) return lane_of_shuffle(vector, lane);
  if (const Call* bits = as_call(vector, "reinterpret")) return lane_of_bits(bits->args[0], dtype, lane);
  if (const auto* var = vector.as<VarNode>())
    throw error(vector.span(), "the vector '{}' has no value here", var->name);
  if (vector.kind() == NodeKind::Load)
    throw error(vector.span(), "a buffer holds vectors; LowerPackedBuffers must run first");
  Exprs operands = operands_of(vector);
  for (Expr& operand : operands) operand = lane_of(operand, lane);
  if (vector.kind() == NodeKind::Cast) return cast(dtype, operands[0], vector.span());
  if (const auto* applied = vector.as<Call>()) return {Call{dtype, applied->op, std::move(operands)}, vector.span()};
  return with_operands(vector, operands);
}

Exprs all_lanes(const Expr& vector) {
  Exprs scalars(lane_count(vector.dtype()));
  for (int64_t lane = 0; lane < std::ssize(scalars); ++lane) scalars[lane] = lane_of(vector, lane);
  return scalars;
}

Expr in_one_expression(const Exprs& scalars, const Expr& lane) {
  const Expr& first = scalars[0];
  if (std::ranges::all_of(scalars, [&](const Expr& other) { return structural_equal(other, first); })) return first;
  if (const auto step = step_between(scalars))
    return first + cast(first.dtype(), lane) * make_int(first.dtype(), *step);
  Exprs operands = operands_of(first);
  std::vector<Exprs> by_operand(operands.size());
  for (const Expr& scalar : scalars) {
    const Exprs own = operands_of(scalar);
    if (own.empty() || scalar.kind() != first.kind() ||
        !std::ranges::equal(own, operands, {}, &Expr::dtype, &Expr::dtype) ||
        !structural_equal(with_operands(scalar, operands), first))
      return {};
    for (size_t n = 0; n < own.size(); ++n) by_operand[n].push_back(own[n]);
  }
  for (size_t n = 0; n < operands.size(); ++n) {
    operands[n] = in_one_expression(by_operand[n], lane);
    if (!operands[n]) return {};
  }
  return with_operands(first, operands);
}

Expr split(const Expr& whole, DType part, const Expr& lane) {
  return extract_lane(reinterpret(vector_of(part, bits_of(whole.dtype()) / bits_of(part)), whole), lane, whole.span());
}

Expr whole_of_split(const Expr& value) {
  const auto* one = value.as<ExtractLane>();
  const Call* bits = one != nullptr ? as_call(one->vector, "reinterpret") : nullptr;
  return bits != nullptr && !is_vector(bits->args[0].dtype()) ? bits->args[0] : Expr();
}

Exprs parts_of_join(const Expr& value) {
  const Call* bits = as_call(value, "reinterpret");
  return bits != nullptr && !is_vector(value.dtype()) && is_vector(bits->args[0].dtype()) ? all_lanes(bits->args[0])
                                                                                          : Exprs();
}

}  // namespace tilec
