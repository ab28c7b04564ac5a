#pragma once

#include <functional>

#include "tilec/runtime/signature.h"
#include "tilec/script/load.h"

namespace tilec {

/// Names with Python expressions, as in LoadOptions.
using Defines = std::vector<std::pair<std::string, std::string>>;

/// What is to be made fast.
struct TuningProblem {
  std::string path;
  LoadOptions load;  ///< the kernel and its fixed defines; the inputs and the target are filled in from those below
  std::string target = "auto";
  /// Host tensors, scalars and run-time sizes by name. A float tensor that is not given is random.
  std::map<std::string, Argument> inputs;
  /// Builds a candidate, as the tuner's command does.
  std::function<Loaded(const std::string& path, const LoadOptions& options)> loader = load_file;
};

struct Trial {
  enum class Outcome : uint8_t { Timed, Failed, Wrong, TimedOut };

  Defines values;
  Outcome outcome = Outcome::Failed;
  double milliseconds = 0;  ///< the median of a launch, if it was timed
  std::string report;       ///< otherwise, why not
  bool resumed = false;     ///< whether it was read from the records
};

struct TuneOptions {
  /// Each name with the values to try. Every combination is a candidate.
  std::vector<std::pair<std::string, std::vector<std::string>>> space;
  /// A JSON-lines file to which each trial is appended. A candidate that it holds already is not tried again.
  std::string records;
  /// Only every `shards`th candidate is tried. `shard` may count from 0 or from 1.
  int shard = 0;
  int shards = 1;
  int jobs = 0;                 ///< how many compile at once; 0 for one on each core, up to 8
  double timeout_seconds = 60;  ///< for compiling a candidate, and again for running it
  /// Each candidate runs in a process of the `tilec` command, by default the one installed with the library.
  std::string command;
  /// More options for that command, such as `--rtol`, `--seed`, `--skip-pass` or `--plugin`.
  std::vector<std::string> command_options;
  std::function<void(const Trial& trial, size_t done, size_t total)> progress;
};

/// Checks and times each candidate, and gives the trials, the fastest first. A candidate is right if it computes what
/// the kernel does with its default values, or else with those of the first candidate that runs.
std::vector<Trial> tune(const TuningProblem& problem, const TuneOptions& options);

/// The fastest values that the records hold for this very program, target and device, to be added to the problem's
/// defines. Records of the same inputs come first. Nothing if there are none. Another device's count only if the target
/// names an architecture or has no device here; then `other_device` is set to its model.
std::optional<Defines> best_recorded(const TuningProblem& problem, const std::string& records,
                                     std::string* other_device = nullptr);

}  // namespace tilec
