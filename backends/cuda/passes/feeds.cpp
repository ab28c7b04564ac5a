#include "backends/cuda/passes/feeds.h"

#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

int64_t count_accesses(const Object& root, const Buffer& buffer) {
  return std::ranges::count(accesses_of(root), buffer->data.get(), &Access::storage);
}

/// Why no thread can be set aside as a producer, or nothing.
std::string obstacle_to_roles(const Launch& launch, const PassContext& context) {
  if (context.enabled("tl.disable_warp_specialized")) return "TL_DISABLE_WARP_SPECIALIZED is set";
  if (!launch.cluster.empty()) return "the blocks are in clusters";
  if (launch.threads + kWarpgroupSize > context.target.max_threads) return "the block has no room for a producer";
  const auto synchronises = [](const Object& node) {
    const auto* applied = node.as<Call>();
    const auto* jump = node.as<Jump>();
    if (node.as<Copy>() != nullptr && node.as<Copy>()->async) return true;
    return (applied != nullptr && applied->op->effect >= Effect::Issue) ||
           (jump != nullptr && jump->kind == JumpKind::Return);
  };
  return contains(launch.body, synchronises) ? "the kernel synchronises or returns by hand" : "";
}

class FeedFinder final : public SiteRewriter {
 public:
  FeedFinder(PassContext& context, const Stmt& launch) : SiteRewriter(context), launch_(launch) {
    for (const Access& access : accesses_of(launch)) {
      if (access.writes) written_.insert(access.storage());
    }
    unknown_.insert(launch.as<Launch>()->thread_var.get());
  }

  FeedPlan find(const PrimFunc& func) {
    run(func);
    for (const Candidate& candidate : candidates_) {
      const Buffer& buffer = candidate.feed.buffer;
      if (candidate.accesses == count_accesses(launch_, buffer) && !viewed_.contains(buffer->data.get())) {
        plan_.feeds.push_back(candidate.feed);
      } else {
        plan_.reasons.push_back(
            {buffer.span(), fmt::format("no producer fills '{}': it has other uses", buffer->name)});
      }
    }
    if (std::ranges::none_of(plan_.feeds, [](const Feed& feed) { return feed.stages > 0; })) plan_.feeds.clear();
    return std::move(plan_);
  }

 private:
  struct Candidate {
    Feed feed;
    int64_t accesses = 0;  ///< by its copies, and within their leases
  };

  bool is_known(const Object& operand) const {
    return !contains(operand, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      const auto* applied = node.as<Call>();
      if (buffer != nullptr && (buffer->scope != Scope::Global || written_.contains(buffer->data.get()))) return true;
      return unknown_.contains(node.get()) || (applied != nullptr && applied->op->effect != Effect::Pure);
    });
  }

  Stmt rewrite(const Stmt& stmt) override {
    if (launch() == nullptr) return stmt.kind() != NodeKind::Launch || stmt.same_as(launch_) ? enter(stmt) : stmt;
    if (const auto* let = stmt.as<Let>()) (is_known(let->value) ? plan_.known : unknown_).insert(let->var.get());
    if (const auto* atomic = stmt.as<Atomic>(); atomic != nullptr && atomic->result)
      unknown_.insert(atomic->result.get());
    if (const auto* view = stmt.as<View>()) viewed_.insert(view->buffer->data.get());
    if (stmt.kind() == NodeKind::Copy) consider(stmt);
    const auto* branch = stmt.as<If>();
    const auto* serial = stmt.as<For>();
    if (branch != nullptr && !is_known(branch->condition)) return note_views(stmt);
    if (serial != nullptr && (!is_known(serial->min) || !is_known(serial->extent) || jumps_out(serial->body)))
      return note_views(stmt);
    return branch != nullptr || serial != nullptr || stmt.kind() == NodeKind::Seq ? enter(stmt) : note_views(stmt);
  }

  Stmt note_views(const Stmt& stmt) {
    for_each<View>(stmt, [&](const View& view, const Object&) { viewed_.insert(view.buffer->data.get()); });
    return stmt;
  }

  Stmt enter(const Stmt& stmt) {
    const auto* serial = stmt.as<For>();
    const int64_t outer_stages = std::exchange(stages_, std::max(stages_, serial != nullptr ? serial->num_stages : 0));
    const Stmts outer_block = std::exchange(block_, stmt.kind() == NodeKind::Seq ? statements_of(stmt) : Stmts());
    rewrite_children(stmt);
    stages_ = outer_stages;
    block_ = outer_block;
    return stmt;
  }

  void consider(const Stmt& stmt) {
    Copy copy = *stmt.as<Copy>();
    const Buffer dst = copy.dst->buffer;
    const auto position = std::ranges::find_if(block_, [&](const Stmt& item) { return item.same_as(stmt); });
    if (copy.src->buffer->scope != Scope::Global || !is_shared(dst->scope) || position == block_.end()) return;
    copy.async = true;
    copy.barrier = address(temporary("barrier", {1}, DType::UInt64, Scope::SharedDynamic), {0});
    const Choice choice = Dispatcher::global().choose(Stmt(copy, stmt.span()), site());
    const size_t index = position - block_.begin();
    const size_t length = lease_length(block_, index);
    std::string reason = choice.variant == nullptr ? choice.describe() : "";
    if (!is_whole(copy.dst) || length == 0) reason = "it does not fill a whole buffer that is then read";
    if (!is_known(copy.src)) reason = "its source depends on what the kernel computes";
    if (!reason.empty()) return plan_.reasons.push_back({stmt.span(), "no producer issues this copy: " + reason});

    auto candidate =
        std::ranges::find_if(candidates_, [&](const Candidate& known) { return known.feed.buffer.same_as(dst); });
    if (candidate == candidates_.end()) candidate = candidates_.insert(candidate, {.feed = {.buffer = dst}});
    candidate->feed.stages = std::max(candidate->feed.stages, stages_);
    candidate->accesses += count_accesses(seq({position, position + static_cast<ptrdiff_t>(length) + 1}), dst);
  }

  const Stmt& launch_;
  std::unordered_set<const Node*> written_;
  std::unordered_set<const Node*> viewed_;
  std::unordered_set<const Node*> unknown_;
  Stmts block_;
  int64_t stages_ = 0;
  std::vector<Candidate> candidates_;
  FeedPlan plan_;
};

}  // namespace

int64_t bytes_with_rings(const Launch& launch, const FeedPlan& plan) {
  int64_t bytes = 0;
  for_each<Alloc>(launch.body, [&](const Alloc& alloc, const Object&) {
    bytes += is_shared(alloc.buffer->scope) ? bytes_of(alloc.buffer) : 0;
  });
  for (const Feed& feed : plan.feeds)
    bytes += feed.stages > 0 ? (std::max<int64_t>(feed.stages, 2) - 1) * bytes_of(feed.buffer) : 0;
  return bytes;
}

int64_t resident_blocks(const Launch& launch, const FeedPlan& plan, const Target& target) {
  const int64_t registers = (gemm_registers(launch.body) + kSpareRegisters / 2) * (launch.threads + kWarpSize);
  return std::min(kRegisterFile / registers, target.max_shared_bytes / bytes_with_rings(launch, plan));
}

size_t lease_length(const Stmts& items, size_t copy) {
  const Buffer& buffer = items[copy].as<Copy>()->dst->buffer;
  size_t length = 0;
  for (size_t i = copy + 1; i < items.size() && !writes_storage(items[i], buffer); ++i) {
    if (reads_storage(items[i], buffer)) length = i - copy;
  }
  return length;
}

FeedPlan find_feeds(const PrimFunc& func, const Stmt& launch, PassContext& context) {
  if (!contains(launch, [](const Object& node) { return as_wgmma(node) != nullptr; })) return {};
  const std::string obstacle = obstacle_to_roles(*launch.as<Launch>(), context);
  if (!obstacle.empty()) return {.reasons = {{launch.span(), "warps are not specialised: " + obstacle}}};
  return FeedFinder(context, launch).find(func);
}

PrimFunc for_each_fed_launch(const PrimFunc& func, PassContext& context, bool explains,
                             const std::function<Stmt(const Stmt&, const FeedPlan&)>& transform) {
  return with_body(func, rewrite_bottom_up<Launch>(func->body, [&](const Launch&, const Stmt& launch) {
                     const FeedPlan plan = find_feeds(func, launch, context);
                     if (explains)
                       context.remarks.insert(context.remarks.end(), plan.reasons.begin(), plan.reasons.end());
                     return plan.feeds.empty() ? launch : with_default_span(transform(launch, plan), launch.span());
                   }));
}

}  // namespace tilec::cuda
