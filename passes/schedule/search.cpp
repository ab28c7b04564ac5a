#include "passes/schedule/search.h"
#include "passes/arena.h"

#include <bit>

#include "passes/elementwise.h"
#include "passes/schedule/detach.h"
#include "passes/schedule/roles.h"
#include "passes/schedule/step_order.h"
#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "src/analysis/dependences.h"
#include "src/analysis/liveness.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// In cycles, of a load that misses the caches; and what one processor can take in.
constexpr int64_t kLoadLatency = 2000;
constexpr int64_t kBytesPerCycle = 48;
constexpr int64_t kMostUnaskedSlots = 8;
/// A lone block keeps this much for its results to leave through.
constexpr int64_t kBytesForStores = 32 * 1024;
/// In a shorter loop, loads have too little time to get ahead.
constexpr int64_t kFewestUnaskedTrips = 4;
/// From this much for each thread, the copy engine is worth its barriers even where the threads have time to spare.
constexpr int64_t kEngineBytesPerThread = 64;
/// With so many blocks on a processor, one has work while the others wait, and producers would crowd one out.
constexpr int64_t kBlocksThatHideLoads = 4;
/// In a shorter loop, the copies of its body that late steps need cost more than they save.
constexpr int64_t kFewestTripsForLateSteps = 4;
constexpr int64_t kMostLoadRegisters = 64;
/// Loads in registers may cost a processor the blocks beyond these.
constexpr int64_t kBlocksWorthKeeping = 4;
/// The estimate of registers is generous by about this much.
constexpr int64_t kRegisterSlack = 8;
/// It leaves out the operands that threads load for a gemm of their own, which take about this much.
constexpr int64_t kOperandRegisters = 32;

bool has_kind(const Stmt& stmt, NodeKind kind) {
  return contains(stmt, [&](const Object& node) { return node.kind() == kind; });
}

bool stores_fragment(const Object& node) {
  if (!is_tile_op(node.kind())) return false;
  const std::vector<Access> accesses = accesses_of(node);
  return std::ranges::any_of(accesses, [](const Access& access) { return access.buffer->scope == Scope::Fragment; }) &&
         std::ranges::any_of(
             accesses, [](const Access& access) { return access.writes && access.buffer->scope == Scope::Global; });
}

/// Whether a fragment would take several narrow elements from each access. The toolchain unpacks them at once, and so
/// waits for the load where it stands.
bool is_unpacked_at_once(const Ring& ring) {
  const Stmt& fetch = ring.loads.front().issue;
  const auto loop = as_parallel(fetch);
  const auto reads_along_row = [&](const Access& access) {
    return access.buffer->scope == Scope::Global && !access.indices().empty() &&
           mentions(access.indices().back(), loop->vars.back());
  };
  if (!loop || loop->vars.empty() || bytes_of(ring.tile->dtype) >= 4) return false;
  const std::vector<Digit>& registers = ring.tile->layout->registers();
  return !registers.empty() && registers.front().stride == 1 &&
         std::ranges::any_of(accesses_of(loop->body), reads_along_row);
}

int64_t stages_of(const Stmt& loop) { return loop.as<For>() != nullptr ? loop.as<For>()->num_stages : 0; }

/// The tensor that a copy or a gather reads, and all else that decides what it reads.
std::pair<Buffer, Exprs> source_of(const Stmt& load) {
  if (const auto* copy = load.as<Copy>()) return {copy->src->buffer, copy->src->mins};
  Gather gather = *as_gather(*load.as<Parallel>());
  gather.src.indices.push_back(gather.condition);
  return {gather.src.buffer, gather.src.indices};
}

bool outlives_loop(const LoadSite& load) {
  const auto allocates = [&](const Object& node) {
    return node.kind() == NodeKind::Alloc && mentions(node, load.tile);
  };
  return !load.loops.empty() && !contains(load.loops.back(), allocates);
}

bool is_only_writer(const Stmt& body, const Buffer& tile) {
  return std::ranges::count_if(accesses_of(body), [&](const Access& access) {
           return access.writes && access.storage() == tile->data.get();
         }) == 1;
}

class Search {
 public:
  Search(const Survey& survey, const Budget& budget, const Allowance& allowance, const Machinery& machinery,
         const PassContext& context, std::vector<Remark>& reasons)
      : survey_(survey),
        launch_(*survey.launch.as<Launch>()),
        budget_(budget),
        allowance_(allowance),
        machinery_(machinery),
        context_(context),
        reasons_(reasons),
        uniformity_(launch_),
        is_by_hand_(is_scheduled_by_hand(launch_)) {}

  Schedule run() {
    const bool awaits_gemms =
        contains(launch_.body, [](const Object& node) { return is_call_with(node, Trait::AwaitsProducts); });
    schedule_.overlaps_gemms = machinery_.matrix_unit && !context_.skips(kOverlapGemms) && !awaits_gemms;
    if (allowance_.rings && allowance_.producer) choose_feeds();
    for (const LoopSite& site : survey_.loops) {
      LoopSchedule& loop = schedule_.loops.emplace_back(LoopSchedule{site.loop, site.threads, site.is_repeated});
      choose_rings(loop);
      choose_depth(loop);
    }
    give_up_slots();
    choose_detached();
    for (size_t i = 0; i < schedule_.loops.size() && schedule_.detached.empty(); ++i)
      choose_order(schedule_.loops[i], survey_.loops[i]);
    std::erase_if(schedule_.loops,
                  [](const LoopSchedule& loop) { return loop.rings.empty() && loop.order.empty() && !loop.runs_on; });
    choose_persistence();
    if (!schedule_.detached.empty()) choose_overlap_of_tiles();
    const bool has_room = has_room_for_tiles_apart();
    for (const LoadSite& load : survey_.loads) {
      if (load.queued && load.is_used_later_in_block && !load.tile->unordered && !carried_.contains(load.stmt.get()))
        schedule_.in_place.push_back({load.stmt, load.queued, has_room || outlives_loop(load)});
    }
    return std::move(schedule_);
  }

 private:
  bool has_producer() const { return !schedule_.fed.empty(); }

  /// Whether a launch without rings keeps its resident blocks, and half of shared memory, if no two tiles overlap.
  bool has_room_for_tiles_apart() const {
    if (has_producer() || !schedule_.loops.empty()) return false;
    const int64_t bytes = plan_arena(launch_, INT64_MAX).bytes;
    return 2 * bytes <= context_.target.max_shared_bytes &&
           budget_.resident_blocks(bytes - budget_.bytes()) == budget_.resident_blocks(0);
  }

  void explain(const Stmt& stmt, std::string text, Remark::Topic topic = Remark::Topic::Other) {
    reasons_.push_back({stmt.span(), std::move(text), topic});
  }
  void explain_no_prefetch(const Stmt& stmt, std::string text) {
    explain(stmt, std::move(text), Remark::Topic::NoPrefetch);
  }

  /// Whether loads should run ahead in a loop. Unless the user asks for that, nothing in it may order them.
  bool is_worth_running_ahead(const Stmt& stmt) const {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->num_stages >= 2) return loop != nullptr;
    const int64_t fewest = loop->num_stages == 1 ? 2 : kFewestUnaskedTrips;
    if (!machinery_.queue || context_.skips(kPromoteLoops) || constant_of(loop->extent).value_or(fewest) < fewest)
      return false;
    const auto orders_loads = [&](const Object& node) {
      const auto* atomic = node.as<Atomic>();
      const Effect effect = node.as<Call>() != nullptr ? node.as<Call>()->op->effect : Effect::Pure;
      return node.kind() == NodeKind::While || (atomic != nullptr && atomic->order != MemoryOrder::Relaxed) ||
             (effect >= Effect::Issue && (effect != Effect::Opaque || loop->kind != LoopKind::Pipelined));
    };
    const auto is_further_in = [&](const LoadSite& load) {
      return load.tile && load.loop() != stmt.get() && std::ranges::count(load.loops, stmt.get(), &Stmt::get) > 0;
    };
    const auto names_pointer = [](const Object& node) {
      return node.as<Let>() != nullptr && node.as<Let>()->var.dtype() == DType::Handle;
    };
    const auto writes_tensor = [](const Access& access) {
      return access.writes && access.buffer->scope == Scope::Global;
    };
    const bool may_alias =
        contains(launch_.body, names_pointer) && std::ranges::any_of(accesses_of(stmt), writes_tensor);
    return !may_alias && !contains(loop->body, orders_loads) && std::ranges::none_of(survey_.loads, is_further_in);
  }

  /// A producer that keeps its registers costs the others so many that the estimate must not be short.
  int64_t registers_beside_producer() const {
    const auto is_by_threads = [&](const Gemm* gemm) { return !machinery_.matrix_unit->runs(*gemm); };
    const bool counts_operands =
        !schedule_.shares.producer_start && std::ranges::any_of(gemms_of(launch_.body), is_by_threads);
    return budget_.registers() + (counts_operands ? kOperandRegisters : -kRegisterSlack);
  }

  void choose_feeds() {
    const auto feeds_gemms = [&](const LoadSite& load) {
      return load.no_engine.empty() && std::ranges::any_of(load.loops, [&](const Stmt& loop) {
               return has_kind(loop, NodeKind::Gemm) && is_worth_running_ahead(loop);
             });
    };
    if (context_.skips(kSpecializeWarps) || std::ranges::none_of(survey_.loads, feeds_gemms)) return;
    const Foresight beside(launch_);
    schedule_.shares = machinery_.engine->share_registers(context_.target, launch_.threads, budget_.registers());
    const int64_t share = schedule_.shares.consumer_registers;
    std::string obstacle = obstacle_to_producer(launch_, beside, context_);
    if (registers_beside_producer() > share && budget_.most_registers(1) > share)
      obstacle = fmt::format("the threads need more than the {} registers that a producer would leave them", share);
    if (budget_.resident_blocks(0) >= kBlocksThatHideLoads) obstacle = "enough blocks are resident to hide the loads";
    if (!obstacle.empty()) return explain(survey_.launch, "warps are not specialised: " + obstacle);

    bool pays = false;
    for (const LoadSite& load : survey_.loads) {
      if (!load.tile) continue;
      std::string reason = load.no_engine.empty() ? load.no_slot : load.no_engine;
      if (reason.empty() && (!beside.reaches(load.stmt) || !beside.knows(load.stmt.as<Copy>()->src)))
        reason = "it depends on the thread, or on what the kernel computes";
      if (!reason.empty()) {
        explain(load.stmt, "no producer issues this copy: " + reason, Remark::Topic::Variant);
        continue;
      }
      auto ring = std::ranges::find(schedule_.fed, load.tile.get(), [](const Ring& known) { return known.tile.get(); });
      if (ring == schedule_.fed.end()) ring = schedule_.fed.insert(ring, {load.tile, Carrier::Producer});
      ring->loads.push_back({load.stmt});
      for (const Stmt& loop : load.loops) ring->slots = std::max(ring->slots, stages_of(loop));
      carried_.insert(load.stmt.get());
      pays = pays || feeds_gemms(load);
    }
    if (pays) return;
    schedule_.fed.clear();
    carried_.clear();
  }

  /// Why a load that fills a tile cannot be issued in an earlier iteration, or nothing.
  std::string obstacle_to_lead(const LoadSite& load, const For& loop, const Foresight& ahead) const {
    const auto [tensor, place] = source_of(load.stmt);
    if (!ahead.reaches(load.stmt)) return "its condition depends on what the loop computes";
    if (!std::ranges::all_of(place, [&](const Expr& index) { return ahead.knows(index); }))
      return "its source depends on what the loop computes";
    if (!is_only_writer(loop.body, load.tile)) return fmt::format("the loop writes '{}' again", load.tile->name);
    if (ahead.knows(tensor)) return {};
    const Dependences dependences(loop.body, loop.var, uniformity_);
    Dependences::Touches read = dependences.touches_of(load.stmt);
    std::erase_if(read, [](const Dependences::Touch& touch) { return touch.writes; });
    int64_t nearest = 0;
    for (const Stmt& item : statements_of(loop.body)) {
      if (item.same_as(load.stmt)) nearest = 1;
      if (has_kind(item, NodeKind::View) ||
          dependences.may_meet(dependences.touches_of(item), read, {nearest, allowance_.most_slots}))
        return fmt::format("the loop may write the part of '{}' that a later iteration reads", tensor->name);
    }
    return {};
  }

  std::optional<Carrier> carrier_for(const LoadSite& load, const For& loop) const {
    const bool is_worth_engine = !load.queued || has_kind(loop.body, NodeKind::Gemm) ||
                                 bytes_of(load.tile) >= kEngineBytesPerThread * launch_.threads;
    if (load.no_engine.empty() && is_worth_engine && !has_producer() && !is_by_hand_ &&
        load.threads.count == launch_.threads && !writes_storage(launch_.body, source_of(load.stmt).first))
      return Carrier::Engine;
    return load.queued ? std::optional(Carrier::Queue) : std::nullopt;
  }

  void choose_rings(LoopSchedule& schedule) {
    const For& loop = *schedule.loop.as<For>();
    if (!is_worth_running_ahead(schedule.loop)) return;
    if (jumps_out(loop.body)) {
      if (!has_producer())
        explain_no_prefetch(schedule.loop, "this loop is not pipelined: it has a break, continue or return");
      return;
    }
    const Foresight ahead(loop);
    std::vector<const LoadSite*> others;
    for (const LoadSite& load : survey_.loads) {
      if (load.loop() != schedule.loop.get() || load.threads != schedule.threads || carried_.contains(load.stmt.get()))
        continue;
      std::string reason;
      if (load.tile && machinery_.queue) {
        const std::optional<Carrier> carrier = carrier_for(load, loop);
        reason = !carrier ? load.no_queue : load.no_slot.empty() ? obstacle_to_lead(load, loop, ahead) : load.no_slot;
        if (reason.empty() && allowance_.rings) {
          schedule.rings.push_back({load.tile, *carrier, {{load.stmt, load.queued}}});
          carried_.insert(load.stmt.get());
          continue;
        }
      }
      if (!reason.empty()) explain_no_prefetch(load.stmt, "this copy gets no ring: " + reason);
      if (ahead.reaches(load.stmt)) others.push_back(&load);
    }
    if (allowance_.register_loads) choose_register_loads(schedule, others, ahead);
  }

  void choose_register_loads(LoopSchedule& schedule, const std::vector<const LoadSite*>& loads,
                             const Foresight& ahead) {
    // With nothing but registers and tensors in a loop, the toolchain unrolls it and does better.
    const auto is_in_shared = [](const Access& access) { return is_shared(access.buffer->scope); };
    if (std::ranges::none_of(accesses_of(schedule.loop), is_in_shared) && !has_kind(schedule.loop, NodeKind::Reduce))
      return;
    const int64_t blocks = std::clamp<int64_t>(budget_.resident_blocks(0), 1, kBlocksWorthKeeping);
    const int64_t limit = has_producer() ? schedule_.shares.consumer_registers
                                         : budget_.most_registers(stages_of(schedule.loop) >= 2 ? 1 : blocks);
    int64_t room = std::min(limit - budget_.registers(), kMostLoadRegisters);
    for (const LoadSite* load : loads) {
      const std::vector<Ring> rings = split_through_registers(load->stmt, ahead);
      if (machinery_.queue && std::ranges::any_of(rings, is_unpacked_at_once)) continue;
      int64_t needed = 0;
      for (const Ring& ring : rings) needed += registers_of(ring.tile, launch_.threads);
      if (needed > room)
        explain_no_prefetch(load->stmt, "this load is not prefetched: there are no registers to hold it");
      if (needed > room || rings.empty()) continue;
      room -= needed;
      schedule.rings.insert(schedule.rings.end(), rings.begin(), rings.end());
      carried_.insert(load->stmt.get());
    }
  }

  /// The rings in shared memory that the loop itself fills, or that a producer fills for it.
  std::vector<Ring*> tile_rings_of(LoopSchedule& loop) {
    std::vector<Ring*> rings;
    for (Ring& ring : schedule_.fed) {
      const auto is_in_loop = [&](const SplitLoad& load) {
        return std::ranges::find(survey_.loads, load.original.get(), [](const LoadSite& site) {
                 return site.stmt.get();
               })->loop() == loop.loop.get();
      };
      if (std::ranges::any_of(ring.loads, is_in_loop)) rings.push_back(&ring);
    }
    for (Ring& ring : loop.rings) {
      if (ring.carrier != Carrier::Registers) rings.push_back(&ring);
    }
    return rings;
  }

  /// The statements of the loop's body that only fill a ring, and may stand anywhere before its readers.
  Stmts floating_loads(LoopSchedule& schedule) {
    const For& loop = *schedule.loop.as<For>();
    const Foresight ahead(loop);
    const Stmts items = statements_of(loop.body);
    Stmts loads;
    for (const Ring* ring : tile_rings_of(schedule)) {
      for (const SplitLoad& load : ring->loads) {
        if (std::ranges::count(items, load.original.get(), &Stmt::get) > 0 && is_only_writer(loop.body, ring->tile) &&
            (ring->carrier != Carrier::Producer || ahead.knows(load.original.as<Copy>()->src)))
          loads.push_back(load.original);
      }
    }
    return loads;
  }

  /// Whether the loop does nothing but load tiles and add their products to accumulators that outlive it.
  bool only_multiplies(LoopSchedule& schedule) {
    const For& loop = *schedule.loop.as<For>();
    const Foresight ahead(loop);
    const Stmts loads = floating_loads(schedule);
    const auto is_plain = [&](const Stmt& item) {
      if (const auto* alloc = item.as<Alloc>())
        return std::ranges::any_of(loads, [&](const Stmt& load) { return filled_by(load).same_as(alloc->buffer); });
      const auto* gemm = item.as<Gemm>();
      if (gemm == nullptr) return ahead.can_repeat(item) || std::ranges::count(loads, item.get(), &Stmt::get) > 0;
      return machinery_.matrix_unit->runs(*gemm) && is_shared(gemm->a->buffer->scope) &&
             is_arithmetic(gemm->clear_accum);
    };
    return schedule_.overlaps_gemms && has_kind(loop.body, NodeKind::Gemm) &&
           std::ranges::all_of(statements_of(loop.body), is_plain);
  }

  /// As many slots as the loop asks for, and more while that hides the loads better and costs no resident block.
  void choose_depth(LoopSchedule& schedule) {
    const std::vector<Ring*> rings = tile_rings_of(schedule);
    if (rings.empty() || !is_worth_running_ahead(schedule.loop)) return;
    const For& loop = *schedule.loop.as<For>();
    int64_t bytes = 0;
    for (const Ring* ring : rings) bytes += bytes_of(ring->tile);
    const auto blocks_with = [&](int64_t slots, int64_t more_bytes = 0) {
      return budget_.resident_blocks((slots - 1) * bytes + more_bytes, has_producer() ? context_.target.warp_size : 0);
    };
    int64_t slots = std::clamp<int64_t>(loop.num_stages, 2, 64);
    if (loop.num_stages < 2 && blocks_with(2) > 0 && 2 * blocks_with(2) < blocks_with(1)) slots = 1;
    if (const int64_t blocks = blocks_with(slots); blocks > 0) {
      const int64_t cycles = std::max(cycles_of(loop.body, schedule.threads.count, machinery_.matrix_unit.get()),
                                      bytes / kBytesPerCycle + 1);
      const int64_t lead = (kLoadLatency - 1) / (cycles * blocks) + 1;
      const int64_t wanted = std::min({lead + (only_multiplies(schedule) ? 2 : 1), kMostUnaskedSlots,
                                       constant_of(loop.extent).value_or(kMostUnaskedSlots)});
      const int64_t kept_free = blocks == 1 && contains(launch_.body, stores_fragment) ? kBytesForStores : 0;
      int64_t most = slots;
      while (most < wanted && blocks_with(most + 1, kept_free) >= blocks) ++most;
      // Counting to any other number takes time and registers, which a producer and its consumers are short of.
      slots =
          has_producer() ? std::max(slots, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)))) : most;
    }
    for (Ring* ring : rings) ring->slots = std::max(ring->slots, slots);
  }

  void give_up_slots() {
    size_t singles = allowance_.single_slots;
    const auto limit = [&](std::vector<Ring>& rings) {
      for (auto ring = rings.rbegin(); ring != rings.rend(); ++ring) {
        ring->slots = std::min(ring->slots, allowance_.most_slots);
        if (ring->slots == 1 || singles == 0) continue;
        ring->slots = 1;
        --singles;
      }
    };
    for (LoopSchedule& loop : schedule_.loops) limit(loop.rings);
    limit(schedule_.fed);
  }

  static void choose_leads(LoopSchedule& loop) {
    for (Ring& ring : loop.rings) ring.lead = std::max<int64_t>(ring.slots - (loop.runs_on ? 2 : 1), 1);
  }

  /// All the unit's gemms get a warp of their own, or none does.
  void choose_detached() {
    const DetachedUnit* unit = machinery_.detached_unit.get();
    if (unit == nullptr || !has_producer() || context_.skips(kDetachGemms)) return;
    const auto runs = [&](const Gemm* gemm) { return unit->runs(*gemm); };
    int64_t left = std::ranges::count_if(gemms_of(launch_.body), runs);
    Stmts loops;
    for (LoopSchedule& loop : schedule_.loops) {
      const std::vector<const Gemm*> gemms = gemms_of(loop.loop);
      if (!only_multiplies(loop) || !std::ranges::all_of(gemms, runs) || loop.threads.count != launch_.threads)
        continue;
      const std::string obstacle = obstacle_to_detaching(loop.loop, launch_, schedule_.fed);
      if (!obstacle.empty()) return explain(loop.loop, "the block's threads start this loop's gemms: " + obstacle);
      loops.push_back(loop.loop);
      left -= std::ssize(gemms);
    }
    if (left > 0 || loops.empty() || room_for_accumulators(loops) < 1) return;
    schedule_.detached = loops;
    schedule_.shares.producer_threads = std::max(schedule_.shares.producer_threads, 2 * context_.target.warp_size);
    for (LoopSchedule& loop : schedule_.loops) choose_leads(loop);
  }

  int64_t room_for_accumulators(const Stmts& loops) const {
    std::vector<Buffer> accumulators;
    for (const Stmt& loop : loops) std::ranges::copy(accumulators_of(loop), std::back_inserter(accumulators));
    return machinery_.detached_unit->room_for(accumulators);
  }

  /// A block that computes several tiles multiplies one while it stores another.
  void choose_overlap_of_tiles() {
    const auto is_repeated = [&](const LoopSite& site) {
      return site.is_repeated && std::ranges::count(schedule_.detached, site.loop.get(), &Stmt::get) > 0;
    };
    if (schedule_.is_persistent || std::ranges::any_of(survey_.loops, is_repeated))
      schedule_.accumulator_slots = std::min<int64_t>(room_for_accumulators(schedule_.detached), 2);
    if (!schedule_.is_persistent || context_.skips(kPairBlocks) || context_.target.processors % 2 != 0) return;
    const std::vector<const Gemm*> gemms = gemms_of(seq(schedule_.detached));
    const auto can_halve = [&](const Gemm* gemm) {
      const auto reads_it_otherwise = [&](const Gemm* other) {
        return other->a->buffer.same_as(gemm->b->buffer) ||
               (other->b->buffer.same_as(gemm->b->buffer) && other->transpose_b != gemm->transpose_b);
      };
      return machinery_.detached_unit->half_of_b(*gemm) && std::ranges::none_of(gemms, reads_it_otherwise);
    };
    if (!std::ranges::all_of(gemms, can_halve)) return;
    schedule_.partner_distance = distance_to_partner(schedule_, launch_);
    if (schedule_.partner_distance == 0)
      explain(survey_.launch, "blocks do not multiply in pairs: they are not known to share B two by two");
  }

  void choose_order(LoopSchedule& loop, const LoopSite& site) {
    const std::vector<Ring*> rings = tile_rings_of(loop);
    // A slot whose gemm is still running cannot be refilled yet.
    const auto has_spare_slots = [&](int64_t own) {
      return std::ranges::all_of(
          rings, [&](const Ring* ring) { return ring->slots > (ring->carrier == Carrier::Producer ? 1 : own); });
    };
    loop.runs_on = has_spare_slots(2) && only_multiplies(loop);
    choose_leads(loop);
    if (loop.runs_on || !allowance_.reordering || (site.asked.empty() && !schedule_.overlaps_gemms)) return;
    const bool may_be_late = allowance_.late_steps && !context_.skips(kRotateLoops) && has_spare_slots(1) &&
                             is_worth_running_ahead(loop.loop);
    OrderRequest request{loop.loop,
                         launch_,
                         uniformity_,
                         loop.threads,
                         machinery_.matrix_unit.get(),
                         floating_loads(loop),
                         may_be_late,
                         allowance_.doubled_tiles};
    if (!site.asked.empty()) {
      AskedOrder asked = follow_asked_order(request, site.asked);
      loop.order = std::move(asked.placements);
      if (asked.obstacle.empty()) return;
      explain(loop.loop, "this loop's order is not followed: " + asked.obstacle);
    }
    if (!schedule_.overlaps_gemms) return;
    request.may_be_late = may_be_late && site.most_trips >= kFewestTripsForLateSteps;
    StepOrder order = order_steps(request);
    loop.order = std::move(order.placements);
    loop.doubled = std::move(order.doubled);
  }

  void choose_persistence() {
    if (!has_producer() || context_.skips(kPersistBlocks)) return;
    int64_t more_bytes = 0;
    for (const Ring& ring : schedule_.fed) more_bytes += (ring.slots - 1) * bytes_of(ring.tile);
    std::string obstacle = obstacle_to_persistence(launch_, context_.target);
    if (!allowance_.persistence) obstacle = "their buffers could no longer be overlaid";
    if (budget_.resident_blocks(more_bytes, context_.target.warp_size) > 1)
      obstacle = "several fit on a multiprocessor";
    schedule_.is_persistent = obstacle.empty();
    if (!obstacle.empty()) explain(survey_.launch, "blocks are not persistent: " + obstacle);
  }

  const Survey& survey_;
  const Launch& launch_;
  const Budget& budget_;
  const Allowance& allowance_;
  const Machinery& machinery_;
  const PassContext& context_;
  std::vector<Remark>& reasons_;
  Uniformity uniformity_;
  bool is_by_hand_;
  Schedule schedule_;
  std::unordered_set<const Node*> carried_;  ///< the loads that have a ring
};

}  // namespace

Schedule search_schedule(const Survey& survey, const Budget& budget, const Allowance& allowance,
                         const Machinery& machinery, const PassContext& context, std::vector<Remark>& reasons) {
  return Search(survey, budget, allowance, machinery, context, reasons).run();
}

}  // namespace tilec
