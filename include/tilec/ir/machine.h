#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tilec/support/scalar.h"

namespace tilec {

/// A byte within a storage. For local storage it means the array of the lane that uses it.
struct Pointer {
  int32_t storage = 0;
  int32_t buffer = 0;  ///< the buffer that it was taken from, for bounds and messages
  int64_t offset = 0;  ///< bytes from the start of the storage, which is aligned as the hardware would align it

  int32_t rank = -1;  ///< of the block of the cluster whose shared memory is meant; negative for the running one

  Pointer operator+(int64_t bytes) const { return {storage, buffer, offset + bytes, rank}; }
  Pointer in_block(int32_t other) const { return {storage, buffer, offset, other}; }
};

/// What the model of an op sees of the interpreter. A model is called once for each warp with an active lane, after
/// the arguments have been evaluated. Every access that it makes is checked like any other.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual int warp_size() const = 0;
  /// The number within the block of this warp's lane 0.
  virtual int first_thread() const = 0;
  /// The lanes that execute the op, in ascending order.
  virtual std::span<const int> lanes() const = 0;
  /// Whether this is the first warp of the threads that reached the op together. For an op that acts once for a group.
  virtual bool leads_group() const = 0;
  /// The block's place in its cluster.
  virtual int block_rank() const = 0;

  virtual int arg_count() const = 0;
  virtual Scalar value(int arg, int lane) const = 0;
  virtual std::string_view text(int arg) const = 0;
  virtual Pointer pointer(int arg, int lane) const = 0;
  /// The element so many rows and columns from an Address argument, wherever its buffer's layout puts it. Nothing if
  /// that is outside the last two axes.
  virtual std::optional<Pointer> element(int arg, int lane, int64_t row, int64_t column) = 0;
  /// The element type of an Address argument.
  virtual DType element_type(int arg) const = 0;
  virtual void set_result(int lane, Scalar value) = 0;
  /// Makes the result of `lane` the value of an argument in lane `from`; garbage stays known as garbage.
  virtual void forward_result(int lane, int arg, int from) = 0;

  virtual void read(int lane, Pointer from, std::span<std::byte> bytes) = 0;
  virtual void write(int lane, Pointer to, std::span<const std::byte> bytes) = 0;
  /// A read by lane `reader` and a write by lane `writer`, under which garbage stays known as garbage.
  virtual void move(int writer, Pointer to, int reader, Pointer from, int64_t bytes) = 0;

  /// An indivisible read or write of one element, which may order other accesses as an Atomic does.
  virtual Scalar atomic_read(int lane, Pointer from, bool acquires) = 0;
  virtual void atomic_write(int lane, Pointer to, Scalar value, bool releases) = 0;

  /// Which unit performs an asynchronous access. Ordinary writes to shared memory reach the Async proxy only after
  /// the writer's `fence_proxy`.
  enum class Proxy : uint8_t { Generic, Async };

  /// Makes the accesses of `lane` in the rest of this model asynchronous: the operation owns those bytes until the
  /// lane has committed it and waited for it on `queue`, a name that the ops of one family agree on. Operations of one
  /// lane on one queue may share registers, as a chain of matrix instructions shares its accumulator.
  virtual void issue_on_queue(int lane, std::string_view queue, Proxy proxy) = 0;
  /// Closes a group of the operations that the lane has issued on `queue`; the group may be empty.
  virtual void commit(int lane, std::string_view queue) = 0;
  /// Completes all but the lane's latest `pending` groups.
  virtual void wait_queue(int lane, std::string_view queue, int64_t pending) = 0;
  /// As issue_on_queue, but the operation pays `bytes` to an mbarrier's current phase, and is complete for whoever
  /// has waited for that phase.
  virtual void issue_on_mbarrier(int lane, Pointer mbarrier, int64_t bytes) = 0;
  /// What the lane has issued on `queue` so far is also complete for whoever has waited for the mbarrier's current
  /// phase.
  virtual void signal_queue(int lane, std::string_view queue, Pointer mbarrier) = 0;
  /// As issue_on_queue with the Async proxy, for a unit that takes one lane's operations in order. They are complete
  /// for whoever has waited for a phase that a later `arrive_when_done` of that lane counted in.
  virtual void issue_in_order(int lane) = 0;
  virtual void arrive_when_done(int lane, Pointer mbarrier) = 0;
  virtual void fence_proxy(int lane) = 0;

  /// Lends the block `count` of the `capacity` columns of tensor memory, and gives the first. It must return them
  /// before it ends.
  virtual int64_t lend_columns(int64_t count, int64_t capacity) = 0;
  virtual void return_columns(int64_t first, int64_t count) = 0;
  /// Where the columns start that the block of that rank has been lent. Faults if it has none.
  virtual int64_t first_lent_column(int rank) = 0;

  /// Keeps a block or cluster that has not started from ever running, and gives the place in the grid of its first
  /// block. Nothing if there is none.
  virtual std::optional<std::array<int64_t, 3>> cancel_gang() = 0;

  /// A phase of an mbarrier ends when `count` arrivals have come and all expected bytes have been paid.
  virtual void mbarrier_init(int lane, Pointer mbarrier, int64_t count) = 0;
  virtual void mbarrier_expect(int lane, Pointer mbarrier, int64_t bytes) = 0;
  virtual void mbarrier_arrive(int lane, Pointer mbarrier) = 0;

  /// The active lanes arrive at the barrier of all blocks that run together: a cluster, or a cooperative launch.
  virtual void gang_arrive(bool releases) = 0;

  // The next four block. They take effect when the model returns, so it calls them last.

  /// Waits until the phase of that parity has ended. A new mbarrier counts as having ended a phase of parity 1.
  virtual void mbarrier_wait(int lane, Pointer mbarrier, int64_t parity) = 0;
  /// The active lanes arrive at barrier `id`, which opens for `count` threads, or for all that still run if it is 0.
  virtual void barrier(int64_t id, int64_t count, bool wait) = 0;
  /// Waits until every thread has made the `gang_arrive` that the active lanes made last.
  virtual void gang_wait() = 0;
  /// Orders the accesses of the active lanes.
  virtual void sync_warp() = 0;

  virtual void print(std::string_view line) = 0;
  /// Stops the run with a fault at this op's line.
  [[noreturn]] virtual void fault(const std::string& message) = 0;

  /// Faults unless every lane of the warp is active.
  void require_whole_warp(std::string_view op);
  /// Faults unless `pointer` is a multiple of `bytes`.
  void require_aligned(Pointer pointer, int64_t bytes, std::string_view op);
};

}  // namespace tilec
