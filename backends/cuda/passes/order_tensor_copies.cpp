#include <unordered_map>

#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool uses_copy_engine(const Access& access) { return access.op != nullptr && access.op->has(Trait::AsyncProxy); }

/// How a launch uses one tensor.
struct Use {
  bool is_read = false;
  bool threads_touch = false;
  bool threads_write = false;
  bool engine_writes = false;
};

Stmt order(const Launch& launch, const Stmt& unchanged) {
  std::unordered_map<const Node*, Use> uses;
  for (const Access& access : accesses_of(launch.body)) {
    if (access.buffer->scope != Scope::Global) continue;
    Use& use = uses[access.storage()];
    use.is_read |= access.reads;
    use.threads_touch |= !uses_copy_engine(access);
    (uses_copy_engine(access) ? use.engine_writes : use.threads_write) |= access.writes;
  }
  const bool returns_to_stored = std::ranges::any_of(uses, [](const auto& entry) {
    return entry.second.engine_writes && (entry.second.is_read || entry.second.threads_touch);
  });
  return rewrite_bottom_up<Evaluate>(unchanged, [&](const Evaluate& step, const Stmt& stmt) {
    if (is_call_with(step.value, Trait::AwaitsStores) && returns_to_stored)
      return with_default_span(perform("tma_store_wait", {step.value.as<Call>()->args[0], make_bool(false)}),
                               stmt.span());
    const auto follows_threads = [&](const Access& access) {
      if (!uses_copy_engine(access) || access.buffer->scope != Scope::Global) return false;
      const Use& use = uses.at(access.storage());
      return access.writes ? use.threads_touch : use.threads_write;
    };
    if (std::ranges::none_of(accesses_of(stmt), follows_threads)) return stmt;
    return with_default_span(seq({perform("fence_proxy_global"), stmt}), stmt.span());
  });
}

}  // namespace

/// A barrier does not order the copy engine. Where threads use the tensor of a tensor copy too, the copy follows a
/// proxy fence, and a wait for stores lasts until they have been written, not just until their source has been read.
Pass order_tensor_copies() {
  return {.name = "OrderTensorCopies",
          .summary = "orders tensor copies against other accesses to their tensors",
          .needs = {Form::Thread},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.target.has("tma") ? with_body(func, rewrite_bottom_up<Launch>(func->body, order)) : func;
          })};
}

}  // namespace tilec::cuda
