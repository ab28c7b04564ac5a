#include "tests/debug/mutations.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::testing {
namespace {

const Op* op_of(const Object& node) {
  const auto* evaluate = node.as<Evaluate>();
  return evaluate != nullptr && evaluate->value.as<Call>() != nullptr ? evaluate->value.as<Call>()->op : nullptr;
}

bool is_simple_statement(const Object& node) {
  const NodeKind kind = node.kind();
  return kind == NodeKind::Store || kind == NodeKind::Atomic || kind == NodeKind::Evaluate || kind == NodeKind::Copy ||
         kind == NodeKind::Fill || kind == NodeKind::Gemm || kind == NodeKind::Reduce || kind == NodeKind::TileAtomic;
}

bool writes_tensor(const Object& node, bool only_atomically = false) {
  return is_simple_statement(node) && std::ranges::any_of(accesses_of(node), [&](const Access& access) {
           return access.buffer->scope == Scope::Global && access.writes && (access.reads || !only_atomically);
         });
}

Stmt unless(const Expr& condition, const Object& node) {
  return {If{Expr(Unary{UnaryOp::Not, condition}), downcast<Stmt>(node), {}}, node.span()};
}

Object loop_ends_early(const Object& node, const Launch& /*launch*/) {
  if (node.as<For>() == nullptr) return {};
  For loop = *node.as<For>();
  loop.extent = loop.extent - 1;
  return Stmt(loop, node.span());
}

Object index_off_by_one(const Object& node, const Launch& /*launch*/) {
  if (const auto* load = node.as<Load>(); load != nullptr && !load->indices.empty()) {
    Load shifted = *load;
    shifted.indices.back() = shifted.indices.back() + 1;
    return Expr(shifted, node.span());
  }
  if (node.as<RegionNode>() == nullptr || node.as<RegionNode>()->buffer->scope != Scope::Global) return {};
  RegionNode region = *node.as<RegionNode>();
  region.mins.back() = region.mins.back() + 1;
  return Region(region, node.span());
}

Object last_column_lost(const Object& node, const Launch& launch) {
  return writes_tensor(node) ? unless(equal(launch.block_vars[0], launch.grid[0] - 1), node) : Stmt();
}

Object inner_block_lost(const Object& node, const Launch& launch) {
  if (!writes_tensor(node)) return {};
  Expr is_it = make_bool(true);
  for (size_t axis = 0; axis < launch.grid.size(); ++axis)
    is_it = Binary{BinaryOp::And, is_it, equal(launch.block_vars[axis], floordiv(launch.grid[axis] * 5, 7))};
  return unless(is_it, node);
}

Object part_of_sum_lost(const Object& node, const Launch& launch) {
  return writes_tensor(node, true) ? unless(equal(launch.block_vars.back(), 1), node) : Stmt();
}

Object large_values_clamped(const Object& node, const Launch& /*launch*/) {
  if (node.as<Load>() == nullptr || !is_float(node.get()->dtype)) return {};
  return Expr(Binary{BinaryOp::Min, downcast<Expr>(node), make_int(node.get()->dtype, 24)}, node.span());
}

Object digits_lost(const Object& node, const Launch& /*launch*/) {
  if (node.as<Load>() == nullptr || node.get()->dtype != DType::Float32) return {};
  return Expr(Cast{DType::Float32, Cast{DType::BFloat16, downcast<Expr>(node)}}, node.span());
}

Object wrong_operator(const Object& node, const Launch& /*launch*/) {
  if (node.as<Binary>() == nullptr || !is_float(node.get()->dtype)) return {};
  Binary binary = *node.as<Binary>();
  binary.op = binary.op == BinaryOp::Add ? BinaryOp::Sub : binary.op == BinaryOp::Max ? BinaryOp::Min : BinaryOp::Add;
  return Expr(binary, node.span());
}

Object statement_dropped(const Object& node, const Launch& /*launch*/) {
  return is_simple_statement(node) && op_of(node) == nullptr ? seq({}) : Stmt();
}

Object guard_dropped(const Object& node, const Launch& /*launch*/) {
  if (const auto* select = node.as<Select>()) return select->true_value;
  return node.as<If>() != nullptr ? node.as<If>()->then_case : Stmt();
}

Object barrier_dropped(const Object& node, const Launch& /*launch*/) {
  return op_of(node) != nullptr && op_of(node)->effect == Effect::Barrier ? seq({}) : Stmt();
}

Object wait_or_fence_dropped(const Object& node, const Launch& /*launch*/) {
  const Op* op = op_of(node);
  return op != nullptr && (op->effect == Effect::Wait || op->effect == Effect::Signal) ? seq({}) : Stmt();
}

constexpr Mutation kMutations[] = {
    {"LoopEndsEarly", loop_ends_early},
    {"IndexOffByOne", index_off_by_one},
    {"LastColumnLost", last_column_lost},
    {"InnerBlockLost", inner_block_lost},
    {"PartOfSumLost", part_of_sum_lost},
    {"LargeValuesClamped", large_values_clamped},
    {"DigitsLost", digits_lost},
    {"WrongOperator", wrong_operator},
    {"StatementDropped", statement_dropped},
    {"GuardDropped", guard_dropped},
    {"BarrierDropped", barrier_dropped},
    {"WaitOrFenceDropped", wait_or_fence_dropped},
};

/// Numbers the places that the mistake applies to, and makes it at `chosen`.
Object mutate_at(const Object& node, const Launch* launch, const Mutation& mutation, int64_t chosen, int64_t& places) {
  if (const Object changed = launch != nullptr ? mutation.change(node, *launch) : Object();
      changed && places++ == chosen)
    return changed;
  const Launch* inner = node.as<Launch>() != nullptr ? node.as<Launch>() : launch;
  return map_child_objects(node,
                           [&](const Object& child) { return mutate_at(child, inner, mutation, chosen, places); });
}

}  // namespace

std::span<const Mutation> all_mutations() { return kMutations; }

Module mutate(const Module& module, const Mutation& mutation, uint64_t choice) {
  int64_t places = 0;
  mutate_at(module, nullptr, mutation, -1, places);
  if (places == 0) return {};
  const auto chosen = static_cast<int64_t>(choice % places);
  places = 0;
  return downcast<Module>(mutate_at(module, nullptr, mutation, chosen, places));
}

}  // namespace tilec::testing
