#include "src/driver/input_copies.h"

namespace tilec {
namespace {

bool is_same_tensor(const Tensor& tensor, const Argument& argument) {
  const auto* other = std::get_if<Tensor>(&argument);
  return other != nullptr && other->data() == tensor.data() && other->dtype() == tensor.dtype() &&
         other->shape() == tensor.shape() && other->strides() == tensor.strides();
}

bool can_be_copied(const Tensor& tensor, const Device& device) {
  const DLDevice at = tensor.device();
  return at.device_type == device.id().device_type && at.device_id == device.id().device_id &&
         tensor.data() != nullptr && tensor.size() > 0 &&
         std::ranges::none_of(tensor.strides(), [](int64_t stride) { return stride < 0; });
}

}  // namespace

std::optional<Arguments> with_inputs_copied(std::span<const Parameter> parameters, std::span<const Argument> arguments,
                                            Device& device, Stream stream) {
  if (arguments.size() != parameters.size()) return std::nullopt;
  std::optional<Arguments> result;
  for (size_t written = 0; written < parameters.size(); ++written) {
    const auto* tensor = parameters[written].written ? std::get_if<Tensor>(&arguments[written]) : nullptr;
    std::shared_ptr<void> copy;
    for (size_t n = 0; tensor != nullptr && n < parameters.size(); ++n) {
      if (!parameters[n].read || parameters[n].written || !is_same_tensor(*tensor, arguments[n])) continue;
      if (!copy) {
        if (!can_be_copied(*tensor, device)) break;
        copy = device.allocate_workspace(tensor->span_bytes(), stream);
        if (!device.copy_within(copy.get(), tensor->data(), tensor->span_bytes(), stream)) break;
      }
      if (!result) result.emplace(arguments.begin(), arguments.end());
      (*result)[n] = Tensor(tensor->dtype(), tensor->shape(), tensor->strides(), copy, tensor->device());
    }
  }
  return result;
}

}  // namespace tilec
