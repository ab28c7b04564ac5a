#include "backends/cpu/passes/cycles.h"

#include "backends/cpu/ops/block_product.h"
#include "passes/build.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kProductsInCycle = 8;
constexpr int64_t kNodesInCycle = 8;
constexpr int64_t kCyclesOfCall = 2;

int64_t times(int64_t count, int64_t cycles) {
  return std::min(std::clamp<int64_t>(count, 0, kManyCycles) * cycles, kManyCycles);
}

}  // namespace

int64_t cycles_of(const Stmt& stmt) {
  if (!stmt) return 0;
  if (stmt.kind() == NodeKind::While) return kManyCycles;
  if (const auto* counted = stmt.as<For>()) {
    const int64_t trips =
        counted->kind == LoopKind::Vectorized ? 2 : constant_of(counted->extent).value_or(kManyCycles);
    return times(trips, cycles_of(counted->body));
  }
  if (const auto* branch = stmt.as<If>()) return std::max(cycles_of(branch->then_case), cycles_of(branch->else_case));
  int64_t cycles = 0;
  for_each_child(stmt, [&](const Object& child) {
    if (is_stmt(child.kind())) {
      cycles += cycles_of(Stmt(child.get()));
    } else if (const auto product = BlockProduct::from(child)) {
      cycles += times(product->depth, product->rows * product->columns / kProductsInCycle + 1);
    } else {
      for_each<Call>(child, [&](const Call&, const Object&) { cycles += kCyclesOfCall; });
      cycles += count_nodes(child, kManyCycles) / kNodesInCycle + 1;
    }
  });
  return std::min(cycles, kManyCycles);
}

}  // namespace tilec::cpu
