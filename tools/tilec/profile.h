#pragma once

#include "passes/time_steps.h"
#include "tools/tilec/common.h"

namespace tilec::cli {

/// What a kernel did on its device.
struct Profile {
  struct Event {
    size_t step;
    int64_t start;  ///< in cycles, from the block's first event
    int64_t cycles;
  };

  /// Warps in a row that take the same steps, at most a warpgroup of them, with the events of the first.
  struct Role {
    std::string function;
    int64_t first_thread;
    int64_t last_thread;
    std::vector<Event> events;
    bool is_cut;  ///< the log had no room for the rest
  };

  std::string device;
  Explanation explanation;
  double microseconds = 0;
  double timed_microseconds = 0;  ///< with the reads of the clock; 0 if the target has none
  double cycles_per_microsecond = 1;
  std::vector<TimedStep> steps;
  std::vector<Role> roles;
};

/// Runs on copies of the inputs.
Profile profile(const Module& module, const CompileOptions& options, const Inputs& inputs, uint64_t seed);

std::string render_text(const Profile& profile);
/// In the Trace Event format, which Perfetto opens.
std::string render_json(const Profile& profile);

}  // namespace tilec::cli
