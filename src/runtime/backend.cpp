#include "tilec/runtime/backend.h"

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>

#include "src/support/errors.h"

namespace tilec {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<Backend>, std::less<>> backends;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

std::shared_ptr<void> Device::allocate(size_t bytes) {
  const auto owner = std::make_shared<Tensor>(DType::UInt8, Extents{static_cast<int64_t>(bytes)});
  return {owner, owner->data()};
}

void Device::copy_to_device(void* device, const void* host, size_t bytes) { std::memcpy(device, host, bytes); }
void Device::copy_to_host(void* host, const void* device, size_t bytes) { std::memcpy(host, device, bytes); }

bool Device::copy_within(void* to, const void* from, size_t bytes, Stream stream) {
  if (id().device_type != kDLCPU) return false;
  synchronize(stream);
  std::memcpy(to, from, bytes);
  return true;
}

double Device::time(FunctionRef<void()> work, Stream stream) {
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize(stream);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

Tensor Device::empty(DType dtype, Extents shape, Extents strides) {
  if (strides.empty()) strides = dense_strides(shape);
  std::shared_ptr<void> memory = allocate(Tensor::span_bytes(dtype, shape, strides));
  return {dtype, std::move(shape), std::move(strides), std::move(memory), id()};
}

Tensor Device::upload(const Tensor& host) {
  if (id().device_type == kDLCPU) return host;
  const Tensor tensor = empty(host.dtype(), host.shape(), host.strides());
  if (host.size() > 0) copy_to_device(tensor.data(), host.data(), host.span_bytes());
  return tensor;
}

Tensor Device::download(const Tensor& tensor) {
  if (tensor.on_host()) return tensor;
  const Tensor host(tensor.dtype(), tensor.shape(), tensor.strides());
  if (host.size() > 0) copy_to_host(host.data(), tensor.data(), host.span_bytes());
  return host;
}

std::shared_ptr<Device> Backend::open_device_at(int number) const {
  if (number != 0) throw Unavailable(fmt::format("there is no {} device number {}", kind(), number));
  return open_device();
}

void register_backend(std::unique_ptr<Backend> backend) {
  const std::string kind = backend->kind();
  const std::scoped_lock lock(registry().mutex);
  if (!registry().backends.try_emplace(kind, std::move(backend)).second) {
    throw UsageError(fmt::format("a back end for '{}' is already registered", kind));
  }
}

const Backend* find_backend(std::string_view kind) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().backends.find(kind);
  return found != registry().backends.end() ? found->second.get() : nullptr;
}

std::vector<const Backend*> all_backends() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<const Backend*> backends;
  backends.reserve(registry().backends.size());
  for (const auto& [kind, backend] : registry().backends) backends.push_back(backend.get());
  return backends;
}

}  // namespace tilec
