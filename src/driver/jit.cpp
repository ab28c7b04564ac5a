#include "tilec/driver/jit.h"

#include <filesystem>
#include <mutex>

#include "src/driver/lowering.h"
#include "src/script/open_parameters.h"
#include "src/support/errors.h"
#include "tilec/ir/structural.h"
#include "tilec/support/file_store.h"

namespace tilec {
namespace {

constexpr size_t kMostRememberedShapes = 4096;

constexpr std::pair<DLDeviceType, const char*> kKindsOfDevices[] = {
    {kDLCPU, "cpu"}, {kDLCUDA, "cuda"}, {kDLROCM, "rocm"}, {kDLMetal, "metal"}};

/// A target's name and a device's number.
using Place = std::pair<std::string, int>;

/// That of the first tensor, as far as the options leave it open. The kernel refuses a tensor that lies elsewhere.
Place place_for(std::span<const Argument> arguments, const CompileOptions& options) {
  const auto first =
      std::ranges::find_if(arguments, [](const Argument& given) { return std::holds_alternative<Tensor>(given); });
  if (first == arguments.end() || options.engine != Engine::Native) return {options.target, options.device};
  const DLDevice device = std::get<Tensor>(*first).device();
  const auto* known =
      std::ranges::find(kKindsOfDevices, device.device_type, [](const auto& kind) { return kind.first; });
  if (known == std::end(kKindsOfDevices)) return {options.target, options.device};
  if (options.target == "auto") return {known->second, device.device_id};
  return {options.target, resolve_target(options.target).kind == known->second ? device.device_id : options.device};
}

}  // namespace

struct JitKernel::State {
  using Shapes = std::vector<std::tuple<std::string, DType, Extents, Extents>>;

  struct Compiled {
    Place place;
    Module module;
    Kernel kernel;
  };

  std::string path;
  std::string text;  ///< of that file; those that it imports are in `load_options.files`
  LoadOptions load_options;
  CompileOptions compile_options;
  std::vector<std::string> open_names;
  std::mutex mutex;
  std::map<std::pair<Place, Shapes>, Kernel> by_shapes;
  /// Shapes that differ only in run-time sizes give one module, and share its kernel.
  std::vector<Compiled> compiled;

  Kernel specialize(const NamedArguments& inputs, const Place& place) {
    Shapes shapes;
    for (const auto& [name, argument] : inputs) {
      if (const auto* tensor = std::get_if<Tensor>(&argument))
        shapes.emplace_back(name, tensor->dtype(), tensor->shape(), tensor->strides());
    }
    const std::scoped_lock lock(mutex);
    if (const auto known = by_shapes.find({place, shapes}); known != by_shapes.end()) return known->second;
    Kernel kernel = load_and_compile(shapes, place);
    if (by_shapes.size() >= kMostRememberedShapes) by_shapes.clear();
    by_shapes.emplace(std::pair(place, shapes), kernel);
    return kernel;
  }

  Kernel load_and_compile(const Shapes& shapes, const Place& place) {
    CompileOptions options = compile_options;
    std::tie(options.target, options.device) = place;
    LoadOptions load = load_options;
    if (!load.target) load.target = target_for(options);
    for (const auto& [name, dtype, shape, strides] : shapes) load.inputs[name] = {dtype, shape, strides};
    const Loaded loaded = load_source(text, load, path);
    if (options.warn) std::ranges::for_each(loaded.warnings, options.warn);
    const Module& module = loaded.module;
    for (const Compiled& known : compiled) {
      if (known.place == place && structural_equal(known.module, module)) return known.kernel;
    }
    compiled.push_back({place, module, compile(module, options)});
    return compiled.back().kernel;
  }
};

JitKernel::JitKernel(std::string path, LoadOptions load, CompileOptions compile) : state_(std::make_shared<State>()) {
  initialize();
  if (compile.target != "auto") resolve_target(compile.target);
  if (!load.files) load.files = std::make_shared<FileStore>();
  state_->open_names = open_parameters(path, load);
  state_->text = load.files->read(path, SIZE_MAX);  // whose size has just been checked
  // The files are evaluated again for new shapes, when the working folder may be another.
  state_->path = std::filesystem::absolute(std::move(path));
  for (std::string& folder : load.include_dirs) folder = std::filesystem::current_path() / folder;
  state_->load_options = std::move(load);
  state_->compile_options = std::move(compile);
}

Kernel JitKernel::specialize(const NamedArguments& inputs) const {
  Arguments given;
  for (const auto& [name, argument] : inputs) given.push_back(argument);
  return state_->specialize(inputs, place_for(given, state_->compile_options));
}

Kernel JitKernel::kernel_for(std::span<const Argument> arguments) const {
  NamedArguments inputs;
  for (size_t n = 0; n < std::min(arguments.size(), state_->open_names.size()); ++n) {
    inputs[state_->open_names[n]] = arguments[n];
  }
  return state_->specialize(inputs, place_for(arguments, state_->compile_options));
}

std::vector<Tensor> JitKernel::operator()(const NamedArguments& inputs, Stream stream) const {
  const Kernel kernel = specialize(inputs);
  NamedArguments unused = inputs;
  Arguments ordered;
  for (size_t position = 0; position < kernel.parameters().size(); ++position) {
    if (std::ranges::count(kernel.outputs(), position) > 0) continue;
    const auto given = unused.extract(kernel.parameters()[position].name);
    ordered.push_back(given ? given.mapped() : Argument());
  }
  if (!unused.empty()) throw error({}, "the kernel has no input named '{}'", unused.begin()->first);
  return kernel(std::move(ordered), stream);
}

size_t JitKernel::specializations() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->compiled.size();
}

}  // namespace tilec
