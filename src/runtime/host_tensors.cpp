#include "src/runtime/host_tensors.h"

namespace tilec {

bool is_host_tensor(const Argument& argument) {
  const auto* tensor = std::get_if<Tensor>(&argument);
  return tensor != nullptr && tensor->on_host();
}

void launch_on_copies(std::span<const Parameter> parameters, std::span<const Argument> arguments, Device& device,
                      FunctionRef<void(std::span<const Argument>)> launch) {
  Arguments copies(arguments.begin(), arguments.end());
  for (size_t n = 0; n < copies.size(); ++n) {
    if (!is_host_tensor(arguments[n])) continue;
    const auto& own = std::get<Tensor>(arguments[n]);
    // One that only gives sizes may have no memory.
    const bool is_used = parameters[n].read || parameters[n].written;
    copies[n] = is_used ? device.upload(own) : Tensor(own.dtype(), own.shape(), own.strides(), nullptr, device.id());
  }
  launch(copies);
  for (size_t n = 0; n < copies.size(); ++n) {
    if (!is_host_tensor(arguments[n]) || !parameters[n].written) continue;
    const auto& own = std::get<Tensor>(arguments[n]);
    const auto& copy = std::get<Tensor>(copies[n]);
    if (own.is_dense()) {
      if (own.size() > 0) device.copy_to_host(own.data(), copy.data(), own.span_bytes());
      continue;
    }
    // The gaps of a strided tensor may hold the elements of another.
    const Tensor result = device.download(copy);
    for (int64_t element = 0; element < own.size(); ++element) own.set(element, result.get(element));
  }
}

}  // namespace tilec
