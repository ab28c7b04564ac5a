#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "src/interp/lanes.h"

namespace tilec::interp {

/// A block's logical time. It advances at each synchronisation, and every access is stamped with it.
using Time = uint32_t;

/// What some threads know to have happened: everything that agent `a` did before `of(a)`.
/// The agents are the block's threads and, after them, its mbarriers and pipelines.
struct Knowledge {
  Time all_threads = 0;                               ///< a bound that holds for every thread
  std::shared_ptr<const std::vector<Time>> by_agent;  ///< null if it adds nothing; shared while equal

  Time of(int agent) const { return by_agent && agent < std::ssize(*by_agent) ? (*by_agent)[agent] : 0; }
  void merge(const Knowledge& other);
  void learn(int agent, Time time);
};

/// Happens-before among the threads of one block, as vector clocks. A barrier of the whole block costs a scalar.
class Ordering {
 public:
  explicit Ordering(int threads) : threads_(threads), known_(threads) {}

  /// Whether what `agent` did at `time` comes before what `thread` does now.
  bool precedes(int agent, Time time, int thread) const {
    if (agent == thread) return true;
    const Knowledge& known = known_[thread];
    return (agent < threads_ && time < known.all_threads) || time < known.of(agent);
  }

  /// Whether what any thread did at `time` comes before what any thread does now.
  bool settled(Time time) const { return time < settled_; }

  /// Adds to `into` all that `lanes` did before `now`, and all that they know.
  void release(const Lanes& lanes, Time now, Knowledge& into) const;
  void acquire(const Lanes& lanes, const Knowledge& from);
  void synchronise(const Lanes& lanes, Time now);

 private:
  int threads_;
  Time settled_ = 0;
  std::vector<Knowledge> known_;
};

}  // namespace tilec::interp
