#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "src/debug/stage_checker.h"
#include "src/support/errors.h"
#include "tilec/runtime/compare.h"
#include "tilec/runtime/npy.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

struct Destination {
  size_t parameter;
  std::string path;
};

/// Checks all of `--out` before the run, so that a mistake in one leaves no other written.
std::vector<Destination> find_destinations(const Options& options, const std::vector<Parameter>& parameters) {
  std::vector<Destination> destinations;
  for (const std::string& output : options.outputs) {
    const auto [name, path] = split_assignment(output, "--out");
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    if (found == parameters.end() || !found->buffer) throw error({}, "the kernel has no tensor parameter '{}'", name);
    std::error_code ignored;
    const std::filesystem::path file = std::filesystem::absolute(path, ignored);
    const bool writable = std::filesystem::exists(file, ignored)
                              ? access(file.c_str(), W_OK) == 0 && !std::filesystem::is_directory(file, ignored)
                              : access(file.parent_path().c_str(), W_OK) == 0;
    if (!writable)
      throw error({}, "cannot write '{}'", path).help("name a file in a folder that exists and is writable");
    destinations.push_back({static_cast<size_t>(found - parameters.begin()), path});
  }
  return destinations;
}

template <class Convert>
Arguments map_tensors(Arguments arguments, Convert convert) {
  for (size_t n = 0; n < arguments.size(); ++n) {
    if (const auto* tensor = std::get_if<Tensor>(&arguments[n])) arguments[n] = convert(*tensor, n);
  }
  return arguments;
}

std::string summarise(const std::string& name, const Tensor& tensor) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double sum = 0;
  int64_t nans = 0;
  const int64_t size = tensor.size();
  for (int64_t n = 0; n < size; ++n) {
    const double value = tensor.get(n).as_double();
    nans += std::isnan(value) ? 1 : 0;
    if (std::isnan(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
  }
  std::string text = fmt::format("{}: {} {}", name, name_of(tensor.dtype()), format_shape(tensor.shape()));
  if (size > nans)
    text += fmt::format(" min={:.6g} max={:.6g} mean={:.6g}", low, high, sum / static_cast<double>(size - nans));
  return nans > 0 ? text + fmt::format(" nan={}", nans) : text;
}

/// Runs the tile form on `initial`, and reports each output that differs from `results`.
bool agrees_with_reference(const Options& options, const Module& module, const Target& target, const Arguments& initial,
                           const Arguments& results) {
  CompileOptions reference_options = compile_options(options, target);
  reference_options.engine = Engine::Ref;
  reference_options.interpreter.print = nullptr;
  const Kernel reference = compile(module, reference_options);
  reference.launch(initial);
  bool agrees = true;
  for (size_t n = 0; n < initial.size(); ++n) {
    const Parameter& parameter = reference.parameters()[n];
    if (!parameter.written) continue;
    const auto& want = std::get<Tensor>(initial[n]);
    Tolerance tolerance =
        default_tolerance(std::min(narrowest_float(module, target.kind != "cpu"), want.dtype()), want);
    tolerance = {options.rtol.value_or(tolerance.rtol), options.atol.value_or(tolerance.atol)};
    const std::optional<Difference> difference = compare(std::get<Tensor>(results[n]), want, tolerance);
    if (!difference) continue;
    agrees = false;
    const std::string text = fmt::format(
        "'{}' differs from the reference in {} of {} elements (rtol={:.3g}, atol={:.3g}); at {} it is {}, not {}",
        parameter.name, difference->count, want.size(), tolerance.rtol, tolerance.atol,
        format_shape(want.coordinates(difference->first)), format_value(difference->got),
        format_value(difference->want));
    fmt::print(stderr, "{}\n", format_message(parameter.buffer.span(), "wrong result", text));
  }
  return agrees;
}

/// Times batches of launches, long enough to hide the cost of timing, for about half a second.
void benchmark(const Kernel& kernel, const Arguments& arguments) {
  constexpr double kBatchMilliseconds = 2;
  constexpr double kTotalMilliseconds = 500;
  constexpr size_t kFewestSamples = 5;
  const auto time_of = [&](int launches) {
    const auto work = [&] {
      for (int n = 0; n < launches; ++n) kernel.launch(arguments);
    };
    return kernel.device().time(work, nullptr) / launches;
  };
  const int batch = static_cast<int>(std::clamp(kBatchMilliseconds / time_of(1), 1.0, 1000.0));
  std::vector<double> samples;
  for (double spent = 0; spent < kTotalMilliseconds || samples.size() < kFewestSamples;) {
    samples.push_back(time_of(batch));
    spent += std::max(samples.back() * batch, kBatchMilliseconds);
  }
  std::ranges::sort(samples);
  fmt::print("median_ms={:.6f} min_ms={:.6f} launches={}\n", samples[samples.size() / 2], samples.front(),
             samples.size() * batch);
}

}  // namespace

ExitStatus run_command(const Options& options) {
  const Target target = prepare(options);
  const Inputs inputs = read_inputs(options);
  const Module module = load_kernel(options, target, inputs);
  const Kernel kernel = compile(module, compile_options(options, target));
  const std::vector<Parameter>& parameters = kernel.parameters();
  const std::vector<Destination> destinations = find_destinations(options, parameters);
  const Arguments on_host = make_arguments(kernel, inputs, options.seed);
  const Arguments initial = map_tensors(on_host, [&](const Tensor& tensor, size_t n) {
    return options.check && parameters[n].written ? tensor.clone() : tensor;
  });

  Device& device = kernel.device();
  const Arguments on_device = map_tensors(on_host, [&](const Tensor& tensor, size_t) { return device.upload(tensor); });
  kernel.launch(on_device);
  device.synchronize(nullptr);
  const Arguments results = map_tensors(on_host, [&](const Tensor& tensor, size_t n) {
    return parameters[n].written ? device.download(std::get<Tensor>(on_device[n])) : tensor;
  });

  for (size_t n = 0; n < parameters.size(); ++n) {
    if (parameters[n].written) fmt::print("{}\n", summarise(parameters[n].name, std::get<Tensor>(results[n])));
  }
  if (options.check) {
    if (!agrees_with_reference(options, module, target, initial, results)) return kFound;
    fmt::print("check: agrees with the reference\n");
  }
  for (const auto& [parameter, path] : destinations) save_npy(path, std::get<Tensor>(results[parameter]));
  if (options.bench) benchmark(kernel, on_device);
  return kDone;
}

}  // namespace tilec::cli
