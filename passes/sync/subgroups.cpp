#include "passes/sync/subgroups.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {

bool has_own_barrier(const ThreadRange& threads, const Target& target) {
  return target.named_barriers > 0 && threads.first % target.warp_size == 0 && threads.count % target.warp_size == 0;
}

bool needs_whole_group(const Stmt& stmt) {
  return contains(stmt, [](const Object& node) {
    const auto* applied = node.as<Call>();
    return node.kind() == NodeKind::Unordered || is_tile_op(node.kind()) ||
           (applied != nullptr && applied->op->effect == Effect::Barrier);
  });
}

bool jumps_apart(const Stmt& body, const Uniformity& uniformity) {
  return contains(body, [&](const Object& node) {
    const auto* branch = node.as<If>();
    return branch != nullptr && jumps_out(Stmt(node.get())) && !uniformity.is_uniform(branch->condition);
  });
}

}  // namespace tilec
