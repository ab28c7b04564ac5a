#include "tools/tilec/execution.h"

#include "src/debug/precision.h"
#include "src/support/errors.h"
#include "tilec/runtime/compare.h"

namespace tilec::cli {

Arguments with_own_outputs(Arguments arguments, const std::vector<Parameter>& parameters) {
  for (size_t n = 0; n < arguments.size(); ++n) {
    if (parameters[n].written) arguments[n] = std::get<Tensor>(arguments[n]).clone();
  }
  return arguments;
}

Arguments upload(const Kernel& kernel, Arguments on_host) {
  for (Argument& argument : on_host) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) argument = kernel.device().upload(*tensor);
  }
  return on_host;
}

Arguments run_once(const Kernel& kernel, const Arguments& on_device, Arguments on_host) {
  kernel.launch(on_device);
  kernel.device().synchronize(nullptr);
  for (size_t n = 0; n < on_host.size(); ++n) {
    if (kernel.parameters()[n].written) on_host[n] = kernel.device().download(std::get<Tensor>(on_device[n]));
  }
  return on_host;
}

bool agrees(const Options& options, const Module& module, const Target& target, const Parameter& parameter,
            const Tensor& got, const Tensor& want) {
  Tolerance tolerance = default_tolerance(std::min(narrowest_float(module, target.kind != "cpu"), want.dtype()), want);
  tolerance = {options.rtol.value_or(tolerance.rtol), options.atol.value_or(tolerance.atol)};
  const std::optional<Difference> difference = compare(got, want, tolerance);
  if (!difference) return true;
  const std::string text = fmt::format(
      "'{}' differs from the reference in {} of {} elements (rtol={:.3g}, atol={:.3g}); at {} it is {}, not {}",
      parameter.name, difference->count, want.size(), tolerance.rtol, tolerance.atol,
      format_shape(want.coordinates(difference->first)), format_value(difference->got), format_value(difference->want));
  fmt::print(stderr, "{}\n", format_message(parameter.buffer.span(), "wrong result", text));
  return false;
}

Timing time_launches(const Kernel& kernel, const Arguments& on_device, double total_ms) {
  constexpr double kBatchMilliseconds = 2;
  constexpr size_t kFewestSamples = 5;
  const auto time_of = [&](int launches) {
    const auto work = [&] {
      for (int n = 0; n < launches; ++n) kernel.launch(on_device);
    };
    return kernel.device().time(work, nullptr) / launches;
  };
  const int batch = static_cast<int>(std::clamp(kBatchMilliseconds / time_of(1), 1.0, 1000.0));
  std::vector<double> samples;
  for (double spent = 0; spent < total_ms || samples.size() < kFewestSamples;) {
    samples.push_back(time_of(batch));
    spent += std::max(samples.back() * batch, kBatchMilliseconds);
  }
  std::ranges::sort(samples);
  return {samples[samples.size() / 2], samples.front(), samples.size() * batch};
}

}  // namespace tilec::cli
