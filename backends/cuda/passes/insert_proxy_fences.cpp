#include "backends/cuda/ops/tensor_map.h"
#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "passes/sync/hazards.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool uses_async_proxy(const Op* op) {
  return op != nullptr && (op->name == "wgmma_async" || op->name == "bulk_load" || is_tensor_copy(*op));
}

class FencePlacer {
 public:
  explicit FencePlacer(const Stmt& body) {
    for (const Access& access : accesses_of(body)) {
      if (is_shared(access.buffer->scope) && uses_async_proxy(access.op) && !access.is_atomic)
        watched_.add({access.buffer});
    }
    for (const Access& access : accesses_of(body)) {
      waits_write_ =
          waits_write_ || (is_watched_write(access) && access.op != nullptr && access.op->effect == Effect::Issue);
      is_ordered_by_hand_ = is_ordered_by_hand_ || access.buffer->unordered;
      signals_copies_ = signals_copies_ || (access.op != nullptr && access.op->name == "cp_async_signal");
    }
  }

  /// `unfenced` says whether the thread may have written watched memory since its last fence, and is updated.
  Stmt place(const Stmt& stmt, bool& unfenced) {
    if (stmt.kind() == NodeKind::Seq)
      return map_child_stmts(stmt, [&](const Stmt& item) { return place(item, unfenced); });
    if (const auto* evaluated = stmt.as<Evaluate>(); evaluated != nullptr && evaluated->value.as<Call>() != nullptr) {
      const Op& op = *evaluated->value.as<Call>()->op;
      if (op.name == "fence_proxy_async") unfenced = false;
      if (op.effect == Effect::Wait && waits_write_) unfenced = true;
      if (op.name == "mbarrier_wait_parity" && waits_write_ && signals_copies_) unfenced = true;
      if (needs_fence_before(op) && std::exchange(unfenced, false))
        return with_default_span(seq({perform("fence_proxy_async"), stmt}), stmt.span());
    }
    const bool repeats = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (!repeats && stmt.kind() != NodeKind::If) {
      unfenced = unfenced || writes_watched(stmt);
      return stmt;
    }
    const bool before = unfenced;
    return map_child_stmts(stmt, [&](const Stmt& body) {
      bool after = before;
      Stmt placed = place(body, after);
      after = after || (jumps_out(body) && writes_watched(body));
      if (bool again = true; repeats && after && !before) placed = place(body, again);
      unfenced = unfenced || after;
      return placed;
    });
  }

 private:
  bool needs_fence_before(const Op& op) const {
    if (op.effect == Effect::Barrier) return true;
    const bool hands_over = op.name.find("_arrive") != std::string::npos || op.name == "sync_warp";
    if (op.name == "warpgroup_arrive" || (uses_async_proxy(&op) && op.name != "wgmma_async"))
      return is_ordered_by_hand_ || signals_copies_;
    return hands_over && !is_ordered_by_hand_;
  }

  bool is_watched_write(const Access& access) const {
    if (!access.writes || !is_shared(access.buffer->scope) || uses_async_proxy(access.op)) return false;
    Hazards write;
    write.add({access.buffer, /*writes=*/true});
    return write.conflict_with(watched_).has_value();
  }

  bool writes_watched(const Stmt& stmt) const {
    return std::ranges::any_of(accesses_of(stmt), [&](const Access& access) {
      return is_watched_write(access) && (access.op == nullptr || access.op->effect != Effect::Issue);
    });
  }

  Hazards watched_;
  bool waits_write_ = false;
  bool is_ordered_by_hand_ = false;
  bool signals_copies_ = false;
};

}  // namespace

/// The tensor cores and the copy engine see an ordinary write to shared memory only after its thread has fenced. A
/// barrier always stands between such a write and such a use, or an arrival
/// that hands the tile to another role, so the fence goes before it. A kernel that does without implicit order also
/// fences such hand-overs itself, and gets fences only for what one role both writes and uses.
Pass insert_proxy_fences() {
  return {.name = "InsertProxyFences",
          .summary = "fences shared writes that wgmma or a tensor copy will read",
          .needs = {Form::Thread},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            if (!context.target.has("tma")) return func;
            return with_body(func, rewrite_bottom_up<Launch>(func->body, [](const Launch&, const Stmt& launch) {
                               bool unfenced = false;
                               return map_child_stmts(
                                   launch, [&](const Stmt& body) { return FencePlacer(body).place(body, unfenced); });
                             }));
          })};
}

}  // namespace tilec::cuda
