#include <map>
#include <mutex>
#include <numeric>

#include "passes/assumptions.h"
#include "src/driver/cache.h"
#include "src/driver/input_copies.h"
#include "src/driver/lowering.h"
#include "src/runtime/argument_kinds.h"
#include "src/runtime/host_tensors.h"
#include "src/runtime/recent_table.h"
#include "src/runtime/replay.h"
#include "src/support/errors.h"
#include "tilec/ir/verifier.h"

namespace tilec {
namespace {

constexpr size_t kMostRememberedCalls = 64;
/// Arguments that are unusual in yet another way get the version that assumes nothing.
constexpr size_t kMostUnusualVersions = 8;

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
  bool replayable = false;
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

std::string device_name(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU: return "cpu";
    case kDLCUDA: return fmt::format("cuda:{}", device.device_id);
    case kDLROCM: return fmt::format("rocm:{}", device.device_id);
    default:
      return device.device_type == kWebGpuDevice.device_type
                 ? "webgpu"
                 : fmt::format("DLPack device ({}, {})", static_cast<int>(device.device_type), device.device_id);
  }
}

void check_devices(std::span<const Parameter> parameters, std::span<const Argument> arguments, DLDevice device) {
  for (size_t n = 0; n < parameters.size(); ++n) {
    const auto* tensor = std::get_if<Tensor>(&arguments[n]);
    if (tensor == nullptr) continue;
    const DLDevice at = tensor->device();
    if (at.device_type == device.device_type && at.device_id == device.device_id) continue;
    throw error(parameters[n].buffer.span(), "the argument for '{}' is on {}, but the kernel runs on {}",
                parameters[n].name, device_name(at), device_name(device));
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
  std::map<std::vector<int64_t>, Version> unusual;  ///< by the assumptions that they waive

  RecentTable<Replay> replays;
  uint64_t alignment = 1;  ///< the most that any argument's address is tested for

  Version make_version(const Module& module, const CompileOptions& with) {
    if (options.engine != Engine::Native) {
      const Lowering lowering(module, target, with);
      return {lowering.module(), make_launch_plan(lowering.module()), nullptr, lowering.assumes()};
    }
    const BuiltModule built = build_with_cache(module, target, with, [this] {
      if (!device) device = backend_of(target).open_device_at(options.device);
    });
    Version version{built.lowered, make_launch_plan(built.lowered), nullptr, built.assumes};
    version.executable = device->load(version.plan, built.binary);
    version.replayable = Replay::is_possible(version.plan);
    return version;
  }

  const Version& general_version() {
    const std::scoped_lock lock(general_mutex);
    if (!general) general = make_version(input, without_assumptions(options));
    return *general;
  }

  bool stages(std::span<const Argument> arguments) const {
    return takes_host_tensors(*device) && std::ranges::any_of(arguments, is_host_tensor);
  }

  void launch_from_host(std::span<const Argument> arguments, Stream stream) {
    InterpreterDevice host;
    if (const auto copied = with_inputs_copied(parameters, arguments, host, stream)) return launch(*copied, stream);
    bind_arguments(parameters, arguments);  // the copies would hide an overlap
    launch_on_copies(parameters, arguments, *device, [&](std::span<const Argument> copies) { launch(copies, stream); });
  }

  /// The version that makes all the usual assumptions that these arguments meet, or null if there is none to be had.
  const Version* version_for(std::span<const Argument> arguments) {
    const PrimFunc entry = entry_of(input);
    const HostValues values = bind_arguments(parameters, arguments);
    std::vector<bool> holds;
    for (const Expr& condition : usual_sizes(entry, target.vector_bytes))
      holds.push_back(values.evaluate(condition).bits != 0);
    for (const uint64_t address : addresses_of(arguments)) holds.push_back(address % target.vector_bytes == 0);
    std::vector<int64_t> waived;
    for (int64_t number = 0; number < std::ssize(holds); ++number) {
      if (!holds[number]) waived.push_back(number);
    }
    const std::scoped_lock lock(general_mutex);
    if (const auto known = unusual.find(waived); known != unusual.end()) return &known->second;
    if (waived.empty() || unusual.size() >= kMostUnusualVersions) return nullptr;
    ListNode numbers;
    for (const int64_t number : waived) numbers.items.push_back(Expr(number));
    ModuleNode module = *input;
    module.functions.set(module.entry, with_attr(entry, kWaivedAssumptionsAttr, List(std::move(numbers))));
    CompileOptions unobserved = options;
    unobserved.instruments.clear();
    return &unusual.emplace(waived, make_version(Module(std::move(module), input.span()), unobserved)).first->second;
  }

  void launch(std::span<const Argument> arguments, Stream stream) {
    thread_local std::vector<uint64_t> key;
    describe_arguments(arguments, alignment, key);
    const std::shared_ptr<const Replay> replay = replays.find(key);
    const bool is_replayed = replay && !replay->has_alias(arguments);
    if (const auto copied = is_replayed ? std::nullopt : with_inputs_copied(parameters, arguments, *device, stream))
      return launch(*copied, stream);
    if (options.engine == Engine::Ref) {
      interpret(input, arguments, options.interpreter);
      return;
    }
    try {
      if (stages(arguments)) return launch_from_host(arguments, stream);
      if (is_replayed) return replay->run(addresses_of(arguments), *device, stream);
      check_and_launch(usual, arguments, stream, std::vector(key));
    } catch (Diagnostic& refusal) {
      // A plan from the cache has no spans, so the program as it was written gets the first word.
      const LaunchPlan as_written{.parameters = parameters, .steps = entry_of(input)->body};
      const auto no_memory = [](size_t) { return std::shared_ptr<void>(); };
      prepare_launches(as_written, bind_arguments(parameters, arguments), no_memory);
      refusal.locate(entry_of(input).span());
      throw;
    }
  }

  void check_and_launch(const Version& version, std::span<const Argument> arguments, Stream stream,
                        const std::vector<uint64_t>& key) {
    HostValues values = bind_arguments(version.plan.parameters, arguments);
    check_devices(parameters, arguments, device->id());
    const std::optional<Diagnostic> broken =
        version.replayable ? launch_and_remember(version, std::move(values), arguments, stream, key)
                           : launch_once(version, std::move(values), arguments, stream);
    if (!broken) return;
    if (!version.assumes) throw Diagnostic(*broken);
    const Version* next = &version == &usual ? version_for(arguments) : nullptr;
    check_and_launch(next != nullptr ? *next : general_version(), arguments, stream, key);
  }

  /// These two launch nothing if they give a broken assumption.
  std::optional<Diagnostic> launch_and_remember(const Version& version, HostValues values,
                                                std::span<const Argument> arguments, Stream stream,
                                                const std::vector<uint64_t>& key) {
    const auto replay = std::make_shared<Replay>(version.plan, *version.executable, std::move(values), arguments);
    if (replay->broken_assumption()) return replay->broken_assumption();
    if (replay->calls() <= kMostRememberedCalls) replays.insert(key, replay);
    replay->run(addresses_of(arguments), *device, stream);
    return std::nullopt;
  }

  std::optional<Diagnostic> launch_once(const Version& version, HostValues values, std::span<const Argument> arguments,
                                        Stream stream) const {
    const auto allocate = [&](size_t bytes) {
      return version.executable ? device->allocate_workspace(bytes, stream) : nullptr;
    };
    const Launches launches = prepare_launches(version.plan, std::move(values), allocate);
    if (launches.broken_assumption) return launches.broken_assumption;
    if (version.executable) {
      for (const DeviceCall& call : launches.calls) version.executable->launch(call, stream);
    } else {
      interpret(version.module, arguments, options.interpreter);
    }
    return std::nullopt;
  }
};

const std::vector<Parameter>& Kernel::parameters() const { return state_->parameters; }
const std::vector<size_t>& Kernel::outputs() const { return state_->outputs; }
Device& Kernel::device() const { return *state_->device; }

void Kernel::launch(std::span<const Argument> arguments, Stream stream) const { state_->launch(arguments, stream); }

Kernel::Relaunch Kernel::relaunch(std::span<const Argument> arguments) const {
  std::vector<uint64_t> key;
  describe_arguments(arguments, state_->alignment, key);
  const std::shared_ptr<const Replay> replay = state_->replays.find(key);
  if (!replay) return nullptr;
  return
      [state = state_, replay, before = addresses_of(arguments)](std::span<const uint64_t> addresses, Stream stream) {
        // A replay's alignment is a power of two.
        const auto is_alike = [&](uint64_t a, uint64_t b) {
          return ((a ^ b) & (state->alignment - 1)) == 0 && (a == 0) == (b == 0);
        };
        if (!std::ranges::equal(addresses, before, is_alike) || replay->may_have_alias(addresses)) return false;
        replay->run(addresses, *state->device, stream);
        return true;
      };
}

std::vector<Tensor> Kernel::operator()(Arguments inputs, Stream stream) const {
  const size_t expected = parameters().size() - outputs().size();
  if (inputs.size() != expected) throw error({}, "the kernel takes {} arguments, not {}", expected, inputs.size());
  Arguments arguments(parameters().size());
  auto input = inputs.begin();
  for (size_t n = 0; n < arguments.size(); ++n) {
    if (std::ranges::count(outputs(), n) == 0) arguments[n] = std::move(*input++);
  }
  check_kinds_given(parameters(), arguments);
  HostValues sizes = solve_sizes(parameters(), arguments);
  std::vector<Tensor> results;
  InterpreterDevice host;
  Device& home = state_->stages(arguments) ? host : device();
  for (const size_t n : outputs()) {
    const Buffer& buffer = parameters()[n].buffer;
    results.push_back(home.empty(buffer->dtype, sizes.evaluate(buffer->shape), sizes.choose_strides(buffer)));
    arguments[n] = results.back();
  }
  launch(arguments, stream);
  return results;
}

Kernel compile(const Module& module, const CompileOptions& options) {
  const auto state = std::make_shared<Kernel::State>();
  state->target = target_for(options);
  verify(module);
  check_options(module, state->target, options);
  state->input = module;
  state->options = options;
  state->options.interpreter.warp_size = static_cast<int>(state->target.warp_size);
  state->parameters = parameters_of(module);
  state->outputs = find_outputs(entry_of(module), options.out_idx);
  if (options.engine != Engine::Native) state->device = std::make_shared<InterpreterDevice>();
  if (options.engine != Engine::Ref) state->usual = state->make_version(state->input, options);
  for (const Parameter& parameter : state->usual.plan.parameters) {
    if (!parameter.buffer) continue;
    const int64_t needed = std::max<int64_t>(parameter.buffer->alignment, bytes_of(parameter.buffer->dtype));
    state->alignment = std::lcm(state->alignment, needed);
  }
  Kernel kernel;
  kernel.state_ = state;
  return kernel;
}

}  // namespace tilec
