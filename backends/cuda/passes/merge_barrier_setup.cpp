#include "backends/cuda/passes/cuda_passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// The op of a statement that is a barrier without arguments, or null.
const Op* plain_barrier(const Stmt& stmt) {
  const Call* applied = stmt.as<Evaluate>() != nullptr ? stmt.as<Evaluate>()->value.as<Call>() : nullptr;
  return applied != nullptr && applied->op->effect == Effect::Barrier && applied->args.empty() ? applied->op : nullptr;
}

bool only_initialises(const Stmt& stmt) {
  const std::vector<Access> accesses = accesses_of(stmt);
  return stmt.kind() == NodeKind::If && !accesses.empty() && std::ranges::all_of(accesses, [](const Access& access) {
           return access.op != nullptr && access.op->has(Trait::SetsUpMbarrier);
         });
}

Stmt merge(const Seq& block, const Stmt& unchanged) {
  Stmts items = block.seq;
  for (size_t at = 0; at + 3 < items.size(); ++at) {
    const Op* barrier = plain_barrier(items[at]);
    const bool is_repeated = barrier != nullptr && items[at + 1].kind() == NodeKind::Alloc &&
                             only_initialises(items[at + 2]) && plain_barrier(items[at + 3]) == barrier;
    if (is_repeated) items.erase(items.begin() + static_cast<ptrdiff_t>(at));
  }
  return items.size() == block.seq.size() ? unchanged : seq(items);
}

}  // namespace

/// Each T.alloc_barrier ends in a barrier. Of several in a row, the last serves all.
Pass merge_barrier_setup() {
  return {.name = "MergeBarrierSetup",
          .summary = "waits once for mbarriers that are initialised together",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& /*context*/) { return rewrite_bottom_up<Seq>(func, merge); })};
}

}  // namespace tilec::cuda
