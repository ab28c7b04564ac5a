#include "passes/schedule/budget.h"

#include "passes/arena.h"
#include "passes/passes.h"
#include "src/analysis/liveness.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// More blocks or threads than these on one processor gain nothing.
constexpr int64_t kEnoughBlocks = 8;
constexpr int64_t kEnoughThreads = 2048;

int64_t largest_arena(const Object& root) {
  int64_t bytes = 0;
  for_each<Launch>(root,
                   [&](const Launch& launch, const Object&) { bytes = std::max(bytes, plan_arena(launch).bytes); });
  return bytes;
}

int64_t blocks_for_each_processor(const Launch& launch, const Target& target) {
  const int64_t enough = kEnoughBlocks * target.processors;
  int64_t blocks = 1;
  for (const Expr& extent : launch.grid)
    blocks = std::clamp<int64_t>(blocks * constant_of(extent).value_or(enough), 1, enough);
  return (blocks + target.processors - 1) / target.processors;
}

}  // namespace

bool keeps_occupancy(const PrimFunc& before, const PrimFunc& after, const PassContext& context) {
  int64_t wanted = 1;
  for_each<Launch>(before, [&](const Launch& launch, const Object&) {
    wanted = std::max(wanted, std::min<int64_t>(blocks_for_each_processor(launch, context.target), 2));
  });
  const auto blocks = [&](const PrimFunc& func) {
    return std::min(resident_blocks(largest_arena(func), context.target), wanted);
  };
  return blocks(after) >= blocks(before) && fits_shared_memory(after, context);
}

bool fits_shared_memory(const PrimFunc& func, const PassContext& context) {
  const int64_t limit = context.target.max_shared_bytes;
  if (limit == 0) return true;
  if (largest_arena(func) > limit) return false;
  // Only the lowering of a reduction adds scratch memory.
  if (!contains(func, [](const Object& node) { return node.kind() == NodeKind::Reduce; })) return true;
  // A gemm may need later passes before it can be lowered, so some of its reads stand for it.
  const PrimFunc without_gemms = rewrite_bottom_up<Gemm>(func, [](const Gemm& gemm, const Stmt& unchanged) -> Stmt {
    const auto read = [](const Region& part) { return part ? Stmt(Evaluate{Load{part->buffer, part->mins}}) : Stmt(); };
    return Stmt(Unordered{seq({read(gemm.a), read(gemm.b), read(gemm.metadata)})}, unchanged.span());
  });
  PassContext trial = context;
  return largest_arena(passes::lower_tile_ops().run(make_module(without_gemms), trial)) <= limit;
}

Budget::Budget(const Launch& launch, const Machinery& machinery, const Target& target)
    : machinery_(machinery),
      target_(target),
      threads_(launch.threads),
      registers_(live_registers(launch.body, launch.threads) + machinery.spare_registers),
      bytes_(plan_arena(launch).bytes),
      blocks_for_each_processor_(blocks_for_each_processor(launch, target)) {}

int64_t Budget::resident_blocks(int64_t more_bytes, int64_t more_threads) const {
  const int64_t threads = threads_ + more_threads;
  int64_t blocks = std::min(
      {blocks_for_each_processor_, tilec::resident_blocks(bytes_ + more_bytes, target_), kEnoughThreads / threads});
  while (blocks > 1 && machinery_.registers(target_, blocks * threads) < registers_) --blocks;
  return blocks;
}

int64_t Budget::most_registers(int64_t blocks) const { return machinery_.registers(target_, blocks * threads_); }

}  // namespace tilec
