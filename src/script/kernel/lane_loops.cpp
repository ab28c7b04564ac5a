#include "src/script/kernel/lane_loops.h"

#include "src/builder/state.h"
#include "tilec/ir/structural.h"

namespace tilec::script {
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

bool are_all_alike(const Exprs& lanes) {
  return std::ranges::all_of(lanes, [&](const Expr& lane) { return structural_equal(lane, lanes[0]); });
}

/// The constant by which each integer exceeds the one before, if there is one.
std::optional<int64_t> step_between(const Exprs& lanes) {
  if (!is_index_type(lanes[0].dtype())) return std::nullopt;
  const std::optional<int64_t> step = constant_of(T::difference(lanes[1], lanes[0]));
  for (size_t n = 2; step && n < lanes.size(); ++n) {
    if (constant_of(T::difference(lanes[n], lanes[n - 1])) != step) return std::nullopt;
  }
  return step;
}

Buffer hold_one_by_one(T::Builder& builder, const std::string& name, const Exprs& lanes, DType dtype) {
  const Buffer held = builder.alloc(name, {std::ssize(lanes)}, dtype, Scope::Local);
  for (int64_t lane = 0; lane < std::ssize(lanes); ++lane) builder.store(held, {lane}, lanes[lane]);
  return held;
}

/// The lanes as one expression of `lane`. Parts that have nothing in common are held in arrays first.
Expr in_one_expression(T::Builder& builder, const Exprs& lanes, const Var& lane) {
  if (are_all_alike(lanes)) return lanes[0];
  if (const auto step = step_between(lanes))
    return lanes[0] + cast(lanes[0].dtype(), lane) * make_int(lanes[0].dtype(), *step);
  if (!share_an_operation(lanes)) return Load{hold_one_by_one(builder, "lanes", lanes, lanes[0].dtype()), {lane}};
  std::vector<Exprs> by_operand(operands_of(lanes[0]).size());
  for (const Expr& value : lanes) {
    const Exprs operands = operands_of(value);
    for (size_t n = 0; n < operands.size(); ++n) by_operand[n].push_back(operands[n]);
  }
  Exprs operands;
  operands.reserve(by_operand.size());
  for (const Exprs& operand : by_operand) operands.push_back(in_one_expression(builder, operand, lane));
  return with_operands(lanes[0], operands);
}

}  // namespace

bool share_an_operation(const Exprs& lanes) {
  // An operand that may not be evaluated cannot be held beforehand.
  const auto* operation = lanes[0].as<Binary>();
  const auto* applied = lanes[0].as<Call>();
  if (lanes[0].kind() == NodeKind::Select || (applied != nullptr && applied->op->effect != Effect::Pure) ||
      (operation != nullptr && (operation->op == BinaryOp::And || operation->op == BinaryOp::Or)))
    return false;
  const Exprs first = operands_of(lanes[0]);
  return !first.empty() && std::ranges::all_of(lanes, [&](const Expr& lane) {
    return lane.kind() == lanes[0].kind() &&
           std::ranges::equal(operands_of(lane), first, {}, &Expr::dtype, &Expr::dtype) &&
           structural_equal(with_operands(lane, first), lanes[0]);
  });
}

Buffer hold_lanes(T::Builder& builder, const std::string& name, const Exprs& lanes, DType dtype) {
  if (!share_an_operation(lanes)) return hold_one_by_one(builder, name, lanes, dtype);
  const Var position("lane");
  const Expr value = in_one_expression(builder, lanes, position);
  const Buffer held = builder.alloc(name, {std::ssize(lanes)}, dtype, Scope::Local);
  builder.loop(0, std::ssize(lanes),
               [&](const Var& lane) { builder.store(held, {lane}, substitute(value, position, lane)); },
               {.name = "lane", .kind = LoopKind::Vectorized});
  return held;
}

}  // namespace tilec::script
