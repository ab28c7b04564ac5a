#include <unordered_set>

#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// With more than this in each thread for the gemms alone, the rest of the kernel spills.
constexpr int64_t kMostGemmRegisters = 224;
/// More threads than this would each get fewer registers.
constexpr int64_t kWidestBlock = 256;

/// The fragments of the gemms, and those that a loop with a gemm adds to.
int64_t gemm_fragment_bytes(const Launch& launch) {
  std::unordered_set<const Node*> seen;
  int64_t bytes = 0;
  const auto count = [&](const Buffer& buffer) {
    if (buffer->scope == Scope::Fragment && seen.insert(buffer->data.get()).second) bytes += bytes_of(buffer);
  };
  for_each<Gemm>(launch.body, [&](const Gemm& gemm, const Object&) {
    count(gemm.a->buffer);
    count(gemm.c->buffer);
  });
  for_each<For>(launch.body, [&](const For& serial, const Object&) {
    if (!contains(serial.body, [](const Object& node) { return node.kind() == NodeKind::Gemm; })) return;
    for_each<Store>(serial.body, [&](const Store& write, const Object&) {
      if (write.indices.size() > 1 && reads_storage(write.value, write.buffer)) count(write.buffer);
    });
  });
  return bytes;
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
  Launch wider = launch;
  const int64_t words = gemm_fragment_bytes(launch) / 4;
  while (words > kMostGemmRegisters * wider.threads && wider.threads * 2 <= kWidestBlock) wider.threads *= 2;
  if (wider.threads == launch.threads || depends_on_thread_count(launch)) return unchanged;
  context.remark(unchanged.span(),
                 fmt::format("{} threads run the block: each of {} would need {} registers for the gemms",
                             wider.threads, launch.threads, words / launch.threads));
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
