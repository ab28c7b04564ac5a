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

/// A module that also keeps a log, in a new last parameter. That is a uint32 tensor of `functions.size()` x `warps` x
/// `kMostRecords` records, which must start as zeros. In the middle block of each launch, each warp reads the clock as
/// it starts a step. A store costs far more than that, so one record holds the starts of up to four steps in a row.
struct TimedModule {
  static constexpr int64_t kMostRecords = 512;
  static constexpr int64_t kRecordWords = 4;
  /// The low bits of a record's words are not the clock's. Together they hold one more than its place in `runs`.
  static constexpr int kLabelBits = 4;

  /// The steps of one record, in `steps`.
  struct Run {
    size_t first = 0;
    size_t count = 0;
  };
  struct Start {
    size_t step = 0;
    uint32_t clock = 0;
  };

  /// What one warp has logged, and whether it then stopped for lack of room.
  std::pair<std::vector<Start>, bool> read(const uint32_t* log, int64_t function, int64_t warp) const;

  Module module;
  std::vector<std::string> functions;
  int64_t warps = 0;
  std::vector<TimedStep> steps;
  std::vector<Run> runs;
};

/// `lowered` has its device functions. `clock` names an op that gives a uint32.
TimedModule time_steps(const Module& lowered, const Target& target, const std::string& clock);

}  // namespace tilec
