#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::webgpu {

/// What `Device::load` takes: the architecture in a comment on the first line, and the WGSL as wgpu reads it.
std::string to_binary(std::string source, const Target& target);

std::shared_ptr<Device> open_device();

}  // namespace tilec::webgpu
