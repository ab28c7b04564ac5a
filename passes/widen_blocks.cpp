#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/liveness.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// With more than this in each thread for fragments alone, the rest of the kernel spills.
constexpr int64_t kMostRegisters = 216;
/// With more than this, none are left to overlap one gemm with the work on another. Where threads multiply by
/// themselves there is no such overlap, and more of them would only read the operands more often.
constexpr int64_t kMostRegistersToOverlap = 176;
/// More threads than this would each get fewer registers.
constexpr int64_t kWidestBlock = 256;

/// Whether twice the threads could each still have whole rows of every gemm, so that no layout gets worse.
bool has_rows_to_share(const Launch& launch) {
  return !contains(launch.body, [&](const Object& node) {
    const auto* gemm = node.as<Gemm>();
    return gemm != nullptr &&
           constant_of(gemm->c->extents[gemm->c->extents.size() - 2]).value_or(1) % launch.threads != 0;
  });
}

bool has_atomic_of_each_thread(const Launch& launch) {
  bool found = false;
  walk(launch.body, [&](const Object& node) {
    found = found || node.kind() == NodeKind::Atomic;
    return is_stmt(node.kind()) && node.kind() != NodeKind::Parallel;
  });
  return found;
}

/// Whether anything in the kernel could tell how many threads run it.
bool depends_on_thread_count(const Launch& launch) {
  return has_atomic_of_each_thread(launch) || contains(launch.body, [&](const Object& node) {
           const auto* buffer = node.as<BufferNode>();
           const auto* applied = node.as<Call>();
           const auto* parallel = node.as<Parallel>();
           const auto* write = node.as<Store>();
           const auto writes_local = [](const Access& access) {
             return access.writes && access.buffer->scope == Scope::Local;
           };
           if (parallel != nullptr && (parallel->loop_layout || std::ranges::any_of(accesses_of(node), writes_local)))
             return true;
           if (write != nullptr && write->buffer->scope == Scope::Global && reads_storage(node, write->buffer))
             return true;
           return node.same_as(launch.thread_var) || (buffer != nullptr && buffer->layout) ||
                  (applied != nullptr && applied->op->effect != Effect::Pure);
         });
}

Stmt widen(const Launch& launch, const Stmt& unchanged, PassContext& context) {
  if (!contains(launch.body, [](const Object& node) { return node.kind() == NodeKind::Gemm; })) return unchanged;
  const bool can_overlap = context.target.has("asynchronous gemms");
  Launch wider = launch;
  while (wider.threads * 2 <= kWidestBlock &&
         live_registers(launch.body, wider.threads) >
             (can_overlap && has_rows_to_share(wider) ? kMostRegistersToOverlap : kMostRegisters))
    wider.threads *= 2;
  if (wider.threads == launch.threads || depends_on_thread_count(launch)) return unchanged;
  context.remark(unchanged.span(),
                 fmt::format("{} threads run the block: each of {} would need {} registers", wider.threads,
                             launch.threads, live_registers(launch.body, launch.threads)));
  return {std::move(wider), unchanged.span()};
}

}  // namespace

/// Gives a block of pure tile code more threads when its accumulators would not fit their registers.
Pass passes::widen_blocks() {
  return {.name = "WidenBlocks",
          .summary = "adds threads where accumulators would spill",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return with_body(func,
                             rewrite_bottom_up<Launch>(func->body, [&](const Launch& launch, const Stmt& unchanged) {
                               return widen(launch, unchanged, context);
                             }));
          })};
}

}  // namespace tilec
