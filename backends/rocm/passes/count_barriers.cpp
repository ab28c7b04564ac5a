#include "backends/rocm/passes/rocm_passes.h"
#include "passes/arena.h"
#include "passes/build.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::rocm {
namespace {

/// As many as NVIDIA's GPUs have, number 0 included.
constexpr int64_t kCounters = 16;

/// Empty for anything but a barrier for part of a block, or an arrival at one.
std::span<const Expr> number_and_count(const Object& node) {
  const bool waits = is_call_with(node, Trait::MeetsBlock);
  if (!waits && !is_call_with(node, Trait::NumbersBarrier)) return {};
  const Call& applied = *node.as<Call>();
  const auto args = std::span(applied.args).subspan(waits ? applied.op->args.size() : 0);
  return args.size() == 2 ? args : args.first(0);
}

class BarrierCounter final : public ScopedRewriter {
 public:
  explicit BarrierCounter(PassContext& context) : context_(context) {}

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (stmt.kind() == NodeKind::Evaluate) return launch() != nullptr ? count(stmt) : stmt;
    const Stmt result = rewrite_children(stmt);
    return stmt.kind() == NodeKind::Launch && counters_ ? with_counters(result) : result;
  }

  Stmt count(const Stmt& stmt) {
    const Expr& effect = stmt.as<Evaluate>()->value;
    const auto args = number_and_count(effect);
    if (args.empty()) return stmt;
    const bool waits = is_call_with(effect, Trait::MeetsBlock);
    if (const int64_t id = constant_of(args[0]).value_or(0); id < 0 || id >= kCounters)
      throw error(stmt.span(), "barriers are numbered from 0 to {}, not {}", kCounters - 1, id);
    // While some lanes of a wave wait, the others cannot run.
    const int64_t wave = context_.target.warp_size;
    const bool has_whole_waves =
        group().first % wave == 0 && (group().end() % wave == 0 || group().end() == launch()->threads);
    if (!has_whole_waves && constant_of(args[1]) != group().count) {
      throw error(stmt.span(), "threads {} to {} are not whole waves of {}, so they can meet only each other",
                  group().first, group().end() - 1, wave);
    }
    if (!counters_) counters_ = Buffer(*temporary("arrivals", {kCounters}, DType::UInt32, Scope::Shared), stmt.span());
    context_.remark(stmt.span(), "barrier: its threads count their arrivals in shared memory");
    return with_default_span(perform("meet_at_counter", {address(counters_, {0}), args[0], args[1], make_bool(waits)}),
                             stmt.span());
  }

  Stmt with_counters(const Stmt& kernel) {
    const Buffer counters = std::exchange(counters_, {});
    Launch result = *kernel.as<Launch>();
    const Target& target = context_.target;
    if (const int64_t bytes = plan_arena(result).bytes + kCounters * bytes_of(counters->dtype);
        bytes > target.max_shared_bytes) {
      throw error(counters.span(),
                  "with this barrier's counter the kernel needs {} bytes of shared memory, but {} has {}", bytes,
                  target.str(), target.max_shared_bytes);
    }
    const Stmt clear = unrolled("id", kCounters, [&](const Expr& id) { return store(counters, {id}, 0); });
    result.body =
        seq({Alloc{counters}, only_if(equal(result.thread_var, 0), clear), perform("sync_threads"), result.body});
    return with_default_span(result, kernel.span());
  }

  PassContext& context_;
  Buffer counters_;
};

}  // namespace

/// They are slow, so ExposeSyncPoints lets the whole block meet wherever it can, unless the kernel has such barriers of
/// its own, at which its ranges of threads may wait for each other.
void allow_partial_barriers(std::vector<Pass>& pipeline) {
  for (Pass& pass : pipeline) {
    const bool only_exposes = pass.name == "ExposeSyncPoints";
    if (!only_exposes && pass.name != "ThreadSync" && pass.name != "OrderGlobalAccesses") continue;
    pass.run = [only_exposes, run = pass.run](const Module& module, PassContext& context) {
      if (only_exposes && !contains(module, [](const Object& node) { return !number_and_count(node).empty(); }))
        return run(module, context);
      PassContext own = context;
      own.target.named_barriers = kCounters - 1;
      own.target.warp_size = 1;  // a counter serves any range of threads
      Module result = run(module, own);
      context.remarks = std::move(own.remarks);
      return result;
    };
  }
}

/// The hardware has one barrier, for all of a block's waves.
Pass count_barriers() {
  return {.name = "CountBarriers",
          .summary = "makes each barrier for part of a block from a counter in shared memory",
          .needs = {Form::Thread},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return BarrierCounter(context).run(func); })};
}

}  // namespace tilec::rocm
