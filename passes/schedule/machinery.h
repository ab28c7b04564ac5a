#pragma once

#include <memory>

#include "tilec/dispatch/dispatcher.h"

namespace tilec {

/// A thread's asynchronous copies, which complete in the groups that it commits.
class CopyQueue {
 public:
  virtual ~CopyQueue() = default;
  virtual Stmt commit() const = 0;
  /// Waits for all but the latest `pending` groups.
  virtual Stmt wait(int64_t pending) const = 0;
  /// What only issues the loads of a gather (see tile_loads.h), or null if nothing can.
  virtual Stmt issue_gather(const Parallel& gather, const Site& site) const = 0;
};

/// A unit that copies whole tiles for one thread, and reports to a barrier in shared memory. Each `barrier` is the
/// Address of a uint64.
class CopyEngine {
 public:
  virtual ~CopyEngine() = default;
  virtual Stmt set_up(const Expr& barrier, int64_t arrivals) const = 0;
  /// What follows the last `set_up`, in the same thread.
  virtual Stmt publish() const = 0;
  virtual Stmt arrive(const Expr& barrier) const = 0;
  /// Waits for the end of the phase with that parity. A new barrier has ended one of parity 1.
  virtual Stmt await(const Expr& barrier, const Expr& parity) const = 0;

  /// How a block that gains a producer shares its registers.
  struct Shares {
    int64_t producer_threads;
    int64_t consumer_registers;  ///< the most for each thread
    Stmt producer_start;         ///< null if no registers move, as is the next
    Stmt consumer_start;
  };
  virtual Shares share_registers(const Target& target, int64_t consumers, int64_t needed) const = 0;
};

/// A unit that multiplies tiles while the threads go on. Its gemms complete in order.
class MatrixUnit {
 public:
  virtual ~MatrixUnit() = default;
  virtual bool runs(const Gemm& gemm) const = 0;
  /// Waits for all but the latest `pending` gemms, which are like `gemm`. It must come after the threads' work if it
  /// `follows_work`.
  virtual Stmt wait(const Gemm& gemm, int64_t pending, bool follows_work) const = 0;
  /// What follows the wait for a gemm, and keeps its operands' registers and memory until then.
  virtual Stmt hold_operands(const Gemm& gemm) const = 0;
};

/// A matrix unit that keeps accumulators in tensor memory and reports to barriers, so that one warp can multiply for
/// the whole block, or for a pair of blocks that each hold half of B.
class DetachedUnit {
 public:
  virtual ~DetachedUnit() = default;
  virtual bool runs(const Gemm& gemm) const = 0;
  /// How many sets of these accumulators it has room for.
  virtual int64_t room_for(const std::vector<Buffer>& accumulators) const = 0;
  /// Starts a gemm whose accumulator is in tensor memory.
  virtual Stmt start(const Gemm& gemm, bool by_pair) const = 0;
  /// Arrives once the gemms so far are complete, in each block that they are for.
  virtual Stmt arrive_when_done(const Expr& barrier, bool by_pair) const = 0;

  /// The tile for a block's half of B, or null if a pair cannot compute the gemm or would gain little.
  virtual Buffer half_of_b(const Gemm& gemm) const = 0;
  /// For a Copy to complete on.
  virtual Expr in_first_block(const Expr& barrier) const = 0;
  virtual Stmt arrive_in_first_block(const Expr& barrier) const = 0;
  /// A barrier of both blocks.
  virtual Stmt meet_pair() const = 0;
};

/// What a back end offers the scheduler. Whether a given copy can use a unit is for its variants to say.
struct Machinery {
  /// The most registers for each thread of a block that has a processor to itself.
  int64_t (*registers)(const Target& target, int64_t threads) = nullptr;
  /// What a thread needs besides its fragments and arrays.
  int64_t spare_registers = 0;
  /// Each is null where there is none.
  std::shared_ptr<const CopyQueue> queue;
  std::shared_ptr<const CopyEngine> engine;
  std::shared_ptr<const MatrixUnit> matrix_unit;
  std::shared_ptr<const DetachedUnit> detached_unit;
  /// Whether a wait for a load into registers is also one for later loads that only some paths issue.
  bool awaits_loads_by_count = false;
};

/// The scheduler as a pass of that name.
Pass schedule_pass(std::string name, Machinery machinery);

/// Whether the loop is the one in which a persistent block takes the blocks of the original grid in turn.
bool takes_blocks_in_turn(const For& serial, const Launch& launch, const Target& target);

}  // namespace tilec
