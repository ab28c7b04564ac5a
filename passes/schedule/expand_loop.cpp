#include "passes/build.h"
#include "passes/schedule/expand.h"
#include "passes/schedule/slots.h"
#include "passes/schedule/step_order.h"
#include "passes/schedule/survey.h"
#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Whether some part of a step may not run.
bool has_choice(const Stmt& step) {
  bool found = false;
  walk(step, [&](const Object& node) {
    const auto* serial = node.as<For>();
    found = found || node.kind() == NodeKind::If || node.kind() == NodeKind::While ||
            (serial != nullptr && constant_of(serial->extent).value_or(0) < 1);
    return is_stmt(node.kind()) && !is_tile_op(node.kind());
  });
  return found;
}

/// At time t, a loop's body does the early steps of iteration t and the late ones of t - 1, and issues each ring's
/// load `lead` iterations ahead of its readers:
///
///     t < 0:      loads
///     t = 0:      loads, early steps      (written out only if there are late steps)
///     0 < t < n:  loads, all steps
///     t = n:      late steps
///
/// A slot was last read in an earlier iteration than the one that refills it, and the barrier between the two comes
/// with the implicit order of shared memory.
class LoopExpander {
 public:
  LoopExpander(const LoopSchedule& schedule, Expansion& expansion, FunctionRef<Stmt(const Stmts&)> finish,
               FunctionRef<Stmt(const Stmt&)> mark)
      : schedule_(schedule),
        source_(*schedule.loop.as<For>()),
        loop_(source_),
        ahead_(source_),
        expansion_(expansion),
        finish_(finish),
        mark_(mark) {}

  ExpandedLoop expand() {
    for (Expr* bound : {&loop_.min, &loop_.extent}) {
      if (is_arithmetic(*bound)) continue;
      const Var named(bound == &loop_.min ? "first" : "trips", loop_.var.dtype());
      before_.emplace_back(Let{std::exchange(*bound, named), named});
    }
    arrange_steps();
    for (const Ring& ring : schedule_.rings) add_ring(ring);
    if (expansion_.machinery.awaits_loads_by_count) postpone_register_refills();
    std::ranges::stable_sort(rings_, {}, [](const Stream& ring) { return ring.refills ? ring.last_reader + 1 : 0; });
    for (const Buffer& tile : schedule_.doubled)
      before_.emplace_back(Alloc{doubled_.emplace_back(with_slots(tile, 2))});
    if (schedule_.runs_on) expansion_.running_on.insert(loop_.var.get());

    const Span& span = schedule_.loop.span();
    const Stmt start = prologue();
    return {with_default_span(seq({seq(before_), start}), span),
            with_default_span(seq({iterations(), seq(after_)}), span)};
  }

 private:
  struct Step {
    Stmt stmt;
    bool is_late = false;
  };

  /// A ring as it is written out.
  struct Stream {
    const Ring* ring;
    Buffer slotted;
    Buffer barriers;
    Expr earlier_loads;    ///< by the runs of the loop before this one, if they count
    bool refills = false;  ///< after its last reader, instead of at the start of an iteration
    bool is_late = false;
    /// Whether an iteration may skip the load or its readers, and with them the barrier that orders the two.
    bool may_skip = false;
    size_t first_reader = SIZE_MAX;
    size_t last_reader = 0;
  };

  Expr now() const { return loop_.var - loop_.min; }

  void arrange_steps() {
    const Stmts items = statements_of(source_.body);
    if (schedule_.order.empty()) {
      for (const Stmt& item : items) steps_.push_back({item});
      return;
    }
    Stmts loads;
    for (size_t position = 0; position < items.size(); ++position) {
      const Stmt& item = items[position];
      if (std::ranges::count(schedule_.order, position, &Placement::step) > 0) continue;
      if (!is_definition(item, ahead_)) {
        loads.push_back(item);
      } else if (schedule_.has_late_steps() && !ahead_.can_repeat(item)) {
        before_.push_back(item);
      } else {
        steps_.push_back({item});
      }
    }
    for (const auto& [position, is_late] : schedule_.order) {
      for (Stmt& load : loads) {
        if (load && touches_storage(items[position], filled_by(load)))
          steps_.push_back({std::exchange(load, {}), is_late});
      }
      steps_.push_back({items[position], is_late});
    }
  }

  void add_ring(const Ring& ring) {
    const SplitLoad& load = ring.loads.front();
    Stream& stream = rings_.emplace_back(Stream{.ring = &ring, .refills = ring.lead == ring.slots});
    if (load.rest || !rests_.contains(load.original.get()))
      rests_[load.original.get()] = load.rest ? load.rest : seq({});
    for (size_t step = 0; step < steps_.size(); ++step) {
      const Stmt& stmt = steps_[step].stmt;
      if (ring.carrier == Carrier::Registers ? !mentions(stmt, load.original)
                                             : stmt.same_as(load.original) || !reads_storage(stmt, ring.tile))
        continue;
      stream.first_reader = std::min(stream.first_reader, step);
      stream.last_reader = step;
      stream.is_late = steps_[step].is_late;
      stream.may_skip = stream.may_skip || has_choice(stmt);
    }
    stream.may_skip =
        stream.may_skip || std::ranges::count(statements_of(source_.body), load.original.get(), &Stmt::get) == 0;
    stream.slotted = ring.carrier == Carrier::Registers ? ring.tile : with_slots(ring.tile, ring.slots);
    before_.emplace_back(Alloc{stream.slotted}, ring.tile.span());
    if (ring.carrier != Carrier::Engine) return;

    stream.barriers = expansion_.new_barriers(ring.tile, {ring.slots});
    expansion_.setup.push_back(unrolled("slot", ring.slots, [&](const Expr& slot) {
      return expansion_.machinery.engine->set_up(address(stream.barriers, {slot}), 1);
    }));
    if (!schedule_.is_repeated) return;
    const Buffer counter = temporary(ring.tile->name + "_loads", {}, DType::UInt32, Scope::Local);
    const Var earlier(ring.tile->name + "_earlier", DType::UInt32);
    expansion_.allocations.insert(expansion_.allocations.end(), {Alloc{counter}, store(counter, {}, 0)});
    before_.emplace_back(Let{tilec::load(counter, {}), earlier});
    after_.push_back(store(counter, {}, earlier + cast(DType::UInt32, maximum(loop_.extent, 0))));
    stream.earlier_loads = earlier;
  }

  /// Where steps in a row take what was loaded into registers, the next loads follow the last of them.
  void postpone_register_refills() {
    for (Stream& stream : rings_) {
      const auto takes_next = [&](const Stream& other) {
        return other.ring->carrier == Carrier::Registers && other.first_reader == stream.last_reader + 1;
      };
      while (stream.ring->carrier == Carrier::Registers && std::ranges::any_of(rings_, takes_next))
        ++stream.last_reader;
    }
  }

  static Expr count_of(const Stream& stream, const Expr& iteration) {
    return stream.earlier_loads ? stream.earlier_loads + cast(DType::UInt32, iteration) : iteration;
  }
  static Expr slot_of(const Stream& stream, const Expr& iteration) {
    return slot_for(count_of(stream, iteration), stream.ring->slots);
  }
  static Expr iteration_read(const Stream& stream, const Expr& time) { return time - (stream.is_late ? 1 : 0); }

  /// One statement of the source's body, or what stands for it, in another iteration.
  Stmt in_iteration(const Stmt& original, const Stmt& stand_in, const Expr& iteration) const {
    const Stmt slice =
        ahead_.slice(source_.body, [&](const Stmt& item) { return item.same_as(original) ? stand_in : Stmt(); });
    return with_fresh_definitions(substitute(slice, loop_.var, loop_.min + iteration));
  }

  Stmt issue(const Stream& stream, const Expr& time, bool may_be_early) const {
    const Ring& ring = *stream.ring;
    const SplitLoad& load = ring.loads.front();
    const Expr iteration = iteration_read(stream, time) + ring.lead;
    const Var slot("slot");
    const bool uses_engine = ring.carrier == Carrier::Engine;
    const Expr barrier = uses_engine ? address(stream.barriers, {slot}) : Expr();
    Stmt issued =
        in_iteration(load.original, uses_engine ? through_engine(load.original, barrier) : load.issue, iteration);
    if (uses_engine) {
      const Stmt arrive = expansion_.machinery.engine->arrive(barrier);
      issued = seq({issued, Unordered{only_if(equal(expansion_.thread, 0), arrive)}});
    }
    if (ring.carrier != Carrier::Registers)
      issued = seq({Let{slot_of(stream, iteration), slot}, in_slot(issued, ring.tile, stream.slotted, slot)});
    const Expr exists = logical_and(may_be_early ? iteration >= 0 : make_bool(true), iteration < loop_.extent);
    return with_default_span(only_if(exists, issued), load.original.span());
  }

  /// No phase of an mbarrier may end before every thread has seen the end of the one before.
  bool must_meet(const Stream& stream, bool may_be_early) const {
    return stream.ring->carrier == Carrier::Engine && stream.may_skip && (!may_be_early || schedule_.is_repeated);
  }

  static bool is_queued(const Stream& stream) { return stream.ring->carrier == Carrier::Queue; }
  static bool starts_queue(const Stream& stream) { return is_queued(stream) && !stream.refills; }

  /// Every iteration commits the same groups, even empty ones, so that a wait can count them: one at its start, and one
  /// after each refill. This is how many come before a step.
  int64_t groups_before(size_t step) const {
    const auto comes_before = [&](const Stream& ring) {
      return is_queued(ring) && ring.refills && ring.last_reader < step;
    };
    return (std::ranges::any_of(rings_, starts_queue) ? 1 : 0) + std::ranges::count_if(rings_, comes_before);
  }

  Stmt issue_at_start(const Expr& time, bool may_be_early) const {
    Stmts issues{Stmt()};
    for (const Stream& stream : rings_) {
      if (stream.refills) continue;
      if (must_meet(stream, may_be_early)) issues.front() = perform("sync_threads");
      issues.push_back(issue(stream, time, may_be_early));
    }
    if (std::ranges::any_of(rings_, starts_queue)) issues.push_back(expansion_.machinery.queue->commit());
    return seq(issues);
  }

  Stmt refill(const Stream& stream, const Expr& time, bool may_be_early) const {
    return seq({must_meet(stream, may_be_early) ? perform("sync_threads") : Stmt(), issue(stream, time, may_be_early),
                is_queued(stream) ? expansion_.machinery.queue->commit() : Stmt()});
  }

  Stmt prologue() const {
    int64_t lead = 0;
    for (const Stream& stream : rings_) lead = std::max(lead, stream.ring->lead);
    if (lead == 0) return {};
    return loop("stage", make_int(loop_.var.dtype(), lead), LoopKind::Unrolled, [&](const Expr& stage) {
      Stmts issues{issue_at_start(stage - lead, true)};
      for (const Stream& stream : rings_) {
        if (stream.refills) issues.push_back(refill(stream, stage - lead, true));
      }
      return seq(issues);
    });
  }

  /// For the rings that are issued at the start. With the wait there too, one barrier serves them all.
  Stmt await_at_start() const {
    int64_t lead = INT64_MAX;
    for (const Stream& stream : rings_) lead = std::min(lead, starts_queue(stream) ? stream.ring->lead : lead);
    return lead == INT64_MAX ? Stmt() : expansion_.machinery.queue->wait(lead * groups_before(SIZE_MAX) - 1);
  }

  Stmt await(const Stream& stream) const {
    if (stream.ring->carrier == Carrier::Engine) {
      const Expr iteration = iteration_read(stream, now());
      return expansion_.machinery.engine->await(address(stream.barriers, {slot_of(stream, iteration)}),
                                                parity_for(count_of(stream, iteration), stream.ring->slots));
    }
    if (!is_queued(stream) || !stream.refills) return {};
    const auto later_groups = std::count_if(&stream + 1, rings_.data() + rings_.size(), is_queued);
    return expansion_.machinery.queue->wait(later_groups + groups_before(stream.first_reader));
  }

  Stmt late(const Stmt& original) const {
    Stmt stmt = in_iteration(original, substitute(mark_(original), rests_), now() - 1);
    for (size_t i = 0; i < doubled_.size(); ++i)
      stmt = in_slot(stmt, schedule_.doubled[i], doubled_[i], slot_for(now() - 1, 2));
    return stmt;
  }

  Stmt body(bool has_early_steps, bool has_late_steps) const {
    Stmts items{await_at_start(), has_early_steps ? issue_at_start(now(), false) : Stmt()};
    for (size_t step = 0; step < steps_.size(); ++step) {
      const auto& [stmt, is_late] = steps_[step];
      if (!is_late && !has_early_steps) continue;
      // A late step's first load is due at time 0, although the step does not run then.
      if (!is_late || has_late_steps) {
        for (const Stream& stream : rings_) {
          if (stream.first_reader == step) items.push_back(await(stream));
        }
        items.push_back(is_late ? late(stmt) : substitute(stmt, rests_));
      }
      for (const Stream& stream : rings_) {
        if (stream.refills && stream.last_reader == step) items.push_back(refill(stream, now(), false));
      }
    }
    Stmt result = finish_(statements_of(seq(items)));
    for (const Stream& stream : rings_) {
      if (stream.ring->carrier != Carrier::Registers)
        result = in_slot(result, stream.ring->tile, stream.slotted, slot_of(stream, iteration_read(stream, now())));
    }
    for (size_t i = 0; i < doubled_.size(); ++i)
      result = in_slot(result, schedule_.doubled[i], doubled_[i], slot_for(now(), 2));
    return result;
  }

  Stmt iterations() const {
    For steady = loop_;
    steady.kind = LoopKind::Serial;
    steady.num_stages = 0;
    steady.body = body(true, true);
    if (!schedule_.has_late_steps()) return steady;
    steady.min = loop_.min + 1;
    steady.extent = loop_.extent - 1;
    const auto at = [&](const Stmt& part, const Expr& time) {
      return with_fresh_definitions(substitute(part, loop_.var, loop_.min + time));
    };
    return only_if(loop_.extent > 0, seq({at(body(true, false), 0), steady, at(body(false, true), loop_.extent)}));
  }

  const LoopSchedule& schedule_;
  const For& source_;
  For loop_;  ///< with bounds that may be evaluated again
  Foresight ahead_;
  Expansion& expansion_;
  FunctionRef<Stmt(const Stmts&)> finish_;
  FunctionRef<Stmt(const Stmt&)> mark_;
  std::vector<Step> steps_;
  std::vector<Stream> rings_;  ///< in the order in which an iteration issues them
  std::vector<Buffer> doubled_;
  Substitution rests_;
  Stmts before_;
  Stmts after_;
};

}  // namespace

ExpandedLoop expand_loop(const LoopSchedule& schedule, Expansion& expansion, FunctionRef<Stmt(const Stmts&)> finish,
                         FunctionRef<Stmt(const Stmt&)> mark) {
  return LoopExpander(schedule, expansion, finish, mark).expand();
}

}  // namespace tilec
