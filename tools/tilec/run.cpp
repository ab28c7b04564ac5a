#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "src/support/errors.h"
#include "tilec/runtime/npy.h"
#include "tools/tilec/execution.h"

namespace tilec::cli {
namespace {

constexpr double kTimedMilliseconds = 500;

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
  bool all_agree = true;
  for (size_t n = 0; n < initial.size(); ++n) {
    const Parameter& parameter = reference.parameters()[n];
    if (!parameter.written) continue;
    all_agree &= agrees(options, module, target, parameter, std::get<Tensor>(results[n]), std::get<Tensor>(initial[n]));
  }
  return all_agree;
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
  const Arguments initial = options.check ? with_own_outputs(on_host, parameters) : on_host;
  const Arguments on_device = upload(kernel, on_host);
  const Arguments results = run_once(kernel, on_device, on_host);

  for (size_t n = 0; n < parameters.size(); ++n) {
    if (parameters[n].written) fmt::print("{}\n", summarise(parameters[n].name, std::get<Tensor>(results[n])));
  }
  if (options.check) {
    if (!agrees_with_reference(options, module, target, initial, results)) return kFound;
    fmt::print("check: agrees with the reference\n");
  }
  for (const auto& [parameter, path] : destinations) save_npy(path, std::get<Tensor>(results[parameter]));
  if (options.bench) {
    const Timing timing = time_launches(kernel, on_device, kTimedMilliseconds);
    fmt::print("median_ms={:.6f} min_ms={:.6f} launches={}\n", timing.median_ms, timing.min_ms, timing.launches);
  }
  return kDone;
}

}  // namespace tilec::cli
