#include "backends/cuda/toolchain_hints.h"

#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/liveness.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr const char* kRegisterHungryOps[] = {"mma_sync",     "mma_sparse", "mma_scaled",  "wgmma_async",
                                              "wgmma_sparse", "tcgen05_ld", "set_max_nreg"};

constexpr int64_t kMostResidentBlocks = 32;
constexpr int64_t kQuarterOfRegisters = 16384;
constexpr int64_t kFewestStreamingRegisters = 64;

constexpr int64_t kStreamedTrips = 8;
constexpr int64_t kMostStreamingNodes = 256;
constexpr int64_t kWidestLoadBytes = 16;

constexpr int64_t kFewestDoubledTrips = 8;
constexpr int64_t kMostDoubledStores = 256;

/// The constant that a condition compares the thread number with, by that operator.
std::optional<int64_t> compared_with(const Expr& condition, BinaryOp op, const Var& thread) {
  const auto* test = condition.as<Binary>();
  return test != nullptr && test->op == op && test->a.same_as(thread) ? constant_of(test->b) : std::nullopt;
}

void add_branches_by_warps(const Stmt& block, const Var& thread, std::unordered_set<const If*>& found) {
  for (const Stmt& stmt : statements_of(block)) {
    const auto* branch = stmt.as<If>();
    for (const BinaryOp op : {BinaryOp::Lt, BinaryOp::Ge}) {
      if (branch == nullptr || compared_with(branch->condition, op, thread).value_or(1) % kWarpSize != 0) continue;
      found.insert(branch);
      add_branches_by_warps(branch->then_case, thread, found);
      add_branches_by_warps(branch->else_case, thread, found);
    }
    if (jumps_out(stmt)) return;
  }
}

/// How many stores a thread runs in `stmt`, up to one more than the most that are doubled.
int64_t stores_in(const Stmt& stmt) {
  int64_t stores = stmt.kind() == NodeKind::Store ? 1 : 0;
  for_each_child(stmt,
                 [&](const Object& child) { stores += is_stmt(child.kind()) ? stores_in(downcast<Stmt>(child)) : 0; });
  if (const auto* inner = stmt.as<For>()) {
    const bool is_written_out = inner->kind == LoopKind::Unrolled || inner->kind == LoopKind::Vectorized;
    const int64_t trips = is_written_out ? constant_of(inner->extent).value_or(INT32_MAX) : INT32_MAX;
    stores = std::max<int64_t>(stores, is_written_out ? 0 : 1) * std::min<int64_t>(trips, INT32_MAX);
  }
  return std::min(stores, kMostDoubledStores + 1);
}

/// Whether a short body waits for each of several products in turn, to do plain arithmetic between them. The tensor
/// cores then also wait while the next trip finds its slots, which ptxas does early only if it sees both trips.
bool alternates_with_products(const For& loop) {
  int64_t waits = 0;
  bool leaves_running = false;
  for (const Stmt& step : statements_of(loop.body)) {
    const int64_t times = step.as<For>() != nullptr ? constant_of(step.as<For>()->extent).value_or(0) : 1;
    for_each<Call>(step, [&](const Call& applied, const Object&) {
      if (!applied.op->has(Trait::AwaitsProducts)) return;
      waits += times;
      leaves_running = leaves_running || constant_of(applied.args[0]) != 0;
    });
  }
  const auto meets_others = [](const Object& node) {
    return is_call_with(node, Trait::Shuffles) || is_call_with(node, Trait::MeetsBlock);
  };
  return waits > 1 && !leaves_running && stores_in(loop.body) <= kMostDoubledStores &&
         !contains(loop.body, meets_others);
}

}  // namespace

int64_t resident_blocks(const Launch& launch, const Target& target) {
  const bool has_accumulators = contains(launch.body, [](const Object& node) {
    return std::ranges::any_of(kRegisterHungryOps, [&](const char* op) { return as_call(node, op) != nullptr; });
  });
  // It starts the loads of a loop's next iterations early only if it may use more registers.
  const bool loads_in_loop = contains(launch.body, [](const Object& node) {
    const auto is_load = [](const Access& access) {
      return access.buffer->scope == Scope::Global && !access.writes &&
             (access.op == nullptr || access.op->effect != Effect::Issue);
    };
    const auto* loop = node.as<For>();
    return loop != nullptr && (loop->kind == LoopKind::Serial || loop->kind == LoopKind::Pipelined) &&
           std::ranges::any_of(accesses_of(node), is_load);
  });
  int64_t blocks = 1;
  const int64_t too_many = target.processors * kMostResidentBlocks + 1;
  for (const Expr& extent : launch.grid) blocks = std::min(blocks * constant_of(extent).value_or(too_many), too_many);
  int64_t shared_bytes = 0;
  for_each<Alloc>(launch.body, [&](const Alloc& alloc, const Object&) {
    if (is_shared(alloc.buffer->scope)) shared_bytes += bytes_of(alloc.buffer);
  });
  if (has_accumulators || blocks <= target.processors || 2 * shared_bytes > target.max_shared_bytes) return 1;
  if (!loads_in_loop) return 0;
  // A second wave would leave most of the multiprocessors' places empty.
  const int64_t in_one_wave = (blocks + target.processors - 1) / target.processors;
  const int64_t warps = in_one_wave * ((launch.threads + kWarpSize - 1) / kWarpSize);
  const int64_t registers = kQuarterOfRegisters / ((warps + 3) / 4 * kWarpSize) / 8 * 8;
  const bool fits = in_one_wave <= kMostResidentBlocks && in_one_wave * shared_bytes <= target.max_shared_bytes &&
                    registers >= kFewestStreamingRegisters && registers >= live_registers(launch.body, launch.threads);
  return fits ? in_one_wave : 1;
}

int64_t trips_at_once(const For& loop) {
  if (constant_of(loop.extent) >= kFewestDoubledTrips && alternates_with_products(loop)) return 2;
  // NVRTC unrolls a loop of vector loads four times, which keeps too few bytes in flight if they are short.
  if (constant_of(loop.extent) < 2 * kStreamedTrips ||
      count_nodes(loop.body, kMostStreamingNodes) >= kMostStreamingNodes)
    return 0;
  const auto is_instruction = [](const Object& node) {
    const Call* applied = node.as<Evaluate>() != nullptr ? node.as<Evaluate>()->value.as<Call>() : nullptr;
    return applied != nullptr && !applied->op->has(Trait::MovesRun) && applied->op->effect != Effect::Opaque;
  };
  bool has_short_load = false;
  for (const Stmt& step : statements_of(loop.body)) {
    const Call* move = step.as<Evaluate>() != nullptr ? as_call(step.as<Evaluate>()->value, "vector_move") : nullptr;
    if (contains(step, is_instruction)) return 0;
    for (const Access& access : accesses_of(step)) {
      if (access.buffer->scope == Scope::Local) continue;
      if (move == nullptr || access.buffer->scope != Scope::Global || access.writes) return 0;
      has_short_load =
          has_short_load || *constant_of(move->args[2]) * bytes_of(access.buffer->dtype) < kWidestLoadBytes;
    }
  }
  return has_short_load ? kStreamedTrips : 0;
}

std::unordered_set<const If*> branches_by_warps(const Launch& launch) {
  std::unordered_set<const If*> found;
  if (launch.threads % kWarpSize == 0) add_branches_by_warps(launch.body, launch.thread_var, found);
  // One node may stand in several places.
  std::unordered_set<const If*> seen;
  for_each<If>(launch.body, [&](const If& branch, const Object&) {
    if (!seen.insert(&branch).second) found.erase(&branch);
  });
  return found;
}

std::optional<int64_t> lone_issuer(const If& branch, const Var& thread) {
  const std::optional<int64_t> issuer = compared_with(branch.condition, BinaryOp::Eq, thread);
  const auto copies = [](const Object& node) {
    return is_call_with(node, Trait::AsyncProxy) && node.as<Call>()->op->effect == Effect::Issue;
  };
  const auto waits = [](const Object& node) { return is_call_with(node, Trait::AwaitsMbarrier); };
  return issuer >= 0 && contains(branch.then_case, copies) && contains(branch.then_case, waits) ? issuer : std::nullopt;
}

}  // namespace tilec::cuda
