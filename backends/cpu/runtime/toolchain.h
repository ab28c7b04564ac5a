#pragma once

#include "backends/cpu/architectures.h"
#include "tilec/runtime/backend.h"

namespace tilec::cpu {

/// Runs one block of a device function. `arguments` are those of a DeviceCall, and `scratch` is the calling thread's
/// own memory for tiles. `workers` threads share the launch. It gives null, or the report of a failed assertion.
using BlockFunction = const char* (*)(const uint64_t* arguments, void* scratch, int32_t x, int32_t y, int32_t z,
                                      int32_t workers);

/// Beside each device function stands an int64 constant, named with this suffix: the bytes of scratch that it needs.
inline constexpr const char* kScratchBytesSuffix = "_scratch_bytes";
/// Another says roughly how many cycles a block takes. A launch of fewer than kCyclesToShare runs on the calling
/// thread.
inline constexpr const char* kCyclesSuffix = "_cycles";
inline constexpr int64_t kCyclesToShare = 1 << 15;
inline constexpr int64_t kScratchAlignment = 64;
/// Threads take blocks in runs, which read on through memory and keep tiny blocks cheap. A run lasts about
/// kCyclesOfRun, unless that leaves a worker fewer than kRunsOfWorker to even out; and there are never many more than
/// kMostRuns.
inline constexpr int64_t kCyclesOfRun = 1 << 17;
inline constexpr int64_t kRunsOfWorker = 8;
inline constexpr int64_t kMostRuns = 1024;

/// An object file in this process's memory.
class LinkedCode {
 public:
  virtual ~LinkedCode() = default;
  /// Throws an InternalError if there is no such symbol.
  virtual uintptr_t address_of(const std::string& symbol) const = 0;
};

/// What the module that links LLVM exports, as `tilec_llvm_toolchain`. Both functions are safe from many threads.
struct Toolchain {
  /// Optimises LLVM IR, and gives an object file or its assembly.
  std::string (*compile)(const std::string& source, const Architecture& architecture, Artifact artifact);
  std::unique_ptr<LinkedCode> (*link)(const std::string& object);

  /// Opens the module, which lies beside the library. Throws Unavailable.
  static const Toolchain& get();
  /// Tells one module and LLVM from another, without opening them. Empty if either is not where it was built.
  static std::string identity();
};

}  // namespace tilec::cpu
