#include <mutex>

#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "tilec/ir/verifier.h"

namespace tilec {
namespace {

/// The interpreter's device: host memory, and nothing to load.
class InterpreterDevice final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& /*plan*/, const std::string& /*binary*/) override {
    throw UsageError("the interpreter cannot load a binary");
  }
};

/// One lowering of the kernel.
struct Version {
  Module module;
  LaunchPlan plan;
  std::unique_ptr<Executable> executable;  ///< null on the interpreter
  bool assumes = false;
};

std::vector<size_t> find_outputs(const PrimFunc& func, const std::optional<std::vector<int>>& requested) {
  std::vector<int64_t> positions;
  if (const List own = downcast<List>(func->attrs.get(kOutIdxAttr))) {
    if (requested) {
      throw error(func.span(), "Out index conflict: out_idx is given, but the function returns outputs of its own")
          .help("leave out_idx out");
    }
    for (const Object& item : own->items) {
      if (!constant_of(item)) throw error(func.span(), "{} must hold integers", kOutIdxAttr);
      positions.push_back(*constant_of(item));
    }
  } else if (requested) {
    positions.assign(requested->begin(), requested->end());
  }
  const auto count = std::ssize(func->params);
  std::vector<size_t> outputs;
  for (const int64_t position : positions) {
    if (position < -count || position >= count) {
      throw error(func.span(), "out_idx {} is out of range for {} parameters", position, count);
    }
    const size_t output = position < 0 ? position + count : position;
    const Var& param = func->params[output];
    if (!buffer_of(func, param)) throw error(func.span(), "out_idx names '{}', which is not a tensor", param.name());
    if (std::ranges::count(outputs, output) > 0) throw error(func.span(), "out_idx names '{}' twice", param.name());
    outputs.push_back(output);
  }
  return outputs;
}

void check_devices(std::span<const Parameter> parameters, std::span<const Argument> arguments, DLDevice device) {
  for (size_t n = 0; n < parameters.size(); ++n) {
    const auto* tensor = std::get_if<Tensor>(&arguments[n]);
    if (tensor == nullptr) continue;
    const DLDevice at = tensor->device();
    if (at.device_type == device.device_type && at.device_id == device.device_id) continue;
    throw error(parameters[n].buffer.span(),
                "the argument for '{}' is on DLPack device ({}, {}), but the kernel runs on ({}, {})",
                parameters[n].name, static_cast<int>(at.device_type), at.device_id,
                static_cast<int>(device.device_type), device.device_id);
  }
}

}  // namespace

struct Kernel::State {
  Module input;
  CompileOptions options;
  Target target;
  std::vector<Parameter> parameters;
  std::vector<size_t> outputs;
  std::shared_ptr<Device> device;
  Version usual;
  std::mutex general_mutex;
  std::optional<Version> general;

  Version make_version(const CompileOptions& with) {
    const Lowering lowering(input, target, with);
    Version version{lowering.module(), make_launch_plan(lowering.module()), nullptr, lowering.assumes()};
    if (options.engine == Engine::Native) {
      if (!device) device = backend_of(target).open_device();
      version.executable = device->load(version.plan, lowering.build(Artifact::Binary));
    }
    return version;
  }

  const Version& general_version() {
    const std::scoped_lock lock(general_mutex);
    if (!general) {
      CompileOptions without = options;
      without.skip_passes.emplace_back(kAssumptionsPass);
      without.instruments.clear();  // each observes one compilation
      general = make_version(without);
    }
    return *general;
  }

  void launch(const Version& version, std::span<const Argument> arguments, Stream stream) {
    HostValues values = bind_arguments(version.plan.parameters, arguments);
    check_devices(parameters, arguments, device->id());
    const auto allocate = [&](size_t bytes) { return version.executable ? device->allocate(bytes) : nullptr; };
    const Launches launches = prepare_launches(version.plan, std::move(values), allocate);
    if (launches.broken_assumption) {
      if (!version.assumes) throw Diagnostic(*launches.broken_assumption);
      return launch(general_version(), arguments, stream);
    }
    if (!version.executable) {
      interpret(version.module, arguments, options.interpreter);
      return;
    }
    for (const DeviceCall& call : launches.calls) version.executable->launch(call, stream);
  }
};

const std::vector<Parameter>& Kernel::parameters() const { return state_->parameters; }
const std::vector<size_t>& Kernel::outputs() const { return state_->outputs; }
Device& Kernel::device() const { return *state_->device; }

void Kernel::launch(std::span<const Argument> arguments, Stream stream) const {
  if (state_->options.engine == Engine::Ref) {
    interpret(state_->input, arguments, state_->options.interpreter);
  } else {
    state_->launch(state_->usual, arguments, stream);
  }
}

std::vector<Tensor> Kernel::operator()(Arguments inputs, Stream stream) const {
  const size_t expected = parameters().size() - outputs().size();
  if (inputs.size() != expected) throw error({}, "the kernel takes {} arguments, not {}", expected, inputs.size());
  Arguments arguments(parameters().size());
  auto input = inputs.begin();
  for (size_t n = 0; n < arguments.size(); ++n) {
    if (std::ranges::count(outputs(), n) == 0) arguments[n] = std::move(*input++);
  }
  HostValues sizes = solve_sizes(parameters(), arguments);
  std::vector<Tensor> results;
  for (const size_t n : outputs()) {
    const Buffer& buffer = parameters()[n].buffer;
    results.push_back(device().empty(buffer->dtype, sizes.evaluate(buffer->shape), sizes.choose_strides(buffer)));
    arguments[n] = results.back();
  }
  launch(arguments, stream);
  return results;
}

Kernel compile(const Module& module, const CompileOptions& options) {
  const auto state = std::make_shared<Kernel::State>();
  state->target = resolve_target(options.target);
  verify(module);
  state->input = module;
  state->options = options;
  state->options.interpreter.warp_size = static_cast<int>(state->target.warp_size);
  state->parameters = parameters_of(module);
  state->outputs = find_outputs(entry_of(module), options.out_idx);
  if (options.engine != Engine::Native) state->device = std::make_shared<InterpreterDevice>();
  if (options.engine != Engine::Ref) state->usual = state->make_version(options);
  Kernel kernel;
  kernel.state_ = state;
  return kernel;
}

}  // namespace tilec
