#include "tools/python/native/host_copies.h"

#include "src/driver/lowering.h"
#include "src/support/errors.h"

namespace tilec::python {
namespace {

constexpr size_t kKeptAlignment = 1024;

}  // namespace

HostCopies::HostCopies(std::span<Given> given, Stream stream) {
  std::optional<DLDevice> place;
  for (size_t n = 0; n < given.size(); ++n) {
    if (!given[n].is_tensor()) continue;
    const Tensor tensor = Tensor::borrow(given[n].tensor);
    const DLDevice at = tensor.device();
    if (place && (place->device_type != at.device_type || place->device_id != at.device_id))
      throw error({}, "argument {} is on another device than the tensors before it", n + 1);
    place = at;
    if (!tensor.on_host()) copies_.push_back({n, static_cast<std::byte*>(tensor.data()), tensor.span_bytes()});
  }
  if (!place || copies_.empty()) return;
  const Unlocked others_run;
  const char* kind = place->device_type == kDLROCM ? "rocm" : place->device_type == kDLMetal ? "metal" : "cuda";
  device_ = backend_of({.kind = kind}).open_device_at(place->device_id);
  device_->synchronize(stream);

  // Tensors that overlap make one block.
  std::ranges::sort(copies_, {}, &Copy::start);
  for (auto copy = copies_.begin(); copy != copies_.end();) {
    std::byte* const start = copy->start;
    std::byte* end = start + copy->bytes;
    auto next = copy + 1;
    for (; next != copies_.end() && next->start < end; ++next) end = std::max(end, next->start + next->bytes);
    void* block = blocks_.emplace_back(DType::UInt8, Extents{end - start + int64_t{kKeptAlignment}}).data();
    const uintptr_t shift = (reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(block)) % kKeptAlignment;
    std::byte* on_host = static_cast<std::byte*>(block) + shift;
    if (end != start) device_->copy_to_host(on_host, start, end - start);
    for (; copy != next; ++copy) {
      copy->on_host = on_host + (copy->start - start);
      DLTensor& view = given[copy->position].tensor;
      view.data = copy->on_host;
      view.byte_offset = 0;
      view.device = kHostDevice;
    }
  }
}

void HostCopies::write_back(std::span<const Parameter> parameters) const {
  for (const Copy& copy : copies_) {
    if (parameters[copy.position].written && copy.bytes > 0)
      device_->copy_to_device(copy.start, copy.on_host, copy.bytes);
  }
}

}  // namespace tilec::python
