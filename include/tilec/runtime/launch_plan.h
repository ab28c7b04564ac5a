#pragma once

#include <array>
#include <optional>

#include "tilec/runtime/signature.h"
#include "tilec/support/error.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// A function of a lowered module whose body is one Launch.
struct DeviceFunction {
  std::string name;
  PrimFunc func;
  Exprs grid;  ///< in terms of the function's own parameters
  int64_t threads = 0;
  int64_t shared_bytes = 0;  ///< of all its shared allocations
  /// These two are those of its Launch.
  bool cooperative = false;        ///< its blocks wait for each other, so all must be resident at once
  bool overlaps_previous = false;  ///< it may start before the launch ahead of it in the stream is complete
};

/// What a call does on the host, derived from a lowered module.
struct LaunchPlan {
  std::vector<Parameter> parameters;
  std::vector<DeviceFunction> functions;  ///< in the order of their names
  Stmt steps;                             ///< checks, scalars, workspaces and Invokes, perhaps under If and For
};

LaunchPlan make_launch_plan(const Module& lowered);

/// One launch, with everything evaluated.
struct DeviceCall {
  size_t function = 0;  ///< its place in LaunchPlan::functions
  std::array<int64_t, 3> grid{1, 1, 1};
  /// One for each parameter: an address, or a scalar's bits. A little-endian driver can be given a pointer to each.
  std::vector<uint64_t> arguments;
};

/// A plan applied to arguments.
struct Launches {
  std::vector<DeviceCall> calls;  ///< those with an empty grid are left out
  std::vector<std::shared_ptr<void>> workspaces;
  /// The first Assume or alignment that the arguments break. If there is one, the calls must not be made.
  std::optional<Diagnostic> broken_assumption;
};

/// `values` comes from bind_arguments. A failed Assert throws a Diagnostic.
Launches prepare_launches(const LaunchPlan& plan, HostValues values,
                          FunctionRef<std::shared_ptr<void>(size_t bytes)> allocate_workspace);

}  // namespace tilec
