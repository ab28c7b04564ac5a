#include "passes/schedule/expand.h"

#include "passes/build.h"
#include "passes/schedule/detach.h"
#include "passes/schedule/roles.h"
#include "passes/schedule/slots.h"
#include "passes/schedule/survey.h"
#include "src/analysis/accesses.h"
#include "src/analysis/dependences.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Whether other threads may go on to use what this one has written, or this one may leave.
bool hands_over(const Stmt& stmt) {
  return jumps_out(stmt) || contains(stmt, [](const Object& node) {
           const auto* applied = node.as<Call>();
           const auto* atomic = node.as<Atomic>();
           if (applied == nullptr) return atomic != nullptr && atomic->order != MemoryOrder::Relaxed;
           return applied->op->effect >= Effect::Barrier || applied->op->has(Trait::HandsOver);
         });
}

/// Expands the loops and the loads of a launch, outermost first.
class BlockExpander {
 public:
  BlockExpander(const Schedule& schedule, const Launch& launch, Expansion& expansion)
      : expansion_(expansion), uniformity_(launch) {
    for (const LoopSchedule& loop : schedule.loops) loops_[loop.loop.get()] = &loop;
    for (const QueuedLoad& load : schedule.in_place) in_place_[load.original.get()] = &load;
    for (const Ring& ring : schedule.fed) {
      const Buffer half = schedule.partner_distance > 0 ? half_of(ring.tile, schedule) : Buffer();
      fed.push_back({with_slots(half ? half : ring.tile, ring.slots),
                     expansion.new_barriers(ring.tile, {2, ring.slots}),
                     touches_storage(seq(schedule.detached), ring.tile)});
      if (half) halves_[ring.tile.get()] = half;
      for (const SplitLoad& load : ring.loads)
        marks_[load.original.get()] = through_engine(load.original, address(fed.back().barriers, {0, 0}));
    }
  }

  std::vector<FedRing> fed;

  /// The body of a launch in pairs, with each block's half in place of each B.
  Stmt with_halves(const Launch& launch) const {
    const auto halve = [&](const Object& node) -> Object {
      const auto* copy = node.as<Copy>();
      if (copy != nullptr && halves_.contains(copy->dst->buffer.get()))
        return Stmt(half_of_load(*copy, halves_.at(copy->dst->buffer.get()), floormod(launch.block_vars[0], 2)),
                    node.span());
      if (node.as<Gemm>() == nullptr || !halves_.contains(node.as<Gemm>()->b->buffer.get())) return node;
      Gemm gemm = *node.as<Gemm>();
      gemm.b = whole(halves_.at(gemm.b->buffer.get()));
      return Stmt(std::move(gemm), node.span());
    };
    return Stmt(rewrite_objects(launch.body, halve).get());
  }

  Stmt expand_block(Stmts items) {
    std::optional<Dependences> dependences;
    for (auto item = items.begin(); item != items.end(); ++item) {
      if (!in_place_.contains(item->get())) continue;
      if (!dependences) dependences.emplace(seq(items), Var(), uniformity_);
      if (in_place_.at(item->get())->may_rise)
        std::rotate(earliest_place(items.begin(), item, *dependences), item, item + 1);
    }
    Dependences::Touches in_flight;
    Stmts done;
    const auto await = [&](const Span& span) {
      const CopyQueue& queue = *expansion_.machinery.queue;
      done.push_back(with_default_span(seq({queue.commit(), queue.wait(0)}), span));
      in_flight.clear();
    };
    const auto meets_load = [&](const Stmt& stmt) {
      return !in_flight.empty() && dependences->may_meet(in_flight, dependences->touches_of(stmt));
    };
    for (const Stmt& item : items) {
      const ExpandedLoop expanded = expand_statement(item);
      if (expanded.prologue && meets_load(expanded.prologue)) await(item.span());
      done.push_back(expanded.prologue);
      if (!in_flight.empty() && (meets_load(item) || hands_over(item))) await(item.span());
      done.push_back(expanded.rest);
      if (!in_place_.contains(item.get())) continue;
      for (Dependences::Touch& touch : dependences->touches_of(item)) {
        if (touch.writes || touch.buffer->scope == Scope::Global) in_flight.push_back(std::move(touch));
      }
    }
    if (!in_flight.empty()) await(items.back().span());
    return seq(done);
  }

 private:
  Buffer half_of(const Buffer& tile, const Schedule& schedule) const {
    for (const Gemm* gemm : gemms_of(seq(schedule.detached))) {
      if (gemm->b->buffer.same_as(tile)) return expansion_.machinery.detached_unit->half_of_b(*gemm);
    }
    return {};
  }

  /// It stays below the other loads, and below all that it might have to wait for or that changes what it means.
  Stmts::iterator earliest_place(Stmts::iterator begin, Stmts::iterator load, const Dependences& dependences) const {
    const Dependences::Touches touches = dependences.touches_of(*load);
    const auto stops = [&](const Stmt& above) {
      const auto has_effect = [](const Object& node) {
        return node.as<Call>() != nullptr && node.as<Call>()->op->effect >= Effect::Issue;
      };
      const auto* let = above.as<Let>();
      const bool only_works =
          is_tile_op(above.kind()) || above.kind() == NodeKind::If || (let != nullptr && !mentions(*load, let->var));
      return !only_works || in_place_.contains(above.get()) || hands_over(above) || contains(above, has_effect) ||
             dependences.may_meet(dependences.touches_of(above), touches);
    };
    auto place = load;
    while (place != begin && !stops(place[-1])) --place;
    return place;
  }

  Stmt marked(const Stmt& load) const { return marks_.contains(load.get()) ? marks_.at(load.get()) : load; }

  ExpandedLoop expand_statement(const Stmt& stmt) {
    if (const auto load = in_place_.find(stmt.get()); load != in_place_.end()) return {.rest = load->second->issue};
    if (const auto loop = loops_.find(stmt.get()); loop != loops_.end()) {
      return expand_loop(
          *loop->second, expansion_, [&](const Stmts& body) { return expand_block(body); },
          [&](const Stmt& load) { return marked(load); });
    }
    if (is_tile_op(stmt.kind())) return {.rest = marked(stmt)};
    return {.rest = map_child_stmts(stmt, [&](const Stmt& body) { return expand_body(body); })};
  }

  Stmt expand_body(const Stmt& body) {
    const Stmt expanded = expand_block(statements_of(body));
    const bool is_same = std::ranges::equal(statements_of(body), statements_of(expanded), {}, &Stmt::get, &Stmt::get);
    return is_same ? body : expanded;
  }

  Expansion& expansion_;
  Uniformity uniformity_;
  std::unordered_map<const Node*, const LoopSchedule*> loops_;
  std::unordered_map<const Node*, const QueuedLoad*> in_place_;
  std::unordered_map<const Node*, Stmt> marks_;
  std::unordered_map<const Node*, Buffer> halves_;  ///< by tile
};

}  // namespace

Buffer Expansion::new_barriers(const Buffer& tile, const std::vector<int64_t>& shape) {
  Buffer barriers = temporary(tile->name + "_barriers", shape, DType::UInt64, Scope::SharedDynamic);
  allocations.emplace_back(Alloc{barriers}, tile.span());
  own_barriers.insert(barriers->data.get());
  return barriers;
}

Stmt expand(const Schedule& schedule, const Stmt& stmt, const Machinery& machinery, const Target& target) {
  const bool has_gemm = contains(stmt, [](const Object& node) { return node.kind() == NodeKind::Gemm; });
  const bool places_waits = schedule.overlaps_gemms && has_gemm;
  if (schedule.fed.empty() && schedule.loops.empty() && schedule.in_place.empty() && !places_waits) return stmt;

  Launch launch = *stmt.as<Launch>();
  Expansion expansion{machinery, launch.thread_var};
  BlockExpander blocks(schedule, *stmt.as<Launch>(), expansion);
  launch.body = blocks.expand_block(statements_of(launch.body));
  if (schedule.is_persistent) launch = with_persistent_blocks(launch, target, schedule.partner_distance);
  if (schedule.partner_distance > 0) launch.body = blocks.with_halves(launch);
  if (!schedule.fed.empty()) launch = expand_roles(launch, blocks.fed, schedule, expansion, target);
  if (places_waits) launch.body = place_waits(launch, expansion);
  if (!expansion.setup.empty()) {
    const Stmt setup = only_if(equal(launch.thread_var, 0), seq({seq(expansion.setup), machinery.engine->publish()}));
    const Stmt meet = schedule.partner_distance > 0 ? machinery.detached_unit->meet_pair() : perform("sync_threads");
    launch.body = seq({seq(expansion.allocations), setup, meet, launch.body});
  }
  return with_default_span(Stmt(std::move(launch), stmt.span()), stmt.span());
}

}  // namespace tilec
