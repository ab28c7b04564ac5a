#include <unordered_set>

#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "passes/sync/hazards.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool uses_async_proxy(const Op* op) { return op != nullptr && op->has(Trait::AsyncProxy); }

/// The ordinary accesses that a fence must follow.
enum class Fenced : uint8_t {
  Writes,  ///< of what the asynchronous proxy will use
  Reads,   ///< of what it will overwrite
};

bool is_ordinary_read(const Access& access) {
  return access.reads && (access.op == nullptr || (access.op->is_narrow && !access.op->has(Trait::HoldsOperand)));
}

/// Whether a buffer is a ring of the compiler's, which only tensor copies write, and is filled just once.
bool is_never_refilled(const Buffer& buffer, const Stmt& body) {
  const auto count_ops = [&](const Object& root, bool (*matches)(const Access&)) {
    return std::ranges::count_if(
        accesses_of(root), [&](const Access& access) { return access.buffer.same_as(buffer) && matches(access); });
  };
  const auto fills = [](const Access& access) { return access.writes && uses_async_proxy(access.op); };
  const auto marks_ring = [](const Access& access) { return access.op != nullptr && access.op->has(Trait::TakesOver); };
  const auto refills = [&](const Object& node) {
    if (node.kind() != NodeKind::For || count_ops(node, fills) == 0) return false;
    return contains(node, [](const Object& inner) { return is_call_with(inner, Trait::AwaitsMbarrier); });
  };
  return count_ops(body, marks_ring) > 0 && count_ops(body, fills) == 1 && !contains(body, refills);
}

class FencePlacer {
 public:
  FencePlacer(const Stmt& body, Fenced fenced) : fenced_(fenced) {
    std::unordered_set<const Node*> seen;
    for (const Access& access : accesses_of(body)) {
      const bool is_asynchronous = is_shared(access.buffer->scope) && uses_async_proxy(access.op) && !access.is_atomic;
      if (!is_asynchronous || (fenced == Fenced::Reads && !access.writes) || !seen.insert(access.buffer.get()).second)
        continue;
      if (fenced == Fenced::Writes || !is_never_refilled(access.buffer, body)) watched_.add({access.buffer});
    }
    if (fenced == Fenced::Reads) return;
    for (const Access& access : accesses_of(body)) {
      waits_write_ = waits_write_ || (is_watched(access) && access.op != nullptr && access.op->effect == Effect::Issue);
      is_ordered_by_hand_ = is_ordered_by_hand_ || access.buffer->unordered;
      signals_copies_ = signals_copies_ || (access.op != nullptr && access.op->has(Trait::SignalsCopies));
    }
  }

  /// `unfenced` says whether the thread may have accessed watched memory since its last fence, and is updated.
  Stmt place(const Stmt& stmt, bool& unfenced) {
    if (stmt.kind() == NodeKind::Seq || stmt.kind() == NodeKind::Unordered)
      return map_child_stmts(stmt, [&](const Stmt& item) { return place(item, unfenced); });
    if (const auto* evaluated = stmt.as<Evaluate>(); evaluated != nullptr && evaluated->value.as<Call>() != nullptr) {
      const Op& op = *evaluated->value.as<Call>()->op;
      if (op.has(Trait::FencesProxy)) unfenced = false;
      if (op.effect == Effect::Wait && waits_write_) unfenced = true;
      if (op.has(Trait::AwaitsMbarrier) && waits_write_ && signals_copies_) unfenced = true;
      if (needs_fence_before(op) && std::exchange(unfenced, false))
        return with_default_span(seq({perform("fence_proxy_async"), stmt}), stmt.span());
    }
    const bool repeats = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (!repeats && stmt.kind() != NodeKind::If) {
      unfenced = unfenced || touches_watched(stmt);
      return stmt;
    }
    for_each_child(stmt,
                   [&](const Object& head) { unfenced = unfenced || (is_expr(head.kind()) && touches_watched(head)); });
    const auto needs_fence = [&](const Object& node) {
      return node.as<Call>() != nullptr && needs_fence_before(*node.as<Call>()->op);
    };
    // One fence before a loop will do for all that came before it.
    if (repeats && unfenced && contains(stmt, needs_fence) && !touches_watched(stmt)) {
      unfenced = false;
      return with_default_span(seq({perform("fence_proxy_async"), place(stmt, unfenced)}), stmt.span());
    }
    const bool before = unfenced;
    return map_child_stmts(stmt, [&](const Stmt& body) {
      bool after = before;
      Stmt placed = place(body, after);
      after = after || (jumps_out(body) && touches_watched(body));
      if (bool again = true; repeats && after && !before) placed = place(body, again);
      unfenced = unfenced || after;
      return placed;
    });
  }

 private:
  bool needs_fence_before(const Op& op) const {
    if (op.effect == Effect::Barrier) return true;
    const bool copies = op.has(Trait::AsyncProxy) && !op.has(Trait::StartsProduct);
    if (fenced_ == Fenced::Reads) return op.has(Trait::HandsOver) || copies;
    if (op.has(Trait::OpensProducts) || copies) return is_ordered_by_hand_ || signals_copies_;
    return op.has(Trait::HandsOver) && !is_ordered_by_hand_;
  }

  bool is_watched(const Access& access) const {
    const bool is_of_kind = fenced_ == Fenced::Writes ? access.writes : is_ordinary_read(access);
    if (!is_of_kind || !is_shared(access.buffer->scope) || uses_async_proxy(access.op)) return false;
    Hazards write;
    write.add({access.buffer, /*writes=*/true});
    return write.conflict_with(watched_).has_value();
  }

  bool touches_watched(const Object& root) const {
    return std::ranges::any_of(accesses_of(root), [&](const Access& access) {
      return is_watched(access) && (access.op == nullptr || access.op->effect != Effect::Issue);
    });
  }

  Fenced fenced_;
  Hazards watched_;
  bool waits_write_ = false;
  bool is_ordered_by_hand_ = false;
  bool signals_copies_ = false;
};

Stmt with_fences(const Stmt& body) {
  Stmt result = body;
  for (const Fenced fenced : {Fenced::Writes, Fenced::Reads}) {
    bool unfenced = false;
    result = FencePlacer(result, fenced).place(result, unfenced);
  }
  return result;
}

}  // namespace

/// The tensor cores and the copy engine see an ordinary write to shared memory only after its thread has fenced. A
/// barrier always stands between such a write and such a use, or an arrival
/// that hands the tile to another role, so the fence goes before it. A kernel that does without implicit order also
/// fences such hand-overs itself, and gets fences only for what one role both writes and uses.
///
/// Likewise a tensor copy can overtake an ordinary read that is still in flight, so a thread that has read a tile
/// fences before it gives the tile back. That fence is added in every kernel.
Pass insert_proxy_fences() {
  return {.name = "InsertProxyFences",
          .summary = "fences ordinary shared accesses from wgmma and tensor copies",
          .needs = {Form::Thread},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            if (!context.target.has("tma")) return func;
            return with_body(func, rewrite_bottom_up<Launch>(func->body, [](const Launch&, const Stmt& launch) {
                               return map_child_stmts(launch, with_fences);
                             }));
          })};
}

}  // namespace tilec::cuda
