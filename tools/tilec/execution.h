#pragma once

#include "tools/tilec/common.h"

// Running, checking and timing a kernel on host arguments, for `run` and `tune`.

namespace tilec::cli {

/// The same arguments, with a copy of each tensor that the kernel writes.
Arguments with_own_outputs(Arguments arguments, const std::vector<Parameter>& parameters);
Arguments upload(const Kernel& kernel, Arguments on_host);
/// Launches once on `on_device`, and gives `on_host` with the tensors that were written replaced.
Arguments run_once(const Kernel& kernel, const Arguments& on_device, Arguments on_host);

/// Says on standard error where an output differs from the reference by more than the options' tolerance.
bool agrees(const Options& options, const Module& module, const Target& target, const Parameter& parameter,
            const Tensor& got, const Tensor& want);

struct Timing {
  double median_ms;
  double min_ms;
  size_t launches;
};

/// Times batches of launches, long enough to hide the cost of timing, for about `total_ms`.
Timing time_launches(const Kernel& kernel, const Arguments& on_device, double total_ms);

}  // namespace tilec::cli
