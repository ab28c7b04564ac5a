#include <bit>
#include <map>

#include "passes/build.h"
#include "passes/schedule/detach.h"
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
        in_use(ring.barriers),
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
  Expr barrier(Side side, const Expr& slot) const { return address(in_use, {static_cast<int>(side), slot}); }
  /// One that follows another ring shares its barriers, and leaves the waits and the release to it.
  bool follows() const { return !in_use.same_as(barriers); }

  Buffer in_use;
  int64_t slots;
  Buffer counter;
};

/// The accumulators of a detached loop, which share the barriers and the leases of the first.
struct Results {
  Var loop_var;
  std::vector<Buffer> fragments;
  std::vector<Buffer> slotted;
  Leases leases;
};

Region slot_of(const Buffer& slotted, const Expr& slot) {
  return Region({slotted, {slot, 0, 0}, {1, slotted->shape[1], slotted->shape[2]}});
}

class RoleExpander {
 public:
  RoleExpander(const Launch& launch, const std::vector<FedRing>& rings, const Schedule& schedule, Expansion& expansion,
               const Target& target)
      : launch_(launch),
        rings_(rings.begin(), rings.end()),
        shares_(schedule.shares),
        is_paired_(schedule.partner_distance > 0),
        expansion_(expansion),
        target_(target) {
    for (const Stmt& loop : schedule.detached) {
      const std::vector<Buffer> fragments = accumulators_of(loop);
      std::vector<Buffer> slotted;
      for (const Buffer& fragment : fragments) {
        const Buffer tile = make_buffer(fragment->name + "_tmem", fragment->shape, fragment->dtype, Scope::TensorMemory,
                                        fragment.span());
        slotted.push_back(with_slots(tile, schedule.accumulator_slots));
      }
      const Buffer barriers = expansion.new_barriers(slotted.front(), {2, schedule.accumulator_slots});
      results_.push_back({loop.as<For>()->var, fragments, slotted, Leases({slotted.front(), barriers})});
    }
    share_barriers();
  }

  Launch expand() const {
    const Var& thread = launch_.thread_var;
    const int64_t consumers = launch_.threads;
    const int64_t warps = consumers / target_.warp_size;
    const int64_t blocks = is_paired_ ? 2 : 1;
    Stmts counters;
    Stmts handovers;
    const auto set_up = [&](const Leases& ring, int64_t fillers, int64_t readers) {
      expansion_.counted_barriers[ring.counter->data.get()] = ring.in_use->data.get();
      counters.insert(counters.end(), {Alloc{ring.counter}, store(ring.counter, {}, 0)});
      if (ring.follows()) return;
      expansion_.setup.push_back(unrolled("slot", ring.slots, [&](const Expr& slot) {
        return seq({engine().set_up(ring.barrier(kFull, slot), fillers),
                    engine().set_up(ring.barrier(kEmpty, slot), readers)});
      }));
    };
    for (const Leases& ring : rings_) {
      expansion_.allocations.emplace_back(Alloc{ring.slotted}, ring.slotted.span());
      const auto is_sharer = [&](const Leases& other) { return other.in_use.same_as(ring.barriers); };
      set_up(ring, ring.is_detached ? blocks : std::ranges::count_if(rings_, is_sharer), ring.is_detached ? 1 : warps);
      // The consumers wait for every copy that the producer issues.
      handovers.push_back(take_over(ring));
    }
    for (const Results& results : results_) {
      for (const Buffer& slotted : results.slotted) expansion_.allocations.emplace_back(Alloc{slotted}, slotted.span());
      set_up(results.leases, 1, blocks * warps);
    }
    const Foresight beside(launch_);
    const auto role = [&](const Expr& members, FunctionRef<Stmt(const Stmt&)> pick) {
      return only_if(members, with_fresh_definitions(seq({seq(counters), beside.slice(launch_.body, pick)})));
    };
    Stmt producer = role(equal(thread, consumers), [&](const Stmt& item) { return produce(item); });
    if (!results_.empty()) {
      const Expr leads = is_paired_ ? equal(floormod(launch_.block_vars[0], 2), 0) : make_bool(true);
      const Stmt starter = role(leads, [&](const Stmt& item) { return start_gemms(item); });
      producer = If{thread < consumers + target_.warp_size, producer,
                    only_if(thread < consumers + 2 * target_.warp_size, starter)};
    }
    const Stmt consumer = consume(with_barriers_for(consumers, launch_.body, target_));
    Launch result = launch_;
    result.threads += shares_.producer_threads;
    result.body = If{thread >= consumers, seq({shares_.producer_start, producer}),
                     seq({shares_.consumer_start, seq(handovers), seq(counters), consumer})};
    return result;
  }

 private:
  const CopyEngine& engine() const { return *expansion_.machinery.engine; }
  const DetachedUnit& unit() const { return *expansion_.machinery.detached_unit; }

  static Stmt take_over(const Leases& ring) {
    return perform("last_user_of", {address(ring.slotted, Exprs(ring.slotted->shape.size(), Expr(0)))});
  }

  /// Once all the lanes of a warp have come.
  Stmt arrive_for_warp(const Stmt& arrival) const {
    return Unordered{
        seq({perform("sync_warp"), only_if(equal(floormod(launch_.thread_var, target_.warp_size), 0), arrival)})};
  }

  /// The gemms of a pair are started in its first block.
  Stmt arrive_for_gemms(const Expr& barrier) const {
    return is_paired_ ? unit().arrive_in_first_block(barrier) : engine().arrive(barrier);
  }

  const Results* results_of(const Stmt& stmt) const {
    const auto* loop = stmt.as<For>();
    const auto found = std::ranges::find_if(
        results_, [&](const Results& known) { return loop != nullptr && known.loop_var.same_as(loop->var); });
    return found != results_.end() ? &*found : nullptr;
  }

  /// The third role's part of a statement. The accumulators start from zero, so their first gemms overwrite the slots.
  Stmt start_gemms(const Stmt& item) const {
    const Results* results = results_of(item);
    if (results == nullptr) return {};
    const Leases& leases = results->leases;
    const Var lease = leases.new_lease();
    const Var slot(leases.slotted->name + "_slot");
    For loop = *item.as<For>();
    loop.kind = LoopKind::Serial;
    loop.num_stages = 0;
    std::vector<bool> is_cleared;
    for (const Buffer& fragment : results->fragments) is_cleared.push_back(clears_at_start(item, fragment));
    loop.body = rewrite_bottom_up<Gemm>(consume(loop.body), [&](Gemm gemm, const Stmt& unchanged) {
      const size_t which =
          std::ranges::find(results->fragments, gemm.c->buffer.get(), &Buffer::get) - results->fragments.begin();
      if (!is_cleared[which]) gemm.clear_accum = logical_or(equal(loop.var, loop.min), gemm.clear_accum);
      is_cleared[which] = true;
      gemm.c = slot_of(results->slotted[which], slot);
      return with_default_span(unit().start(gemm, is_paired_), unchanged.span());
    });
    const Stmt await_slot = engine().await(leases.barrier(kEmpty, slot), parity_for(lease, leases.period()) ^ 1);
    const Stmt filled = unit().arrive_when_done(leases.barrier(kFull, slot), is_paired_);
    return with_default_span(only_if(loop.extent > 0, seq({leases.take(lease, slot), await_slot, loop, filled})),
                             item.span());
  }

  /// What the block's own threads do in place of a detached loop.
  Stmt take_results(const Stmt& loop, const Results& results) const {
    const Leases& leases = results.leases;
    const Var lease = leases.new_lease();
    const Var slot(leases.slotted->name + "_slot");
    Stmts steps{leases.take(lease, slot),
                engine().await(leases.barrier(kFull, slot), parity_for(lease, leases.period()))};
    for (const Leases& ring : rings_) {
      if (mentions(loop, ring.barriers)) steps.push_back(take_over(ring));
    }
    for (size_t i = 0; i < results.fragments.size(); ++i)
      steps.emplace_back(Copy{slot_of(results.slotted[i], slot), whole(results.fragments[i])});
    steps.push_back(arrive_for_warp(arrive_for_gemms(leases.barrier(kEmpty, slot))));
    return with_default_span(only_if(loop.as<For>()->extent > 0, seq(steps)), loop.span());
  }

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
    const Expr full = ring->barrier(kFull, slot);
    copy.barrier = is_paired_ && ring->is_detached ? unit().in_first_block(full) : full;
    const Stmt filled = ring->is_detached ? arrive_for_gemms(full) : engine().arrive(full);
    const Stmt await_slot = engine().await(ring->barrier(kEmpty, slot), parity_for(lease, ring->period()) ^ 1);
    return with_default_span(seq({ring->take(lease, slot), ring->follows() ? Stmt() : await_slot, copy, filled}),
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

  /// The statements of a block before which a load is awaited, and after which its slot is given back.
  std::pair<size_t, size_t> lease_of(const Stmts& items, size_t load) const {
    const Buffer& tile = tile_of(items[load]);
    const size_t last = load + lease_length(items, load, tile);
    size_t first = load;
    // A block must not end while a copy is on its way.
    while (first < last && (first == load || (!reads_storage(items[first], tile) && !jumps_out(items[first])))) ++first;
    return {first, release_point(items, last, tile)};
  }

  /// Rings whose loads always follow each other, and are awaited and given back together, need only one wait and one
  /// release.
  void share_barriers() {
    std::vector<int> loads(rings_.size());
    std::map<std::pair<size_t, size_t>, int> loads_together;
    for_each<Copy>(launch_.body, [&](const Copy&, const Object& load) {
      if (const Leases* ring = ring_filled_by(load)) ++loads[ring - rings_.data()];
    });
    for_each<Seq>(launch_.body, [&](const Seq& block, const Object&) {
      for (size_t i = 1; i < block.seq.size(); ++i) {
        const Leases* earlier = ring_filled_by(block.seq[i - 1]);
        const Leases* ring = ring_filled_by(block.seq[i]);
        if (earlier == nullptr || ring == nullptr || earlier->is_detached || ring->is_detached ||
            earlier->slots != ring->slots)
          continue;
        const auto lease = lease_of(block.seq, i);
        if (lease.first > i && lease == lease_of(block.seq, i - 1))
          ++loads_together[{earlier - rings_.data(), ring - rings_.data()}];
      }
    });
    for (const auto& [pair, count] : loads_together) {
      if (count != loads[pair.first] || count != loads[pair.second]) continue;
      const Buffer replaced = rings_[pair.second].in_use;
      for (Leases& ring : rings_) ring.in_use = ring.in_use.same_as(replaced) ? rings_[pair.first].in_use : ring.in_use;
    }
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
      items[i] = with_default_span(ring->take(lease, slot), original[i].span());
      for (size_t reader = i + 1; reader <= last; ++reader)
        items[reader] = in_slot(items[reader], tile, ring->slotted, slot);
      if (ring->follows()) continue;

      const auto [first, released] = lease_of(original, i);
      const Stmt acquire = engine().await(ring->barrier(kFull, slot), parity_for(lease, ring->period()));
      const Expr empty = ring->barrier(kEmpty, slot);
      const Stmt release =
          ring->is_detached ? unit().arrive_when_done(empty, is_paired_) : arrive_for_warp(engine().arrive(empty));
      (first == i ? after : before)[first].push_back(with_default_span(acquire, original[i].span()));
      after[released].push_back(with_default_span(release, original[i].span()));
    }
    Stmts result;
    for (size_t i = 0; i < items.size(); ++i) {
      if (const Results* results = results_of(items[i])) {
        items[i] = take_results(items[i], *results);
      } else if (contains(items[i], [&](const Object& node) { return ring_filled_by(node) != nullptr; })) {
        items[i] = map_child_stmts(items[i], [&](const Stmt& inner) { return consume(inner); });
      }
      result.insert(result.end(), {seq(before[i]), items[i], seq(after[i])});
    }
    return seq(result);
  }

  const Launch& launch_;
  std::vector<Leases> rings_;
  std::vector<Results> results_;
  const CopyEngine::Shares& shares_;
  bool is_paired_;
  Expansion& expansion_;
  const Target& target_;
};

}  // namespace

Launch expand_roles(const Launch& launch, const std::vector<FedRing>& rings, const Schedule& schedule,
                    Expansion& expansion, const Target& target) {
  return RoleExpander(launch, rings, schedule, expansion, target).expand();
}

}  // namespace tilec
