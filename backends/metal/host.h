#pragma once

#include "tilec/runtime/backend.h"

namespace tilec::metal {

/// The library does not drive Metal itself. A program that does, such as the Python package, lends it a device, whose
/// binaries are source text. `open` throws Unavailable if there is none.
void set_device_opener(std::shared_ptr<Device> (*open)());

/// The positions of a function's tensors that must start on 4 bytes, since its atomics update the words around their
/// elements.
std::vector<size_t> tensors_updated_by_words(const DeviceFunction& function);

}  // namespace tilec::metal
