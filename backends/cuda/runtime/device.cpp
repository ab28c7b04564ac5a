#include "backends/cuda/runtime/device.h"

#include <bit>

#include "backends/common/identifiers.h"
#include "backends/cuda/architectures.h"
#include "backends/cuda/ops/tensor_map.h"
#include "backends/cuda/runtime/driver.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

using Handle = Driver::Handle;

constexpr int kProcessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int64_t kLargestOuterGrid = 65535;

/// Makes the device's primary context, which PyTorch and the CUDA runtime use too, current while it lives.
class InContext {
 public:
  InContext() {
    static Handle const primary = [this] {
      Handle context = nullptr;
      driver_.check(driver_.retain_context(&context, 0), "open the device");
      return context;
    }();
    driver_.current_context(&previous_);
    if (previous_ == primary) previous_ = nullptr;
    driver_.set_context(primary);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    if (previous_ != nullptr) driver_.set_context(previous_);
  }

  const Driver* operator->() const { return &driver_; }

 private:
  const Driver& driver_ = Driver::get();
  Handle previous_ = nullptr;
};

struct alignas(64) EncodedMap {
  uint64_t words[16];
};

EncodedMap encode(const TensorMap& map, const HostValues& values, const InContext& cuda) {
  constexpr int kLineOf128Bytes = 2;
  const int size = bytes_of(map.tensor->dtype);
  const int unsigned_type = size == 8 ? 4 : size / 2;
  const int swizzle = map.swizzle_bytes == 128 ? 3 : static_cast<int>(map.swizzle_bytes / 32);
  std::array<uint64_t, 5> extents{};
  std::array<uint64_t, 5> strides{};
  std::array<uint32_t, 5> box{};
  constexpr std::array<uint32_t, 5> kEveryElement{1, 1, 1, 1, 1};
  for (size_t axis = 0; axis < map.box.size(); ++axis) {
    extents.at(axis) = values.evaluate(map.extents[axis]).as_int();
    strides.at(axis) = values.evaluate(map.strides[axis]).as_int() * size;
    box.at(axis) = map.box[axis];
  }
  void* first = std::bit_cast<void*>(values.evaluate(map.tensor->data).bits + map.tensor->byte_offset);
  EncodedMap encoded{};
  cuda->check(cuda->encode_tensor_map(&encoded, unsigned_type, map.box.size(), first, extents.data(), &strides[1],
                                      box.data(), kEveryElement.data(), 0, swizzle, kLineOf128Bytes, 0),
              "encode a tensor map");
  return encoded;
}

std::vector<EncodedMap> encode_all(const std::vector<TensorMap>& maps, const Vars& params, const DeviceCall& call,
                                   const InContext& cuda) {
  if (maps.empty()) return {};
  HostValues values;
  for (size_t i = 0; i < params.size(); ++i) values.set(params[i], {params[i].dtype(), call.arguments[i]});
  std::vector<EncodedMap> encoded;
  encoded.reserve(maps.size());
  for (const TensorMap& map : maps) encoded.push_back(encode(map, values, cuda));
  return encoded;
}

class LoadedModule final : public Executable {
 public:
  LoadedModule(const LaunchPlan& plan, const std::string& cubin) {
    const InContext cuda;
    Handle module = nullptr;
    cuda->check(cuda->load_module(&module, cubin.data()), "load the kernel (was it compiled for this GPU?)");
    module_.reset(module, [](Handle loaded) { InContext()->unload_module(loaded); });
    for (const DeviceFunction& function : plan.functions) {
      Handle handle = nullptr;
      cuda->check(cuda->get_function(&handle, module, c_identifier(function.name).c_str()), "find the kernel");
      cuda->check(cuda->set_function_attribute(handle, kMaxDynamicSharedBytes, static_cast<int>(function.shared_bytes)),
                  "reserve the kernel's shared memory");
      kernels_.push_back({handle, function, tensor_maps_of(*function.func->body.as<Launch>())});
    }
  }

  void launch(const DeviceCall& call, Stream stream) const override {
    const auto& [handle, function, maps] = kernels_[call.function];
    if (call.grid[1] > kLargestOuterGrid || call.grid[2] > kLargestOuterGrid) {
      throw error(function.func.span(),
                  "the grid is {} x {} x {}, but CUDA allows at most {} along its second and third axes", call.grid[0],
                  call.grid[1], call.grid[2], kLargestOuterGrid);
    }
    std::vector<void*> arguments;
    arguments.reserve(call.arguments.size());
    for (const uint64_t& argument : call.arguments) arguments.push_back(const_cast<uint64_t*>(&argument));
    const InContext cuda;
    std::vector<EncodedMap> encoded = encode_all(maps, function.func->params, call, cuda);
    for (EncodedMap& map : encoded) arguments.push_back(&map);
    cuda->check(cuda->launch(handle, call.grid[0], call.grid[1], call.grid[2], function.threads, 1, 1,
                             function.shared_bytes, stream, arguments.data(), nullptr),
                "launch the kernel");
  }

 private:
  struct LoadedKernel {
    Handle handle;
    DeviceFunction function;
    std::vector<TensorMap> maps;
  };

  std::shared_ptr<void> module_;
  std::vector<LoadedKernel> kernels_;
};

class Gpu final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<LoadedModule>(plan, binary);
  }

  DLDevice id() const override { return {kDLCUDA, 0}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const InContext cuda;
    void* memory = nullptr;
    cuda->check(cuda->allocate(&memory, std::max<size_t>(bytes, 1)), "allocate memory");
    return {memory, [](void* allocated) { InContext()->release(allocated); }};  // which waits for queued work
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override {
    const InContext cuda;
    cuda->check(cuda->copy_to_device(device, host, bytes), "copy to the GPU");
    synchronize(nullptr);
  }

  void copy_to_host(void* host, const void* device, size_t bytes) override {
    const InContext cuda;
    cuda->check(cuda->copy_to_host(host, device, bytes), "copy from the GPU");
  }

  void synchronize(Stream stream) override {
    const InContext cuda;
    cuda->check(cuda->synchronize(stream), "wait for the GPU");
  }

  double time(FunctionRef<void()> work, Stream stream) override {
    const InContext cuda;
    const auto new_event = [&] {
      Handle event = nullptr;
      cuda->check(cuda->create_event(&event, 0), "create an event");
      return std::unique_ptr<void, int (*)(Handle)>(event, cuda->destroy_event);
    };
    const auto start = new_event();
    const auto stop = new_event();
    cuda->check(cuda->record_event(start.get(), stream), "record an event");
    work();
    cuda->check(cuda->record_event(stop.get(), stream), "record an event");
    synchronize(stream);
    float milliseconds = 0;
    cuda->check(cuda->elapsed_time(&milliseconds, start.get(), stop.get()), "read a timer");
    return milliseconds;
  }
};

int attribute(int which) {
  int value = 0;
  Driver::get().check(Driver::get().device_attribute(&value, which, 0), "query the device");
  return value;
}

}  // namespace

std::shared_ptr<Device> open_device() {
  Driver::get();
  return std::make_shared<Gpu>();
}

Target device_target() {
  Target target = target_of(arch_of_device(attribute(kCapabilityMajor) * 10 + attribute(kCapabilityMinor)));
  target.processors = attribute(kProcessorCount);
  return target;
}

}  // namespace tilec::cuda
