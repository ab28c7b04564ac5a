#include "passes/schedule/loop_steps.h"

#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// What foreign code touches shows in its arguments.
bool is_fence(const Stmt& stmt) {
  return contains(stmt, [](const Object& node) {
    const auto* applied = node.as<Call>();
    const auto* atomic = node.as<Atomic>();
    return node.kind() == NodeKind::Assert || node.kind() == NodeKind::Assume || node.kind() == NodeKind::While ||
           (atomic != nullptr && atomic->order != MemoryOrder::Relaxed) ||
           (applied != nullptr && applied->op->effect >= Effect::Issue && applied->op->effect != Effect::Opaque);
  });
}

Object defined_by(const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) return let->var;
  if (const auto* atomic = stmt.as<Atomic>()) return atomic->result;
  return stmt.as<View>() != nullptr ? stmt.as<View>()->buffer : Buffer();
}

Stmt joined(std::span<const LoopStep> steps) {
  Stmts stmts;
  for (const LoopStep& step : steps) stmts.push_back(step.stmt);
  return seq(stmts);
}

}  // namespace

std::vector<LoopStep> steps_of(const OrderRequest& request, const Dependences& dependences) {
  const For& loop = *request.loop.as<For>();
  const Foresight ahead(loop);
  const Stmts items = statements_of(loop.body);
  std::vector<LoopStep> steps;
  for (size_t position = 0; position < items.size(); ++position) {
    const Stmt& item = items[position];
    if (is_definition(item, ahead) || std::ranges::count(request.ring_loads, item.get(), &Stmt::get) > 0) continue;
    const bool is_product =
        item.as<Gemm>() != nullptr && request.unit != nullptr && request.unit->runs(*item.as<Gemm>());
    steps.push_back({position, item, is_product, is_fence(item), cycles_of(item, request.threads.count, request.unit),
                     dependences.touches_of(item), defined_by(item)});
  }
  return steps;
}

bool can_wait_for_next_iteration(std::span<const LoopStep> early, std::span<const LoopStep> late,
                                 const Stmts& ring_loads) {
  const Stmt now = joined(early);
  const Stmt later = joined(late);
  const auto is_shared_ring = [&](const Stmt& load) {
    return touches_storage(now, filled_by(load)) && touches_storage(later, filled_by(load));
  };
  const auto names_for_late = [&](const LoopStep& step) { return step.defined && mentions(later, step.defined); };
  const auto loads_for_late = [&](const Object& node) {
    const Buffer tile = is_stmt(node.kind()) ? filled_by(Stmt(node.get())) : Buffer();
    return tile && touches_storage(later, tile);
  };
  return std::ranges::none_of(ring_loads, is_shared_ring) && std::ranges::none_of(early, names_for_late) &&
         !contains(now, loads_for_late);
}

}  // namespace tilec
