#pragma once

#include <string>
#include <vector>

#include "tilec/ir/module.h"
#include "tilec/ir/target.h"

namespace tilec {

/// A stretch of a device function between two reads of the clock.
struct TimedStep {
  enum class Kind : uint8_t { End, Work, Issue, Wait };

  Kind kind = Kind::End;
  std::string op;  ///< what it waits in, or issues
  Span first;      ///< the earliest and the latest of its lines
  Span last;
};

/// A module that also keeps a log, in a new last parameter. That is a uint64 tensor of `functions.size()` x `warps` x
/// `kMostEvents`, which must start as zeros. In the middle block of each launch, each warp writes an event as it starts
/// a step: 32 bits of the clock, then 16 that hold one more than the step's place in `steps`, and 16 that mean nothing.
struct TimedModule {
  static constexpr int64_t kMostEvents = 1024;

  Module module;
  std::vector<std::string> functions;
  int64_t warps = 0;
  std::vector<TimedStep> steps;
};

/// `lowered` has its device functions. `clock` names an op that writes an event, given its place, whether to, and
/// those 16 bits.
TimedModule time_steps(const Module& lowered, const Target& target, const std::string& clock);

}  // namespace tilec
