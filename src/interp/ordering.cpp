#include "src/interp/ordering.h"

#include <algorithm>

namespace tilec::interp {
namespace {

using Clock = std::vector<Time>;

std::shared_ptr<Clock> copy_of(const std::shared_ptr<const Clock>& clock, size_t least_size) {
  auto copy = clock ? std::make_shared<Clock>(*clock) : std::make_shared<Clock>();
  copy->resize(std::max(copy->size(), least_size));
  return copy;
}

}  // namespace

void Knowledge::merge(const Knowledge& other) {
  all_threads = std::max(all_threads, other.all_threads);
  if (!other.by_agent || other.by_agent == by_agent) return;
  if (!by_agent) {
    by_agent = other.by_agent;
    return;
  }
  const std::shared_ptr<Clock> merged = copy_of(by_agent, other.by_agent->size());
  for (size_t agent = 0; agent < other.by_agent->size(); ++agent) {
    (*merged)[agent] = std::max((*merged)[agent], (*other.by_agent)[agent]);
  }
  by_agent = merged;
}

void Knowledge::learn(int agent, Time time) {
  const std::shared_ptr<Clock> clock = copy_of(by_agent, agent + 1);
  (*clock)[agent] = std::max((*clock)[agent], time);
  by_agent = clock;
}

void Ordering::release(const Lanes& lanes, Time now, Knowledge& into) const {
  const Clock* merged_last = nullptr;
  lanes.for_each([&](int thread) {
    const Knowledge& known = known_[thread];
    into.all_threads = std::max(into.all_threads, known.all_threads);
    if (known.by_agent.get() != merged_last) into.merge(known);
    merged_last = known.by_agent.get();
  });
  if (lanes.count() == threads_) {
    into.all_threads = now;
    return;
  }
  const std::shared_ptr<Clock> clock = copy_of(into.by_agent, threads_);
  lanes.for_each([&](int thread) { (*clock)[thread] = now; });
  into.by_agent = clock;
}

void Ordering::acquire(const Lanes& lanes, const Knowledge& from) {
  // Neighbours mostly share one clock, and then share the merged one too.
  Knowledge old = known_[lanes.first()];
  Knowledge merged = old;
  merged.merge(from);
  lanes.for_each([&](int thread) {
    Knowledge& known = known_[thread];
    if (known.by_agent != old.by_agent || known.all_threads != old.all_threads) {
      merged = old = known;
      merged.merge(from);
    }
    known = merged;
  });
}

void Ordering::synchronise(const Lanes& lanes, Time now) {
  Knowledge common;
  release(lanes, now, common);
  lanes.for_each([&](int thread) {
    known_[thread].all_threads = common.all_threads;
    if (known_[thread].by_agent != common.by_agent) known_[thread].by_agent = common.by_agent;
  });
  if (common.all_threads == now) settled_ = now;
}

}  // namespace tilec::interp
