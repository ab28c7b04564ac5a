#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/shuffles.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

class LoopBinder final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (launch() != nullptr && is_barrier(stmt)) check_barrier(stmt);
    if (stmt.kind() != NodeKind::Parallel) return rewrite_children(stmt);
    if (launch()->threads == 1 || !depends_on_thread(stmt)) return stmt;
    if (may_diverge()) {
      throw error(stmt.span(), "this loop uses values of single threads, and which threads reach it is not known")
          .help("move the condition inside T.Parallel, or declare the loop's variables inside it");
    }
    return Dispatcher::global().lower(with_dispatch(stmt, "threads"), site());
  }

  bool depends_on_thread(const Stmt& parallel) {
    const std::unordered_set<const Node*> own = definitions_in(parallel);
    return contains(parallel, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      if (buffer == nullptr && node.kind() != NodeKind::VarNode) return is_shuffle(node) || is_barrier(node);
      return !own.contains(buffer != nullptr ? buffer->data.get() : node.get()) && !uniformity().is_uniform(node);
    });
  }

  /// Roles run one after the other, so one cannot wait for another.
  void check_barrier(const Stmt& stmt) {
    const Call& barrier = *stmt.as<Evaluate>()->value.as<Call>();
    if (barrier.op->has(Trait::MeetsWarp)) return;
    const size_t count_at = barrier.op->args.size() + 1;
    const int64_t count = barrier.args.size() > count_at ? constant_of(barrier.args[count_at]).value_or(0) : 0;
    if (count == 0 && has_return(launch()->body)) return;
    if (group().count == 0 || (count > 0 ? count : launch()->threads) <= group().count) return;
    throw error(stmt.span(),
                "this barrier waits for threads in another branch, which the CPU does not run concurrently")
        .help("move the barrier out of the condition on the thread index, or run the kernel on a GPU");
  }
};

/// On the CPU any thread reaches any element of a fragment, as it does those of shared memory.
PrimFunc with_fragments_shared(const PrimFunc& func) {
  return change_buffers(func, [](const Buffer& buffer, BufferNode& fields) {
    if (buffer->scope != Scope::Fragment) return false;
    fields.scope = Scope::Shared;
    fields.layout.reset();
    return true;
  });
}

PrimFunc bind_loops(const PrimFunc& func, PassContext& context) {
  return LoopBinder(context).run(with_fragments_shared(func));
}

}  // namespace

/// Makes fragments plain arrays of the block. Then it shares out among the threads each parallel loop that reads or
/// writes a thread's own values; for any other, it does not matter which thread runs which iteration.
Pass bind_parallel_loops() {
  return {.name = "BindParallelLoops",
          .summary = "makes fragments arrays, and gives threads the parallel loops that use their values",
          .needs = {Form::Tile},
          .run = on_each_function(bind_loops)};
}

}  // namespace tilec::cpu
