#pragma once

#include "passes/schedule/machinery.h"

namespace tilec {

/// Whether each launch of a tile-form function stays within the target's shared memory, once it is lowered.
bool fits_shared_memory(const PrimFunc& func, const PassContext& context);

/// Whether `after` fits, and leaves room for as many blocks on a processor as `before`, or for two.
bool keeps_occupancy(const PrimFunc& before, const PrimFunc& after, const PassContext& context);

/// What a launch needs of a processor as it was written, and what that leaves.
class Budget {
 public:
  Budget(const Launch& launch, const Machinery& machinery, const Target& target);

  /// For each thread, spares included.
  int64_t registers() const { return registers_; }
  int64_t bytes() const { return bytes_; }

  /// How many blocks a processor runs at once if each grows by so much. 0 if none fits.
  int64_t resident_blocks(int64_t more_bytes, int64_t more_threads = 0) const;
  /// The most registers that a thread may have if that many blocks are to run at once.
  int64_t most_registers(int64_t blocks) const;

 private:
  const Machinery& machinery_;
  const Target& target_;
  int64_t threads_;
  int64_t registers_;
  int64_t bytes_;
  int64_t blocks_for_each_processor_;
};

}  // namespace tilec
