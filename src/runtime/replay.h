#pragma once

#include "tilec/runtime/backend.h"

namespace tilec {

/// Puts in `key` all that a launch's checks and calls depend on: everything about the arguments but where the tensors
/// lie, of which it keeps the remainder by `alignment`.
void describe_arguments(std::span<const Argument> arguments, uint64_t alignment, std::vector<uint64_t>& key);

/// 0 for each argument that is no tensor.
std::vector<uint64_t> addresses_of(std::span<const Argument> arguments);

/// The calls of one checked launch with the addresses left open, so that arguments with the same description need only
/// be tested for aliases.
class Replay {
 public:
  /// Whether the plan does nothing with an address but hand it to a device function.
  static bool is_possible(const LaunchPlan& plan);

  /// `values` comes from bind_arguments. A failed Assert throws a Diagnostic. `executable` must outlive this.
  Replay(const LaunchPlan& plan, const Executable& executable, HostValues values, std::span<const Argument> arguments);

  /// If there is one, this must not be run.
  const std::optional<Diagnostic>& broken_assumption() const { return broken_assumption_; }
  size_t calls() const { return calls_.size(); }

  /// Whether a written tensor shares memory with another, by the rule of bind_arguments.
  bool has_alias(std::span<const Argument> arguments) const;
  /// The same by the tensors' first and last bytes alone.
  bool may_have_alias(std::span<const uint64_t> addresses) const;
  void run(std::span<const uint64_t> addresses, Device& device, Stream stream) const;

 private:
  /// An argument of a call that is the address of a parameter or, counting on from those, of a workspace.
  struct Opening {
    size_t argument;
    size_t source;
  };

  struct OpenCall {
    DeviceCall call;
    std::vector<Opening> openings;
  };

  struct Reach {
    size_t parameter;
    size_t bytes;
  };

  void find_disjoint_pairs(std::span<const Parameter> parameters, std::span<const Argument> arguments);

  const Executable& executable_;
  std::optional<Diagnostic> broken_assumption_;
  std::vector<OpenCall> calls_;
  std::vector<size_t> workspace_bytes_;
  std::vector<std::pair<Reach, Reach>> disjoint_;
};

}  // namespace tilec
