#pragma once

#include "src/cost/census.h"
#include "src/cost/hardware.h"

namespace tilec::cost {

/// All that the time of one launch is estimated from. A cost is weighed by taking it out of a copy.
struct Workload {
  Census census;  ///< of a block with the mean work
  int64_t blocks = 1;
  int64_t warps = 1;
  int64_t processors = 1;
  int64_t resident_blocks = 1;
  double longest_block = 1;  ///< as a multiple of the mean
  /// Whether the work is taken to be spread evenly over all processors, however many blocks there are.
  bool is_spread = false;
  double spill_requests = 0;  ///< of a block
  std::map<std::string, double> tensor_bytes;
};

/// What must come from the device's memory, or go there.
double memory_bytes(const Workload& workload);
/// The cycles that a line's gemms keep the matrix unit busy; 0 if they do not use it.
double product_cycles(const Tally& tally, const Hardware& hardware);

struct Estimate {
  double microseconds = 0;
  double roofline_microseconds = 0;
  std::string bound;
};
Estimate estimate(const Workload& workload, const Hardware& hardware);

struct Occupancy {
  int64_t blocks;
  std::string limit;  ///< "registers", "shared memory", "threads" or "blocks"
};
Occupancy occupancy(int64_t threads, int64_t registers, int64_t shared_bytes, const Hardware& hardware);

}  // namespace tilec::cost
