#include "passes/schedule/roles.h"

#include "passes/build.h"
#include "passes/schedule/machinery.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// The most threads that a producer brings.
constexpr int64_t kProducerThreads = 128;

bool has_effect(const Stmt& body, FunctionRef<bool(const Call&)> matches) {
  return contains(body, [&](const Object& node) { return node.as<Call>() != nullptr && matches(*node.as<Call>()); });
}

bool stays_in_warp(const Op& op) { return op.has(Trait::HandsOver) && op.args.empty(); }

/// Whether the loops that do the work run equally long in every block.
bool is_balanced(const Launch& launch) {
  std::unordered_set<const Node*> varying;
  for (const Var& var : launch.block_vars) varying.insert(var.get());
  for_each<Let>(launch.body, [&](const Let& let, const Object&) { varying.insert(let.var.get()); });
  return !contains(launch.body, [&](const Object& node) {
    const auto* serial = node.as<For>();
    if (serial == nullptr || !contains(node, [](const Object& inner) { return inner.kind() == NodeKind::Gemm; }))
      return node.kind() == NodeKind::While;
    return !is_arithmetic(serial->extent) ||
           contains(serial->extent, [&](const Object& var) { return varying.contains(var.get()); });
  });
}

Expr block_count(const Launch& launch) {
  Expr blocks = 1;
  for (const Expr& extent : launch.grid) blocks = blocks * extent;
  return blocks;
}

}  // namespace

bool is_scheduled_by_hand(const Launch& launch) {
  const auto is_asynchronous = [](const Object& node) {
    return (node.as<Copy>() != nullptr && node.as<Copy>()->async) ||
           (node.as<Gemm>() != nullptr && node.as<Gemm>()->async);
  };
  return !launch.cluster.empty() || contains(launch.body, is_asynchronous) ||
         has_effect(launch.body, [](const Call& applied) {
           const Op& op = *applied.op;
           return op.effect >= Effect::Issue && op.effect != Effect::Opaque && !op.has(Trait::MeetsBlock) &&
                  !stays_in_warp(op);
         });
}

std::string obstacle_to_producer(const Launch& launch, const Foresight& beside, const PassContext& context) {
  const Target& target = context.target;
  const auto has_computed_number = [](const Call& applied) {
    const size_t place = applied.op->args.size();
    return applied.op->has(Trait::MeetsBlock) && applied.args.size() > place && !constant_of(applied.args[place]);
  };
  if (context.enabled("tl.disable_warp_specialized")) return "TL_DISABLE_WARP_SPECIALIZED is set";
  if (launch.threads + kProducerThreads > target.max_threads) return "the block has no room for a producer";
  if (launch.threads % target.warp_size != 0) return "the threads do not fill whole warps";
  if (is_scheduled_by_hand(launch) || has_effect(launch.body, has_computed_number))
    return "the kernel is scheduled by hand";
  if (has_effect(launch.body, [](const Call& applied) { return applied.op->effect == Effect::Opaque; }))
    return "the kernel has foreign code or pointers, which may count on the size of the block";
  return beside.reaches_every_return() ? "" : "a return depends on the thread, or on what the kernel computes";
}

std::string obstacle_to_persistence(const Launch& launch, const Target& target) {
  if (constant_of(block_count(launch)).value_or(INT32_MAX) <= target.processors) return "they all run at once";
  return is_balanced(launch) && !jumps_out(launch.body) ? "" : "their work differs";
}

Launch with_persistent_blocks(const Launch& launch, const Target& target, int64_t partner_distance) {
  const Var worker("worker");
  const Expr turns = floordiv(maximum(block_count(launch), 0) + (target.processors - 1) - worker, target.processors);
  Launch result = launch;
  result.grid = {target.processors};
  result.block_vars = {worker};
  if (partner_distance > 0) result.cluster = {2};
  result.body = loop("turn", turns, LoopKind::Serial, [&](const Expr& turn) {
    Stmts body;
    Expr rest = turn * target.processors + worker;
    if (partner_distance > 1) {
      const Var pair("pair");
      body.emplace_back(Let{floordiv(rest, 2), pair});
      rest = (floordiv(pair, partner_distance) * 2 + floormod(worker, 2)) * partner_distance +
             floormod(pair, partner_distance);
    }
    for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
      body.emplace_back(Let{floormod(rest, maximum(launch.grid[axis], 1)), launch.block_vars[axis]});
      rest = floordiv(rest, maximum(launch.grid[axis], 1));
    }
    body.push_back(launch.body);
    return seq(body);
  });
  return result;
}

bool takes_blocks_in_turn(const For& serial, const Launch& launch, const Target& target) {
  if (launch.grid.size() != 1 || constant_of(launch.grid[0]) != target.processors) return false;
  const Expr number = serial.var * target.processors + launch.block_vars[0];
  const auto numbers_block = [&](const Stmt& item) {
    return item.kind() == NodeKind::Let && contains(item, [&](const Object& node) {
             return is_expr(node.kind()) && same_expr(Expr(node.get()), number);
           });
  };
  return std::ranges::any_of(statements_of(serial.body), numbers_block);
}

Stmt with_barriers_for(int64_t threads, const Stmt& body, const Target& target) {
  int64_t number = target.named_barriers;
  const auto uses_number = [&](const Call& applied) {
    const size_t place = applied.op->args.size();
    return applied.op->has(Trait::MeetsBlock) && applied.args.size() > place &&
           constant_of(applied.args[place]) == number;
  };
  while (number > 0 && has_effect(body, uses_number)) --number;
  return rewrite_bottom_up<Call>(body, [&](Call applied, const Expr& unchanged) {
    const size_t place = applied.op->args.size();
    if (!applied.op->has(Trait::MeetsBlock) || applied.args.size() > place + 1) return unchanged;
    if (applied.args.size() == place) applied.args.emplace_back(number);
    applied.args.emplace_back(threads);
    return Expr(std::move(applied), unchanged.span());
  });
}

}  // namespace tilec
