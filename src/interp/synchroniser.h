#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>

#include "src/interp/gang.h"
#include "src/interp/ordering.h"
#include "src/interp/storage.h"
#include "tilec/support/function_ref.h"

namespace tilec::interp {

/// An asynchronous operation, or a group of them that complete together.
struct AsyncOp {
  static constexpr Time kPending = UINT32_MAX;

  int agent = 0;  ///< it counts as something that this agent did at `completed`
  Time completed = kPending;
  int queue = -1;
  bool async_proxy = false;
  int signal = 0;  ///< an mbarrier that also counts as having done it, at `signalled`; 0 for none
  Time signalled = 0;
  bool is_in_order = false;  ///< with the other operations of its agent
};

/// An mbarrier's place, as one thread names it.
struct BarrierPlace {
  const Site* site;
  int64_t offset;
  int thread;
  int rank;  ///< of the block that has it; negative for the thread's own
};

/// All synchronisation of one gang: who waits for what, and what is ordered before what.
class Synchroniser {
 public:
  /// Shared memory has an order of its own while some of it is implicit.
  Synchroniser(const Gang& gang, int warp_size, bool implicit_order);

  Time now() const { return now_; }
  const Ordering& ordering(Scope scope) const {
    return has_implicit_order(scope) ? orderings_.back() : orderings_.front();
  }
  const AsyncOp& operation(uint32_t id) const { return operations_[id]; }
  Time last_proxy_fence(int thread) const { return proxy_fences_[thread]; }
  bool is_waiting(const Lanes& lanes) const;

  /// Orders the accesses of `lanes`, who are all here, to shared memory, to other memory, or to both.
  void order(const Lanes& lanes, bool shared, bool other);
  /// The order that atomics with release and acquire semantics give.
  void release(const Lanes& lanes) { release(lanes, through_atomics_); }
  void acquire(const Lanes& lanes) { acquire(lanes, through_atomics_); }
  /// These threads take no part in later barriers.
  void thread_return(const Lanes& lanes);

  void arrive(const Lanes& lanes, int64_t id, int64_t count, bool wait, const Site& site);

  void gang_arrive(const Lanes& lanes, bool releases, const Site& site);
  void gang_wait(const Lanes& lanes, const Site& site);

  /// Notes that a thread, or an operation of it, reaches into the shared memory of the block of that rank.
  void visit(int thread, int rank, uint32_t operation, const Site& site);
  /// Once all have finished: faults if a block may have ended before a visit to it.
  void check_visits() const;

  /// Each gives the id of the operation, which is never 0.
  uint32_t issue_on_queue(int thread, std::string_view queue, bool async_proxy);
  uint32_t issue_on_mbarrier(BarrierPlace place);
  uint32_t issue_in_order(int thread);
  /// One arrival, with which all that the thread has issued in order is complete.
  void arrive_when_done(BarrierPlace place);
  void commit(int thread, std::string_view queue);
  void wait_queue(int thread, std::string_view queue, int64_t pending);
  void signal_queue(std::string_view queue, BarrierPlace place);
  void fence_proxy(int thread) { proxy_fences_[thread] = ++now_; }

  void mbarrier_init(BarrierPlace place, int64_t count);
  /// Negative `bytes` pay.
  void mbarrier_expect(BarrierPlace place, int64_t bytes);
  void mbarrier_arrive(const Lanes& lanes, BarrierPlace place);
  /// Those who see this phase end come after all that the thread has seen, though it does not arrive.
  void hand_over(BarrierPlace place);
  void mbarrier_wait(const Lanes& lanes, BarrierPlace place, int64_t parity);

  /// Says what each waiting thread waits for. `finished` ran to the end of the kernel.
  std::string describe_deadlock(const Lanes& finished, FunctionRef<std::string(int rank)> block_name) const;

 private:
  using Clocks = std::array<Knowledge, 2>;  ///< one for each ordering

  struct Waiter {
    Lanes lanes;
    const Site* site;
  };

  struct Barrier {
    int64_t count = 0;  ///< 0 for the whole block
    int64_t arrived = 0;
    Clocks known;
    std::vector<Waiter> waiters;
  };

  struct MBarrier {
    std::string name;
    int agent = 0;
    int initialiser = 0;
    Time initialised = 0;
    int64_t count = 0;
    int64_t arrived = 0;
    int64_t bytes_due = 0;
    int64_t phase = 0;  ///< how many have ended
    Clocks gathering;
    Clocks ended;
    std::vector<Waiter> waiters;
  };

  struct Queue {
    uint32_t open = 0;
    std::vector<uint32_t> signalled;  ///< parts of the open group that an mbarrier has been told of
    std::deque<uint32_t> committed;   ///< each group is ended by a 0
    int64_t groups = 0;
  };

  struct Visit {
    int agent;
    Time time;
    const Site* site;
  };

  void release(const Lanes& lanes, Clocks& into);
  void acquire(const Lanes& lanes, const Clocks& from);
  void suspend(const Lanes& lanes, const Site& site, std::vector<Waiter>& waiters);
  void resume(std::vector<Waiter>& waiters, const Clocks& known);
  int64_t returned_from(int rank) const;
  void open_if_complete(Barrier& barrier, int rank);
  void open_gang_barrier_if_complete();
  void end_phase_if_complete(MBarrier& barrier);
  MBarrier& mbarrier_at(BarrierPlace place);
  int queue_number(std::string_view name);
  int pipeline_of(int thread);

  Gang gang_;
  int threads_;
  int warp_size_;
  int agents_;
  Time now_ = 1;
  std::vector<Ordering> orderings_;
  std::vector<char> waiting_;
  Lanes returned_;
  Clocks through_atomics_;
  std::map<std::pair<int, int64_t>, Barrier> barriers_;  ///< by rank and number
  MBarrier gang_barrier_;
  std::vector<int64_t> gang_phases_;  ///< for each thread, the phase that it arrived in and has not waited for, or -1
  std::map<std::pair<int, int>, Visit> visits_;  ///< the last of each agent to each rank
  std::deque<MBarrier> mbarriers_;
  std::map<std::tuple<const Storage*, int64_t, int>, MBarrier*> mbarrier_places_;
  std::vector<AsyncOp> operations_{1};
  std::vector<std::string> queue_names_;
  std::vector<std::vector<Queue>> queues_;  ///< by queue number, then by thread
  std::vector<Time> proxy_fences_;
  std::map<int, int> pipelines_;  ///< by thread: the agent of what it issues in order
};

}  // namespace tilec::interp
