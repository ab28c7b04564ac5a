#pragma once

#include "tilec/driver/tune.h"

namespace tilec {

/// One line of a records file. See docs/tuning.md.
struct TuningRecord {
  std::string kernel;
  std::string program;  ///< the hash of the candidate's IR; empty if it has none
  std::string target;
  std::string device;  ///< its model; empty in version 1, whose records count for any device
  std::string inputs;  ///< the shapes and scalars that were given
  std::vector<std::string> options;
  Trial trial;

  /// Sets `kernel` and `program`.
  void set_program(const Module& module);

  /// Whether this is of the same candidate as a new record, under the same conditions.
  bool repeats(const TuningRecord& other) const {
    return program == other.program && target == other.target && inputs == other.inputs && options == other.options &&
           trial.values == other.trial.values && (device.empty() || other.device.empty() || device == other.device);
  }
};

/// The model of the device that would run the target's kernels. Empty if this machine has none.
std::string device_model(const Target& target, int device = 0);

std::string_view name_of(Trial::Outcome outcome);
Trial::Outcome outcome_named(std::string_view name);
/// With its newline.
std::string line_of(const TuningRecord& record);

/// Skips a line that was cut short. Throws a Diagnostic for a file that is not records of a known version.
std::vector<TuningRecord> parse_records(const std::string& path, std::string lines);
std::vector<TuningRecord> read_records(const std::string& path);
/// In one write, so that several processes may share a file.
void append_record(const std::string& path, const TuningRecord& record);
/// Makes the file if there is none. Throws a Diagnostic if it cannot be written.
void create_records(const std::string& path);

}  // namespace tilec
