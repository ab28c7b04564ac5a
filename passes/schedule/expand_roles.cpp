#include <bit>

#include "passes/build.h"
#include "passes/schedule/expand.h"
#include "passes/schedule/roles.h"
#include "passes/schedule/slots.h"
#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

enum Side : uint8_t { kFull, kEmpty };

/// Each role counts the leases of a ring, with the slot in the low bits and the phase of that slot's two barriers
/// above. A division would hold up the producer, whose one thread limits a kernel with small tiles.
struct Leases : FedRing {
  explicit Leases(const FedRing& ring)
      : FedRing(ring),
        slots(*constant_of(ring.slotted->shape[0])),
        counter(temporary(ring.slotted->name + "_leases", {}, DType::UInt32, Scope::Local)) {}

  Var new_lease() const { return Var(slotted->name + "_lease", DType::UInt32); }
  int64_t period() const { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(slots))); }
  Stmt take(const Var& lease, const Var& slot) const {
    const Expr step = period() == slots ? Expr(1) : if_then_else(equal(slot, slots - 1), period() - slots + 1, 1);
    return seq({Let{load(counter, {}), lease}, Let{slot_for(lease, period()), slot},
                period() == slots ? Stmt() : Assume{slot < slots},
                store(counter, {}, lease + cast(DType::UInt32, step))});
  }
  Expr barrier(Side side, const Expr& slot) const { return address(barriers, {static_cast<int>(side), slot}); }

  int64_t slots;
  Buffer counter;
};

class RoleExpander {
 public:
  RoleExpander(const Launch& launch, const std::vector<FedRing>& rings, Expansion& expansion, const Target& target)
      : launch_(launch), rings_(rings.begin(), rings.end()), expansion_(expansion), target_(target) {}

  Launch expand(const CopyEngine::Shares& shares) const {
    const Var& thread = launch_.thread_var;
    const int64_t consumers = launch_.threads;
    Stmts counters;
    Stmts handovers;
    for (const Leases& ring : rings_) {
      expansion_.allocations.emplace_back(Alloc{ring.slotted}, ring.slotted.span());
      expansion_.counted_barriers[ring.counter->data.get()] = ring.barriers->data.get();
      expansion_.setup.push_back(unrolled("slot", ring.slots, [&](const Expr& slot) {
        return seq({engine().set_up(ring.barrier(kFull, slot), 1),
                    engine().set_up(ring.barrier(kEmpty, slot), consumers / target_.warp_size)});
      }));
      counters.insert(counters.end(), {Alloc{ring.counter}, store(ring.counter, {}, 0)});
      // The consumers wait for every copy that the producer issues.
      handovers.push_back(perform("last_user_of", {address(ring.slotted, Exprs(ring.slotted->shape.size(), Expr(0)))}));
    }
    const Stmt loads = Foresight(launch_).slice(launch_.body, [&](const Stmt& item) { return produce(item); });
    const Stmt producer = only_if(equal(thread, consumers), with_fresh_definitions(seq({seq(counters), loads})));
    const Stmt consumer = consume(with_barriers_for(consumers, launch_.body, target_));
    Launch result = launch_;
    result.threads += shares.producer_threads;
    result.body = If{thread >= consumers, seq({shares.producer_start, producer}),
                     seq({shares.consumer_start, seq(handovers), seq(counters), consumer})};
    return result;
  }

 private:
  const CopyEngine& engine() const { return *expansion_.machinery.engine; }

  const Leases* ring_filled_by(const Object& stmt) const {
    const auto* copy = stmt.as<Copy>();
    if (copy == nullptr || !copy->barrier) return nullptr;
    const auto ring =
        std::ranges::find_if(rings_, [&](const Leases& known) { return mentions(copy->barrier, known.barriers); });
    return ring != rings_.end() ? &*ring : nullptr;
  }

  static const Buffer& tile_of(const Stmt& load) { return load.as<Copy>()->dst->buffer; }

  Stmt produce(const Stmt& item) const {
    const Leases* ring = ring_filled_by(item);
    if (ring == nullptr) return {};
    const Var lease = ring->new_lease();
    const Var slot(ring->slotted->name + "_slot");
    Copy copy = *in_slot(item, tile_of(item), ring->slotted, slot).as<Copy>();
    copy.barrier = ring->barrier(kFull, slot);
    const Stmt await_slot = engine().await(ring->barrier(kEmpty, slot), parity_for(lease, ring->period()) ^ 1);
    return with_default_span(seq({ring->take(lease, slot), await_slot, copy, engine().arrive(copy.barrier)}),
                             item.span());
  }

  /// The statement after which a lease ends. Giving back what threads have read costs a fence, so a small tile waits
  /// for the last lease of its block, where one fence serves all.
  size_t release_point(const Stmts& items, size_t last_reader, const Buffer& tile) const {
    constexpr int64_t kSmallBytes = 1024;
    size_t point = last_reader;
    if (bytes_of(tile) > kSmallBytes) return point;
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > last_reader && (writes_storage(items[i], tile) || jumps_out(items[i]))) return last_reader;
      if (ring_filled_by(items[i]) != nullptr) point = std::max(point, i + lease_length(items, i, tile_of(items[i])));
    }
    return point;
  }

  /// The block with each load replaced by a wait before its first reader and a release after its last.
  Stmt consume(const Stmt& block) const {
    const Stmts original = statements_of(block);
    Stmts items = original;
    std::vector<Stmts> before(items.size());
    std::vector<Stmts> after(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      const Leases* ring = ring_filled_by(original[i]);
      if (ring == nullptr) continue;
      const Buffer& tile = tile_of(original[i]);
      const Var lease = ring->new_lease();
      const Var slot(ring->slotted->name + "_slot");
      const size_t last = i + lease_length(original, i, tile);
      size_t first = i;
      // A block must not end while a copy is on its way.
      while (first < last && (first == i || (!reads_storage(original[first], tile) && !jumps_out(original[first]))))
        ++first;
      items[i] = with_default_span(ring->take(lease, slot), original[i].span());
      for (size_t reader = i + 1; reader <= last; ++reader)
        items[reader] = in_slot(items[reader], tile, ring->slotted, slot);

      const Stmt acquire = engine().await(ring->barrier(kFull, slot), parity_for(lease, ring->period()));
      const Expr leads_warp = equal(floormod(launch_.thread_var, target_.warp_size), 0);
      const Stmt release =
          Unordered{seq({perform("sync_warp"), only_if(leads_warp, engine().arrive(ring->barrier(kEmpty, slot)))})};
      (first == i ? after : before)[first].push_back(with_default_span(acquire, original[i].span()));
      after[release_point(original, last, tile)].push_back(with_default_span(release, original[i].span()));
    }
    Stmts result;
    for (size_t i = 0; i < items.size(); ++i) {
      if (contains(items[i], [&](const Object& node) { return ring_filled_by(node) != nullptr; }))
        items[i] = map_child_stmts(items[i], [&](const Stmt& inner) { return consume(inner); });
      result.insert(result.end(), {seq(before[i]), items[i], seq(after[i])});
    }
    return seq(result);
  }

  const Launch& launch_;
  std::vector<Leases> rings_;
  Expansion& expansion_;
  const Target& target_;
};

}  // namespace

Launch expand_roles(const Launch& launch, const std::vector<FedRing>& rings, const CopyEngine::Shares& shares,
                    Expansion& expansion, const Target& target) {
  return RoleExpander(launch, rings, expansion, target).expand(shares);
}

}  // namespace tilec
