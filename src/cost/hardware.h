#pragma once

#include <map>
#include <string>

#include "tilec/pass/pass.h"

namespace tilec {

/// A GPU as the cost model sees it. A rate is for one processor and one cycle, unless it says otherwise.
struct Hardware {
  std::string name;
  double cycles_per_microsecond = 0;
  double memory_bytes_per_microsecond = 0;  ///< of the whole device
  double cache_bytes = 64;                  ///< that a processor takes from the device's cache
  double load_latency = 800;                ///< in cycles

  double instructions = 4;    ///< of whole warps
  double special_lanes = 16;  ///< of the unit for exp2, log2, reciprocals and the like
  double float64_lanes = 2;
  /// By gemm variant, the operations on 16-bit operands. Half the width doubles them.
  std::map<std::string, double> products;
  /// What a gemm must be like to have the fastest of those.
  std::string gemm_advice;

  /// The op that reads a processor's clock, as passes/time_steps.h needs it. Empty if there is none.
  std::string clock;

  int64_t registers = 65536;
  int64_t most_thread_registers = 255;
  int64_t most_threads = 2048;
  int64_t most_blocks = 32;
  int64_t shared_bytes = 0;
  int64_t reserved_shared_bytes = 0;  ///< for each block
};

/// What the vendor's assembler made of one device function, for each thread.
struct Usage {
  int64_t registers = 0;
  int64_t stack_bytes = 0;
  int64_t spill_store_bytes = 0;
  int64_t spill_load_bytes = 0;
};

/// A Backend that is also this gets its kernels' costs ranked.
class CostSupport {
 public:
  virtual ~CostSupport() = default;
  virtual Hardware hardware(const Target& target) const = 0;
  /// By device function. Runs the toolchain, and throws Unavailable if there is none.
  virtual std::map<std::string, Usage> usage(const std::string& source, const PassContext& context) const = 0;
};

}  // namespace tilec
