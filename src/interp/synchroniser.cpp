#include "src/interp/synchroniser.h"

#include <algorithm>

#include "src/support/errors.h"
#include "tilec/runtime/fault.h"

namespace tilec::interp {
namespace {

[[noreturn]] void fault(const Site& site, const std::string& text) {
  throw Fault(format_message(site.span, "fault", text));
}

}  // namespace

Synchroniser::Synchroniser(const Gang& gang, int warp_size, bool implicit_order)
    : gang_(gang),
      threads_(gang.threads()),
      warp_size_(warp_size),
      agents_(threads_),
      orderings_(implicit_order ? 2 : 1, Ordering(threads_)),
      waiting_(threads_),
      gang_phases_(threads_, -1),
      proxy_fences_(threads_) {}

bool Synchroniser::is_waiting(const Lanes& lanes) const {
  bool waiting = false;
  lanes.for_each([&](int thread) { waiting |= waiting_[thread] != 0; });
  return waiting;
}

void Synchroniser::order(const Lanes& lanes, bool shared, bool other) {
  ++now_;
  const int rank = gang_.rank_of(lanes.first());
  const Lanes members = lanes.count() + returned_from(rank) == gang_.width ? gang_.lanes_of(rank) : lanes;
  if (shared) orderings_.back().synchronise(members, now_);
  if (other && (!shared || orderings_.size() > 1)) orderings_.front().synchronise(members, now_);
}

void Synchroniser::release(const Lanes& lanes, Clocks& into) {
  ++now_;
  for (size_t n = 0; n < orderings_.size(); ++n) orderings_[n].release(lanes, now_, into[n]);
}

void Synchroniser::acquire(const Lanes& lanes, const Clocks& from) {
  for (size_t n = 0; n < orderings_.size(); ++n) orderings_[n].acquire(lanes, from[n]);
}

void Synchroniser::suspend(const Lanes& lanes, const Site& site, std::vector<Waiter>& waiters) {
  lanes.for_each([&](int thread) { waiting_[thread] = 1; });
  const auto same_place = std::ranges::find_if(waiters, [&](const Waiter& waiter) {
    return waiter.site->statement.same_as(site.statement) &&
           gang_.rank_of(waiter.lanes.first()) == gang_.rank_of(lanes.first());
  });
  if (same_place != waiters.end()) {
    same_place->lanes.merge(lanes);
  } else {
    waiters.push_back({lanes, &site});
  }
}

void Synchroniser::resume(std::vector<Waiter>& waiters, const Clocks& known) {
  for (const Waiter& waiter : waiters) {
    acquire(waiter.lanes, known);
    waiter.lanes.for_each([&](int thread) { waiting_[thread] = 0; });
  }
  waiters.clear();
}

void Synchroniser::thread_return(const Lanes& lanes) {
  returned_.merge(lanes);
  for (auto& [key, barrier] : barriers_) open_if_complete(barrier, key.first);
  open_gang_barrier_if_complete();
}

int64_t Synchroniser::returned_from(int rank) const {
  if (gang_.blocks == 1) return returned_.count();
  return returned_.filter([&](int thread) { return gang_.rank_of(thread) == rank; }).count();
}

void Synchroniser::arrive(const Lanes& lanes, int64_t id, int64_t count, bool wait, const Site& site) {
  const int rank = gang_.rank_of(lanes.first());
  Barrier& barrier = barriers_[{rank, id}];
  if (count < 0 || count > gang_.width) {
    fault(site, fmt::format("barrier {} waits for {} threads, but the block has {}", id, count, gang_.width));
  }
  if (count == gang_.width && returned_from(rank) == 0) count = 0;
  if (barrier.arrived > 0 && barrier.count != count) {
    const auto threads = [&](int64_t given) { return given == 0 ? gang_.width : given; };
    fault(site, fmt::format("barrier {} is used for {} threads while others wait at it for {}", id, threads(count),
                            threads(barrier.count)));
  }
  for (const Waiter& waiter : barrier.waiters) {
    if (waiter.site->statement.same_as(site.statement)) continue;
    const Lanes siblings = waiter.lanes.filter([&](int t) { return t / warp_size_ == lanes.first() / warp_size_; });
    if (siblings.empty()) continue;
    const std::string text = fmt::format("divergent barrier: {} wait here, and {} of the same warp at another barrier",
                                         gang_.describe(siblings), gang_.describe(lanes));
    throw Fault(format_message(waiter.site->span, "fault", text) + '\n' +
                format_message(site.span, "note", "the other barrier"));
  }
  barrier.count = count;
  barrier.arrived += lanes.count();
  // When every thread waits, one order of the whole block at the end says it all.
  if (count != 0 || !wait) release(lanes, barrier.known);
  if (wait) suspend(lanes, site, barrier.waiters);
  open_if_complete(barrier, rank);
}

void Synchroniser::open_if_complete(Barrier& barrier, int rank) {
  const int64_t needed = barrier.count != 0 ? barrier.count : gang_.width - returned_from(rank);
  if (barrier.arrived == 0 || barrier.arrived < needed) return;
  if (barrier.count == 0 && !barrier.waiters.empty()) {
    Lanes all;
    for (const Waiter& waiter : barrier.waiters) all.merge(waiter.lanes);
    order(all, true, true);
  }
  resume(barrier.waiters, barrier.known);
  barrier = {};
}

void Synchroniser::gang_arrive(const Lanes& lanes, bool releases, const Site& site) {
  lanes.for_each([&](int thread) {
    if (std::exchange(gang_phases_[thread], gang_barrier_.phase) < 0) return;
    fault(site, fmt::format("thread {} arrives at the cluster's barrier again before it has waited",
                            gang_.within_block(thread)));
  });
  if (releases) release(lanes, gang_barrier_.gathering);
  gang_barrier_.arrived += lanes.count();
  open_gang_barrier_if_complete();
}

void Synchroniser::open_gang_barrier_if_complete() {
  MBarrier& barrier = gang_barrier_;
  if (barrier.arrived == 0 || barrier.arrived < gang_.blocks * gang_.width - returned_.count()) return;
  barrier.ended = barrier.gathering;
  barrier.arrived = 0;
  ++barrier.phase;
  resume(barrier.waiters, barrier.ended);
}

void Synchroniser::gang_wait(const Lanes& lanes, const Site& site) {
  const int64_t phase = gang_phases_[lanes.first()];
  if (phase < 0)
    fault(site, fmt::format("{} wait at the cluster's barrier without having arrived", gang_.describe(lanes)));
  lanes.for_each([&](int thread) { gang_phases_[thread] = -1; });
  phase < gang_barrier_.phase ? acquire(lanes, gang_barrier_.ended) : suspend(lanes, site, gang_barrier_.waiters);
}

void Synchroniser::visit(int thread, int rank, uint32_t operation, const Site& site) {
  if (rank >= gang_.blocks)
    fault(site, fmt::format("there is no block of rank {} in a cluster of {}", rank, gang_.blocks));
  if (rank == gang_.rank_of(thread)) return;
  const AsyncOp done = operation != 0 ? operations_[operation] : AsyncOp{thread, now_};
  visits_[{done.agent, rank}] = {done.agent, done.completed, &site};
}

void Synchroniser::check_visits() const {
  for (const auto& [key, visit] : visits_) {
    const auto knows = [&, &visit = visit](int thread) {
      return orderings_.front().precedes(visit.agent, visit.time, thread);
    };
    if (!gang_.lanes_of(key.second).filter(knows).empty()) continue;
    fault(*visit.site, fmt::format("this reaches '{}' in the block of rank {}, which may already have ended; "
                                   "end the kernel with T.cluster_sync()",
                                   visit.site->window->buffer->name, key.second));
  }
}

int Synchroniser::queue_number(std::string_view name) {
  const auto number = static_cast<size_t>(std::ranges::find(queue_names_, name) - queue_names_.begin());
  if (number == queue_names_.size()) {
    queue_names_.emplace_back(name);
    queues_.emplace_back(threads_);
  }
  return static_cast<int>(number);
}

uint32_t Synchroniser::issue_on_queue(int thread, std::string_view name, bool async_proxy) {
  const int number = queue_number(name);
  Queue& queue = queues_[number][thread];
  if (queue.open == 0) {
    queue.open = operations_.size();
    operations_.push_back({.agent = thread, .queue = number, .async_proxy = async_proxy});
  }
  return queue.open;
}

void Synchroniser::commit(int thread, std::string_view name) {
  const int number = queue_number(name);
  Queue& queue = queues_[number][thread];
  if (queue.open != 0) queue.signalled.push_back(std::exchange(queue.open, 0));
  queue.committed.insert(queue.committed.end(), queue.signalled.begin(), queue.signalled.end());
  queue.committed.push_back(0);
  queue.signalled.clear();
  ++queue.groups;
}

void Synchroniser::signal_queue(std::string_view name, BarrierPlace place) {
  const int number = queue_number(name);
  Queue& queue = queues_[number][place.thread];
  const int agent = mbarrier_at(place).agent;
  const auto signal = [&](uint32_t id) {
    AsyncOp& operation = operations_[id];
    if (id != 0 && operation.signal == 0) std::tie(operation.signal, operation.signalled) = std::pair(agent, now_);
  };
  std::ranges::for_each(queue.committed, signal);
  signal(queue.open);
  if (queue.open != 0) queue.signalled.push_back(std::exchange(queue.open, 0));
}

void Synchroniser::wait_queue(int thread, std::string_view name, int64_t pending) {
  const int number = queue_number(name);
  Queue& queue = queues_[number][thread];
  for (; queue.groups > std::max<int64_t>(pending, 0); queue.committed.pop_front()) {
    if (queue.committed.front() == 0) --queue.groups;
    operations_[queue.committed.front()].completed = now_;
  }
}

Synchroniser::MBarrier& Synchroniser::mbarrier_at(BarrierPlace place) {
  const Window& window = *place.site->window;
  const auto found =
      mbarrier_places_.find({window.storage, place.offset, place.rank >= 0 ? place.rank : gang_.rank_of(place.thread)});
  if (found != mbarrier_places_.end() &&
      orderings_.back().precedes(found->second->initialiser, found->second->initialised, place.thread))
    return *found->second;
  fault(*place.site, fmt::format("the mbarrier {} is used before it is initialised", window.name_at(place.offset)));
}

void Synchroniser::mbarrier_init(BarrierPlace place, int64_t count) {
  const Window& window = *place.site->window;
  if (count < 1) fault(*place.site, fmt::format("an mbarrier cannot wait for {} arrivals", count));
  MBarrier*& barrier = mbarrier_places_[{window.storage, place.offset, gang_.rank_of(place.thread)}];
  if (barrier == nullptr)
    barrier = &mbarriers_.emplace_back(MBarrier{.name = window.name_at(place.offset), .agent = agents_++});
  barrier->count = count;
  barrier->initialiser = place.thread;
  barrier->initialised = now_;
  barrier->arrived = barrier->bytes_due = barrier->phase = 0;
}

// The operation counts as done by the mbarrier now, which nobody learns until the phase ends.
uint32_t Synchroniser::issue_on_mbarrier(BarrierPlace place) {
  operations_.push_back({.agent = mbarrier_at(place).agent, .completed = now_, .async_proxy = true});
  return operations_.size() - 1;
}

int Synchroniser::pipeline_of(int thread) {
  const auto [entry, is_new] = pipelines_.try_emplace(thread, agents_);
  if (is_new) ++agents_;
  return entry->second;
}

// The operation counts as done by the thread's pipeline now, which nobody learns but from an arrival.
uint32_t Synchroniser::issue_in_order(int thread) {
  operations_.push_back({.agent = pipeline_of(thread), .completed = now_, .async_proxy = true, .is_in_order = true});
  return operations_.size() - 1;
}

void Synchroniser::arrive_when_done(BarrierPlace place) {
  ++now_;
  for (Knowledge& known : mbarrier_at(place).gathering) known.learn(pipeline_of(place.thread), now_);
  mbarrier_arrive(Lanes(place.thread, place.thread + 1), place);
}

void Synchroniser::mbarrier_expect(BarrierPlace place, int64_t bytes) {
  MBarrier& barrier = mbarrier_at(place);
  barrier.bytes_due += bytes;
  end_phase_if_complete(barrier);
}

void Synchroniser::mbarrier_arrive(const Lanes& lanes, BarrierPlace place) {
  if (place.rank >= 0) lanes.for_each([&](int thread) { visit(thread, place.rank, 0, *place.site); });
  MBarrier& barrier = mbarrier_at(place);
  for (Lanes rest = lanes; !rest.empty();) {
    int64_t room = barrier.count - barrier.arrived;
    if (room == 0) {
      fault(*place.site, fmt::format("the mbarrier {} gets more than its {} arrivals while {} bytes are due",
                                     barrier.name, barrier.count, barrier.bytes_due));
    }
    const Lanes arriving = rest.filter([&](int) { return room-- > 0; });
    rest = rest.filter([&](int thread) { return thread > arriving.last(); });
    release(arriving, barrier.gathering);
    barrier.arrived += arriving.count();
    end_phase_if_complete(barrier);
  }
}

void Synchroniser::hand_over(BarrierPlace place) {
  release(Lanes(place.thread, place.thread + 1), mbarrier_at(place).gathering);
}

void Synchroniser::end_phase_if_complete(MBarrier& barrier) {
  if (barrier.arrived < barrier.count || barrier.bytes_due != 0) return;
  ++now_;
  for (size_t n = 0; n < orderings_.size(); ++n) barrier.gathering[n].learn(barrier.agent, now_);
  barrier.ended = barrier.gathering;
  barrier.arrived = 0;
  ++barrier.phase;
  resume(barrier.waiters, barrier.ended);
}

void Synchroniser::mbarrier_wait(const Lanes& lanes, BarrierPlace place, int64_t parity) {
  MBarrier& barrier = mbarrier_at(place);
  if ((barrier.phase & 1) == (parity & 1)) {
    suspend(lanes, *place.site, barrier.waiters);
  } else {
    acquire(lanes, barrier.ended);
  }
}

std::string Synchroniser::describe_deadlock(const Lanes& finished, FunctionRef<std::string(int)> block_name) const {
  std::string report;
  const auto add = [&](const Waiter& waiter, std::string_view headline, const std::string& what) {
    const std::string block = block_name(gang_.rank_of(waiter.lanes.first()));
    const std::string text = fmt::format("{}{} {} {}", gang_.describe(waiter.lanes),
                                         gang_.blocks > 1 && !report.empty() ? " of " + block : "",
                                         waiter.lanes.count() == 1 ? "waits" : "wait", what);
    report += report.empty()
                  ? format_message(waiter.site->span, "fault", fmt::format("{} in {}: {}", headline, block, text))
                  : '\n' + format_message(waiter.site->span, "note", text);
  };
  for (const MBarrier& barrier : mbarriers_) {
    for (const Waiter& waiter : barrier.waiters) {
      add(waiter, "deadlock",
          fmt::format("for phase {} (parity {}) of the mbarrier {}, which has {} of {} arrivals and {} bytes due",
                      barrier.phase, barrier.phase & 1, barrier.name, barrier.arrived, barrier.count,
                      barrier.bytes_due));
    }
  }
  for (const auto& [key, barrier] : barriers_) {
    const auto [rank, id] = key;
    const int64_t needed = barrier.count != 0 ? barrier.count : gang_.width - returned_from(rank);
    for (const Waiter& waiter : barrier.waiters) {
      add(waiter, barrier.count == 0 ? "deadlock at a divergent barrier" : "deadlock",
          fmt::format("at barrier {}, which {} of {} threads have reached", id, barrier.arrived, needed));
    }
  }
  for (const Waiter& waiter : gang_barrier_.waiters) {
    add(waiter, "deadlock",
        fmt::format("at the barrier of {} blocks, which {} threads have reached", gang_.blocks, gang_barrier_.arrived));
  }
  for (int rank = 0; rank < gang_.blocks; ++rank) {
    const Lanes done = finished.filter([&](int thread) { return gang_.rank_of(thread) == rank; });
    if (done.empty()) continue;
    report += fmt::format("\nnote: {}{} ran to the end of the kernel", gang_.describe(done),
                          gang_.blocks > 1 ? " of " + block_name(rank) : "");
  }
  return report;
}

}  // namespace tilec::interp
