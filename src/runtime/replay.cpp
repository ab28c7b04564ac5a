#include "src/runtime/replay.h"

#include <bit>

#include "src/runtime/overlap.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// The plan is run on stand-in addresses, whose upper half says whose they are. The lower half keeps the alignment.
constexpr int kSourceShift = 32;

uint64_t stand_in(size_t source, uint64_t address) {
  return (source + 1) << kSourceShift | static_cast<uint32_t>(address);
}

uint64_t address_of(const Argument& argument) {
  const auto* tensor = std::get_if<Tensor>(&argument);
  return tensor != nullptr ? std::bit_cast<uint64_t>(tensor->data()) : 0;
}

}  // namespace

std::vector<uint64_t> addresses_of(std::span<const Argument> arguments) {
  std::vector<uint64_t> addresses(arguments.size());
  std::ranges::transform(arguments, addresses.begin(), address_of);
  return addresses;
}

void describe_arguments(std::span<const Argument> arguments, uint64_t alignment, std::vector<uint64_t>& key) {
  key.clear();
  for (const Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) {
      const DLDevice device = tensor->device();
      key.push_back(argument.index() | static_cast<uint64_t>(tensor->dtype()) << 8 | tensor->shape().size() << 16);
      key.push_back(static_cast<uint64_t>(device.device_type) << 32 | static_cast<uint32_t>(device.device_id));
      key.push_back(tensor->data() != nullptr ? address_of(argument) % alignment : alignment);
      for (const int64_t extent : tensor->shape()) key.push_back(extent);
      for (const int64_t stride : tensor->strides()) key.push_back(stride);
    } else if (const auto* scalar = std::get_if<Scalar>(&argument)) {
      key.push_back(argument.index() | static_cast<uint64_t>(scalar->dtype) << 8);
      key.push_back(scalar->bits);
    } else {
      key.push_back(argument.index());
    }
  }
}

bool Replay::is_possible(const LaunchPlan& plan) {
  bool possible = std::ranges::all_of(plan.parameters, [](const Parameter& parameter) {
    if (!parameter.buffer) return parameter.var.dtype() != DType::Handle;
    return parameter.buffer->alignment == 0 || (uint64_t{1} << kSourceShift) % parameter.buffer->alignment == 0;
  });
  walk(plan.steps, [&](const Object& node) {
    for_each_child(node, [&](const Object& child) {
      if (child.get()->dtype != DType::Handle) return;
      possible = possible && node.kind() == NodeKind::Invoke && child.kind() == NodeKind::VarNode;
    });
    return possible;
  });
  return possible;
}

Replay::Replay(const LaunchPlan& plan, const Executable& executable, HostValues values,
               std::span<const Argument> arguments)
    : executable_(executable) {
  for (size_t n = 0; n < arguments.size(); ++n) {
    const Parameter& parameter = plan.parameters[n];
    if (!parameter.buffer) continue;
    const Scalar address{DType::Handle, stand_in(n, address_of(arguments[n]))};
    values.set(parameter.var, address);
    values.set(parameter.buffer->data, address);
  }
  Launches launches = prepare_launches(plan, std::move(values), [&](size_t bytes) {
    const uint64_t address = stand_in(arguments.size() + workspace_bytes_.size(), 0);
    workspace_bytes_.push_back(bytes);
    return std::shared_ptr<void>(std::shared_ptr<void>(), std::bit_cast<void*>(address));
  });
  broken_assumption_ = std::move(launches.broken_assumption);
  for (DeviceCall& call : launches.calls) {
    const Vars& params = plan.functions[call.function].func->params;
    std::vector<Opening> openings;
    for (size_t n = 0; n < params.size(); ++n) {
      if (params[n].dtype() == DType::Handle) openings.push_back({n, (call.arguments[n] >> kSourceShift) - 1});
    }
    calls_.push_back({std::move(call), std::move(openings)});
  }
  find_disjoint_pairs(plan.parameters, arguments);
}

void Replay::find_disjoint_pairs(std::span<const Parameter> parameters, std::span<const Argument> arguments) {
  const auto is_used = [&](size_t n) {
    return (parameters[n].read || parameters[n].written) && std::get<Tensor>(arguments[n]).size() > 0;
  };
  for (size_t a = 0; a < parameters.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      if (!is_used(a) || !is_used(b) || !(parameters[a].written || parameters[b].written)) continue;
      const auto& first = std::get<Tensor>(arguments[a]);
      const auto& second = std::get<Tensor>(arguments[b]);
      disjoint_.emplace_back(Reach{a, first.span_bytes()}, Reach{b, second.span_bytes()});
    }
  }
}

bool Replay::has_alias(std::span<const Argument> arguments) const {
  return std::ranges::any_of(disjoint_, [&](const std::pair<Reach, Reach>& pair) {
    const uint64_t first = address_of(arguments[pair.first.parameter]);
    const uint64_t second = address_of(arguments[pair.second.parameter]);
    return first < second + pair.second.bytes && second < first + pair.first.bytes &&
           may_overlap(std::get<Tensor>(arguments[pair.first.parameter]),
                       std::get<Tensor>(arguments[pair.second.parameter]));
  });
}

bool Replay::may_have_alias(std::span<const uint64_t> addresses) const {
  return std::ranges::any_of(disjoint_, [&](const std::pair<Reach, Reach>& pair) {
    const uint64_t first = addresses[pair.first.parameter];
    const uint64_t second = addresses[pair.second.parameter];
    return first < second + pair.second.bytes && second < first + pair.first.bytes;
  });
}

void Replay::run(std::span<const uint64_t> addresses, Device& device, Stream stream) const {
  std::vector<std::shared_ptr<void>> workspaces;
  workspaces.reserve(workspace_bytes_.size());
  for (const size_t bytes : workspace_bytes_) workspaces.push_back(device.allocate_workspace(bytes, stream));
  thread_local DeviceCall reused;
  DeviceCall& call = reused;
  for (const OpenCall& open : calls_) {
    call = open.call;
    for (const auto& [argument, source] : open.openings) {
      call.arguments[argument] = source < addresses.size()
                                     ? addresses[source]
                                     : std::bit_cast<uint64_t>(workspaces[source - addresses.size()].get());
    }
    executable_.launch(call, stream);
  }
}

}  // namespace tilec
