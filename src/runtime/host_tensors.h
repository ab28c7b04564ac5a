#pragma once

#include "tilec/runtime/backend.h"

namespace tilec {

/// DLPack's kDLWebGPU, which its older headers lack.
inline constexpr DLDevice kWebGpuDevice{static_cast<DLDeviceType>(15), 0};

/// No other library can make a tensor on a WebGPU device, so its kernels also take tensors on the host.
inline bool takes_host_tensors(const Device& device) { return device.id().device_type == kWebGpuDevice.device_type; }

/// Where a caller who allocates with another library is to put the tensors of a kernel on `device`.
inline DLDevice place_for_callers(const Device& device) {
  return takes_host_tensors(device) ? kHostDevice : device.id();
}

/// Calls `launch` with a copy on the device of each tensor that lies on the host, and copies back those it writes.
void launch_on_copies(std::span<const Parameter> parameters, std::span<const Argument> arguments, Device& device,
                      FunctionRef<void(std::span<const Argument>)> launch);

bool is_host_tensor(const Argument& argument);

}  // namespace tilec
