#include "backends/cuda/runtime/device.h"

#include <atomic>
#include <bit>

#include "backends/common/identifiers.h"
#include "backends/cuda/architectures.h"
#include "backends/cuda/runtime/driver.h"
#include "backends/cuda/runtime/launch_settings.h"
#include "backends/cuda/runtime/nvrtc.h"
#include "src/runtime/recent_table.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

/// An atomic on a narrow type works on the word around it.
size_t whole_words(size_t bytes) { return (std::max<size_t>(bytes, 1) + 3) / 4 * 4; }

using Handle = Driver::Handle;

constexpr int kProcessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kNoBinaryForGpu = 209;
constexpr int kMostDevices = 256;

/// Makes a device's primary context, which PyTorch and the CUDA runtime use too, current while it lives.
class InContext {
 public:
  explicit InContext(int number) {
    static std::array<std::atomic<Handle>, kMostDevices> primaries;
    Handle primary = primaries[number];
    if (primary == nullptr) {
      driver_.check(driver_.retain_context(&primary, number), "open the device");
      primaries[number] = primary;
    }
    driver_.current_context(&previous_);
    if (previous_ == primary) return;
    driver_.set_context(primary);
    restores_ = previous_ != nullptr || number != 0;  // the CUDA runtime takes no context to mean device 0
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    if (restores_) driver_.set_context(previous_);
  }

  const Driver* operator->() const { return &driver_; }

 private:
  const Driver& driver_ = Driver::get();
  Handle previous_ = nullptr;
  bool restores_ = false;
};

/// The same, for calls that belong to no stream and would otherwise spoil a graph that is being captured.
class BesideCapture : public InContext {
 public:
  explicit BesideCapture(int number) : InContext(number) { (*this)->exchange_capture_mode(&mode_); }
  ~BesideCapture() { (*this)->exchange_capture_mode(&mode_); }

 private:
  static constexpr int kRelaxed = 2;
  int mode_ = kRelaxed;
};

struct alignas(64) EncodedMap {
  uint64_t words[16];
};
using EncodedMaps = std::vector<EncodedMap>;

EncodedMap encode(const TensorMap& map, const HostValues& values, const InContext& cuda) {
  std::array<uint64_t, 5> extents{};
  std::array<uint64_t, 5> strides{};
  std::array<uint32_t, 5> box{};
  constexpr std::array<uint32_t, 5> kEveryElement{1, 1, 1, 1, 1};
  for (size_t axis = 0; axis < map.box.size(); ++axis) {
    extents.at(axis) = values.evaluate(map.extents[axis]).as_int();
    strides.at(axis) = values.evaluate(map.strides[axis]).as_int() * bytes_of(map.tensor->dtype);
    box.at(axis) = map.box[axis];
  }
  void* first = std::bit_cast<void*>(values.evaluate(map.tensor->data).bits + map.tensor->byte_offset);
  EncodedMap encoded{};
  cuda->check(cuda->encode_tensor_map(&encoded, element_code(map), map.box.size(), first, extents.data(), &strides[1],
                                      box.data(), kEveryElement.data(), 0, swizzle_code(map), kLineOf128Bytes, 0),
              "encode a tensor map");
  return encoded;
}

class LoadedKernel {
 public:
  LoadedKernel(Handle module, const DeviceFunction& function, const InContext& cuda)
      : function_(function),
        maps_(tensor_maps_of(*function.func->body.as<Launch>())),
        attributes_(launch_attributes(function)) {
    cuda->check(cuda->get_function(&handle_, module, c_identifier(function.name).c_str()), "find the kernel");
    cuda->check(cuda->set_function_attribute(handle_, kMaxDynamicSharedBytes, static_cast<int>(function.shared_bytes)),
                "reserve the kernel's shared memory");
  }

  void launch(const DeviceCall& call, Stream stream, const InContext& cuda) const {
    if (call.grid[1] > kLargestOuterGrid || call.grid[2] > kLargestOuterGrid) {
      throw error(function_.func.span(),
                  "the grid is {} x {} x {}, but CUDA allows at most {} along its second and third axes", call.grid[0],
                  call.grid[1], call.grid[2], kLargestOuterGrid);
    }
    thread_local std::vector<void*> reused;
    std::vector<void*>& arguments = reused;
    arguments.clear();
    for (const uint64_t& argument : call.arguments) arguments.push_back(const_cast<uint64_t*>(&argument));
    const std::shared_ptr<const EncodedMaps> encoded = maps_.empty() ? nullptr : encoded_maps(call, cuda);
    for (size_t n = 0; n < maps_.size(); ++n) arguments.push_back(const_cast<EncodedMap*>(&(*encoded)[n]));

    Driver::LaunchConfig config{.block = {static_cast<unsigned>(function_.threads), 1, 1},
                                .shared_bytes = static_cast<unsigned>(function_.shared_bytes),
                                .stream = stream,
                                .attributes = attributes_.data(),
                                .attribute_count = static_cast<unsigned>(attributes_.size())};
    std::ranges::copy(call.grid, config.grid);
    cuda->check(cuda->launch(&config, handle_, arguments.data(), nullptr), "launch the kernel");
  }

 private:
  /// A map holds only an address and sizes, so it stays right when the memory is freed and handed out again.
  std::shared_ptr<const EncodedMaps> encoded_maps(const DeviceCall& call, const InContext& cuda) const {
    if (auto known = recent_maps_.find(call.arguments)) return known;
    const Vars& params = function_.func->params;
    HostValues values;
    for (size_t n = 0; n < params.size(); ++n) values.set(params[n], {params[n].dtype(), call.arguments[n]});
    const auto encoded = std::make_shared<EncodedMaps>();
    for (const TensorMap& map : maps_) encoded->push_back(encode(map, values, cuda));
    recent_maps_.insert(call.arguments, encoded);
    return encoded;
  }

  Handle handle_ = nullptr;
  DeviceFunction function_;
  std::vector<TensorMap> maps_;
  std::vector<Driver::LaunchAttribute> attributes_;
  mutable RecentTable<EncodedMaps> recent_maps_;
};

class LoadedModule final : public Executable {
 public:
  LoadedModule(int number, const LaunchPlan& plan, const std::string& cubin) : number_(number) {
    const BesideCapture cuda(number);
    Handle module = nullptr;
    const int status = cuda->load_module(&module, cubin.data());
    if (status != 0) require_nvrtc_to_suit_driver();
    if (status == kNoBinaryForGpu)
      throw Unavailable("the kernel was compiled for another architecture than this GPU's");
    cuda->check(status, "load the kernel");
    module_.reset(module, [number](Handle loaded) { BesideCapture(number)->unload_module(loaded); });
    for (const DeviceFunction& function : plan.functions) {
      kernels_.push_back(std::make_unique<LoadedKernel>(module, function, cuda));
    }
  }

  void launch(const DeviceCall& call, Stream stream) const override {
    kernels_[call.function]->launch(call, stream, InContext(number_));
  }

 private:
  int number_;
  std::shared_ptr<void> module_;
  std::vector<std::unique_ptr<LoadedKernel>> kernels_;
};

class Gpu final : public Device {
 public:
  explicit Gpu(int number) : number_(number) {}

  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<LoadedModule>(number_, plan, binary);
  }

  DLDevice id() const override { return {kDLCUDA, number_}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const BesideCapture cuda(number_);
    void* memory = nullptr;
    cuda->check(cuda->allocate(&memory, whole_words(bytes)), "allocate memory");
    // Releasing waits for queued work.
    return {memory, [number = number_](void* allocated) { BesideCapture(number)->release(allocated); }};
  }

  std::shared_ptr<void> allocate_workspace(size_t bytes, Stream stream) override {
    const InContext cuda(number_);
    void* memory = nullptr;
    cuda->check(cuda->allocate_in_stream(&memory, whole_words(bytes), stream), "allocate a workspace");
    return {memory, [number = number_, stream](void* used) { InContext(number)->release_in_stream(used, stream); }};
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override {
    const InContext cuda(number_);
    cuda->check(cuda->copy_to_device(device, host, bytes), "copy to the GPU");
    synchronize(nullptr);
  }

  void copy_to_host(void* host, const void* device, size_t bytes) override {
    const InContext cuda(number_);
    cuda->check(cuda->copy_to_host(host, device, bytes), "copy from the GPU");
  }

  bool copy_within(void* to, const void* from, size_t bytes, Stream stream) override {
    const InContext cuda(number_);
    if (cuda->copy_within == nullptr) return false;
    cuda->check(cuda->copy_within(to, from, bytes, stream), "copy on the GPU");
    return true;
  }

  /// Cards of one name differ in their multiprocessors, as do the parts of a divided one.
  std::string model() const override {
    std::array<char, 256> name{"GPU"};
    if (Driver::get().device_name != nullptr) Driver::get().device_name(name.data(), name.size(), number_);
    return fmt::format("{}, {} multiprocessors", name.data(), device_target(number_).processors);
  }

  void synchronize(Stream stream) override {
    const InContext cuda(number_);
    cuda->check(cuda->synchronize(stream), "wait for the GPU");
  }

  double time(FunctionRef<void()> work, Stream stream) override {
    const InContext cuda(number_);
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

 private:
  int number_;
};

void require_device(int number) {
  int count = 0;
  Driver::get().check(Driver::get().device_count(&count), "count the devices");
  if (number < 0 || number >= std::min(count, kMostDevices)) {
    throw Unavailable(fmt::format("there is no CUDA device number {}; {} are visible", number, count));
  }
}

}  // namespace

std::shared_ptr<Device> open_device(int number) {
  require_device(number);
  return std::make_shared<Gpu>(number);
}

Target device_target(int number) {
  require_device(number);
  const auto attribute = [number](int which) {
    int value = 0;
    Driver::get().check(Driver::get().device_attribute(&value, which, number), "query the device");
    return value;
  };
  Target target = target_of(arch_of_device(attribute(kCapabilityMajor) * 10 + attribute(kCapabilityMinor)));
  target.processors = attribute(kProcessorCount);
  return target;
}

}  // namespace tilec::cuda
