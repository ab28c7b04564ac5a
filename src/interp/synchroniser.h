#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>

#include "src/interp/ordering.h"
#include "src/interp/storage.h"

namespace tilec::interp {

/// An asynchronous operation, or a group of them that complete together.
struct AsyncOp {
  static constexpr Time kPending = UINT32_MAX;

  int agent = 0;  ///< it counts as something that this agent did at `completed`
  Time completed = kPending;
  int queue = -1;
  bool async_proxy = false;
};

/// An mbarrier's place.
struct BarrierPlace {
  const Site* site;
  int64_t offset;
};

/// All synchronisation of one block: who waits for what, and what is ordered before what.
class Synchroniser {
 public:
  /// Shared memory has an order of its own while some of it is implicit.
  Synchroniser(int threads, int warp_size, bool implicit_order);

  Time now() const { return now_; }
  const Ordering& ordering(Scope scope) const { return is_shared(scope) ? orderings_.back() : orderings_.front(); }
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

  /// Each gives the id of the operation, which is never 0.
  uint32_t issue_on_queue(int thread, std::string_view queue, bool async_proxy);
  uint32_t issue_on_mbarrier(BarrierPlace place);
  void commit(int thread, std::string_view queue);
  void wait_queue(int thread, std::string_view queue, int64_t pending);
  void fence_proxy(int thread) { proxy_fences_[thread] = ++now_; }

  void mbarrier_init(BarrierPlace place, int64_t count);
  /// Negative `bytes` pay.
  void mbarrier_expect(BarrierPlace place, int64_t bytes);
  void mbarrier_arrive(const Lanes& lanes, BarrierPlace place);
  void mbarrier_wait(const Lanes& lanes, BarrierPlace place, int64_t parity);

  /// Says what each waiting thread waits for. `finished` ran to the end of the kernel.
  std::string describe_deadlock(const Lanes& finished, std::string_view block) const;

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
    std::deque<uint32_t> committed;
  };

  void release(const Lanes& lanes, Clocks& into);
  void acquire(const Lanes& lanes, const Clocks& from);
  void suspend(const Lanes& lanes, const Site& site, std::vector<Waiter>& waiters);
  void resume(std::vector<Waiter>& waiters, const Clocks& known);
  void open_if_complete(Barrier& barrier);
  void end_phase_if_complete(MBarrier& barrier);
  MBarrier& mbarrier_at(BarrierPlace place);
  int queue_number(std::string_view name);

  int threads_;
  int warp_size_;
  Time now_ = 1;
  std::vector<Ordering> orderings_;
  std::vector<char> waiting_;
  Lanes returned_;
  Clocks through_atomics_;
  std::map<int64_t, Barrier> barriers_;
  std::deque<MBarrier> mbarriers_;
  std::map<std::pair<const Storage*, int64_t>, MBarrier*> mbarrier_places_;
  std::vector<AsyncOp> operations_{1};
  std::vector<std::string> queue_names_;
  std::vector<std::vector<Queue>> queues_;  ///< by queue number, then by thread
  std::vector<Time> proxy_fences_;
};

}  // namespace tilec::interp
