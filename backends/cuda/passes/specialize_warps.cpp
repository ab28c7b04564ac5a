#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/passes/feeds.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/ring_buffers.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kProducerRegisters = 24;
constexpr int64_t kMostConsumerRegisters = 240;

enum Side : uint8_t { kFull, kEmpty };

/// The slots of one feed. Lease n uses slot n % stages, in phase n / stages of that slot's two mbarriers.
struct Ring {
  Ring(const Buffer& fed, int64_t slots)
      : buffer(fed),
        stages(slots),
        tiles({fed}, slots),
        barriers(temporary(fed->name + "_barriers", {2, slots}, DType::UInt64, Scope::SharedDynamic)),
        leases(temporary(fed->name + "_leases", {}, DType::UInt32, Scope::Local)) {}

  Expr slot(const Var& lease) const { return cast(DType::Int32, floormod(lease, make_int(DType::UInt32, stages))); }
  Expr parity(const Var& lease) const {
    return cast(DType::Int32, floordiv(lease, make_int(DType::UInt32, stages))) & 1;
  }
  Expr barrier(Side side, const Expr& at) const { return address(barriers, {static_cast<int>(side), at}); }

  Stmt next(const Var& lease) const {
    return seq({Let{load(leases, {}), lease}, store(leases, {}, lease + make_int(DType::UInt32, 1))});
  }

  Buffer buffer;
  int64_t stages;
  RingBuffers tiles;
  Buffer barriers;
  Buffer leases;  ///< how many a role has taken
};

class RoleSplitter {
 public:
  RoleSplitter(const Launch& launch, const FeedPlan& plan, int64_t most_stages) : launch_(launch), plan_(plan) {
    // A single stage would leave the tensor cores idle during each copy.
    for (const Feed& feed : plan.feeds)
      rings_.emplace_back(feed.buffer, feed.stages == 0 ? 1 : std::min(std::max<int64_t>(feed.stages, 2), most_stages));
  }

  Launch split() const {
    const Var& thread = launch_.thread_var;
    const int64_t consumers = launch_.threads;
    const int64_t even_share = kRegisterFile / (consumers + kWarpgroupSize) / 8 * 8;
    const bool moves_registers =
        consumers > kWarpgroupSize && gemm_registers(launch_.body) + kSpareRegisters > even_share;
    const int64_t consumer_share = std::min(
        ((even_share - kProducerRegisters) * kWarpgroupSize / consumers + even_share) / 8 * 8, kMostConsumerRegisters);
    const auto limit = [&](int64_t registers, int grows) {
      return moves_registers ? perform("set_max_nreg", {registers, grows}) : Stmt();
    };

    Stmts shared;
    Stmts setup;
    Stmts counters;
    Stmts handovers;
    for (const Ring& ring : rings_) {
      shared.insert(shared.end(), {ring.tiles.allocations(), Alloc{ring.barriers}});
      counters.insert(counters.end(), {Alloc{ring.leases}, store(ring.leases, {}, 0)});
      // The consumers wait for every copy that the producer issues.
      handovers.push_back(perform("last_user_of", {ring.tiles.start_of(ring.buffer)}));
      setup.push_back(unrolled("slot", ring.stages, [&](const Expr& slot) {
        return seq({perform("mbarrier_init", {ring.barrier(kFull, slot), 1}),
                    perform("mbarrier_init", {ring.barrier(kEmpty, slot), consumers / kWarpSize})});
      }));
    }
    setup.push_back(perform("fence_proxy_async"));
    const Stmt producer = with_fresh_definitions(seq({seq(counters), produce(launch_.body)}));
    Launch result = launch_;
    result.threads += moves_registers ? kWarpgroupSize : kWarpSize;
    result.body =
        seq({seq(shared), only_if(equal(thread, 0), seq(setup)), perform("sync_threads"),
             If{thread >= consumers, seq({limit(kProducerRegisters, 0), only_if(equal(thread, consumers), producer)}),
                seq({limit(consumer_share, 1), seq(handovers), seq(counters), consume(launch_.body)})}});
    return result;
  }

 private:
  const Ring* ring_filled_by(const Object& stmt) const {
    const auto* copy = stmt.as<Copy>();
    const auto fills = [&](const Ring& ring) { return copy != nullptr && copy->dst->buffer.same_as(ring.buffer); };
    const auto ring = std::ranges::find_if(rings_, fills);
    return ring != rings_.end() ? &*ring : nullptr;
  }

  bool leads_to_copy(const Stmt& stmt) const {
    return contains(stmt, [&](const Object& node) { return ring_filled_by(node) != nullptr; });
  }

  /// The copies, with the bindings, branches and loops on the way to them.
  Stmt produce(const Stmt& block) const {
    Stmts kept;
    for (const Stmt& item : statements_of(block)) {
      const auto* let = item.as<Let>();
      const auto* view = item.as<View>();
      if (const Ring* ring = ring_filled_by(item)) {
        const Var lease(ring->buffer->name + "_lease", DType::UInt32);
        Copy copy = *ring->tiles.in_slot(item, ring->slot(lease)).as<Copy>();
        copy.async = true;
        copy.barrier = ring->barrier(kFull, ring->slot(lease));
        const Stmt await_slot =
            perform("mbarrier_wait_parity", {ring->barrier(kEmpty, ring->slot(lease)), ring->parity(lease) ^ 1});
        kept.push_back(with_default_span(
            seq({ring->next(lease), await_slot, copy, perform("mbarrier_arrive", {copy.barrier})}), item.span()));
      } else if (leads_to_copy(item)) {
        kept.push_back(as_serial(map_child_stmts(item, [&](const Stmt& inner) { return produce(inner); })));
      } else if ((let != nullptr && plan_.known.contains(let->var.get())) ||
                 (view != nullptr && view->buffer->scope == Scope::Global)) {
        kept.push_back(item);
      }
    }
    return seq(kept);
  }

  static Stmt as_serial(const Stmt& stmt) {
    if (stmt.kind() != NodeKind::For) return stmt;
    For plain = *stmt.as<For>();
    plain.kind = LoopKind::Serial;
    plain.num_stages = 0;
    return {std::move(plain), stmt.span()};
  }

  /// The statement after which a lease ends. Giving back what threads have read costs a fence, so a small buffer waits
  /// for the last lease of its block, where one fence serves all.
  size_t release_point(const Stmts& items, size_t last_reader, const Ring& ring) const {
    constexpr int64_t kSmallBytes = 1024;
    size_t point = last_reader;
    if (bytes_of(ring.buffer) > kSmallBytes) return point;
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > last_reader && writes_storage(items[i], ring.buffer)) return last_reader;
      if (ring_filled_by(items[i]) != nullptr) point = std::max(point, i + lease_length(items, i));
    }
    return point;
  }

  /// The block with each copy replaced by a wait before its first reader and a release after its last.
  Stmt consume(const Stmt& block) const {
    const Stmts original = statements_of(block);
    Stmts items = original;
    std::vector<Stmts> before(items.size());
    std::vector<Stmts> after(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      const Ring* ring = ring_filled_by(original[i]);
      if (ring == nullptr) continue;
      const Var lease(ring->buffer->name + "_lease", DType::UInt32);
      const size_t last = i + lease_length(original, i);
      size_t first = i + 1;
      while (!reads_storage(original[first], ring->buffer)) ++first;
      for (size_t reader = first; reader <= last; ++reader)
        items[reader] = ring->tiles.in_slot(items[reader], ring->slot(lease));
      const Span& span = original[i].span();
      const Stmt acquire =
          perform("mbarrier_wait_parity", {ring->barrier(kFull, ring->slot(lease)), ring->parity(lease)});
      const Stmt arrive = perform("mbarrier_arrive", {ring->barrier(kEmpty, ring->slot(lease))});
      const Stmt release =
          Unordered{seq({perform("sync_warp"), only_if(equal(floormod(launch_.thread_var, kWarpSize), 0), arrive)})};
      items[i] = with_default_span(ring->next(lease), span);
      before[first].push_back(with_default_span(acquire, span));
      after[release_point(original, last, *ring)].push_back(with_default_span(release, span));
    }
    Stmts result;
    for (size_t i = 0; i < items.size(); ++i) {
      if (leads_to_copy(items[i]))
        items[i] = map_child_stmts(items[i], [&](const Stmt& inner) { return consume(inner); });
      result.insert(result.end(), {seq(before[i]), items[i], seq(after[i])});
    }
    return seq(result);
  }

  const Launch& launch_;
  const FeedPlan& plan_;
  std::vector<Ring> rings_;
};

/// More stages for a block that has nothing but gemms, and at most one other block, to hide its loads behind. Running
/// gemms hold two slots, so of three only one would be loading.
FeedPlan deepened(FeedPlan plan, const Stmt& launch, const Target& target) {
  constexpr int64_t kDeepEnough = 4;
  constexpr int64_t kBytesForStores = 32 * 1024;
  bool only_multiplies = true;
  for_each<For>(launch, [&](const For& serial, const Object&) {
    const auto is_other = [](const Stmt& item) {
      return item.kind() != NodeKind::Copy && item.kind() != NodeKind::Gemm;
    };
    only_multiplies = only_multiplies && (serial.kind != LoopKind::Pipelined ||
                                          std::ranges::none_of(statements_of(serial.body), is_other));
  });
  const Launch& block = *launch.as<Launch>();
  const int64_t blocks = resident_blocks(block, plan, target);
  if (!only_multiplies || blocks > 2) return plan;
  FeedPlan deeper = plan;
  for (Feed& feed : deeper.feeds) feed.stages = feed.stages == 0 ? 0 : std::max(feed.stages, kDeepEnough);
  const bool has_room = blocks == 2 ? resident_blocks(block, deeper, target) == 2
                                    : bytes_with_rings(block, deeper) + kBytesForStores <= target.max_shared_bytes;
  return has_room ? deeper : plan;
}

PrimFunc specialize(const PrimFunc& func, PassContext& context) {
  return for_each_fed_launch(func, context, /*explains=*/true, [&](const Stmt& launch, const FeedPlan& as_written) {
    const FeedPlan plan = deepened(as_written, launch, context.target);
    const int64_t asked = std::ranges::max(plan.feeds, {}, &Feed::stages).stages;
    for (int64_t stages = std::clamp<int64_t>(asked, 2, 64); stages >= 1; --stages) {
      Stmt result(RoleSplitter(*launch.as<Launch>(), plan, stages).split(), launch.span());
      if (fits_shared_memory(with_body(func, substitute(func->body, launch, result)), context)) {
        context.remark(launch.span(),
                       fmt::format("a producer fills {} buffers, with up to {} stages", plan.feeds.size(), stages));
        return result;
      }
      context.remark(launch.span(), fmt::format("a producer with {} stages needs too much shared memory", stages));
    }
    return launch;
  });
}

}  // namespace

/// Adds a producer thread that issues a kernel's loads as tensor copies into rings of buffers, while the original
/// threads, now consumers, only wait for a slot, read it and give it back. Registers move to the consumers if they
/// need them.
Pass specialize_warps() {
  return {.name = "SpecializeWarps",
          .summary = "hands loads to a producer warp, through mbarrier rings",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(specialize)};
}

}  // namespace tilec::cuda
