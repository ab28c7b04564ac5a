#include "backends/rocm/runtime/device.h"

#include <cstdlib>

#include "backends/common/identifiers.h"
#include "backends/rocm/architectures.h"
#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"

namespace tilec::rocm {
namespace {

using Handle = void*;

SharedLibrary open_library() {
  const char* root = std::getenv("ROCM_PATH");
  std::vector<std::string> names{"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"};
  if (root != nullptr) names.insert(names.begin(), fmt::format("{}/lib/libamdhip64.so", root));
  return {names, "the HIP runtime of ROCm, which running on an AMD GPU needs,"};
}

/// The part of HIP's C interface that is used, declared here so that building needs no ROCm. Every function but the
/// first returns a status, 0 for success.
struct Hip {
  /// Opens the runtime once. Throws Unavailable if there is none, or no device.
  static const Hip& get() {
    return first_success([] { return Hip(); });
  }

  Hip() {
    const SharedLibrary library = open_library();
    library.bind(error_text, "hipGetErrorString");
    library.bind(count_devices, "hipGetDeviceCount");
    library.bind(properties, "hipGetDeviceProperties");
    library.bind(current_device, "hipGetDevice");
    library.bind(set_device, "hipSetDevice");
    library.bind(load_module, "hipModuleLoadData");
    library.bind(unload_module, "hipModuleUnload");
    library.bind(get_function, "hipModuleGetFunction");
    library.bind(launch, "hipModuleLaunchKernel");
    library.bind(allocate, "hipMalloc");
    library.bind(release, "hipFree");
    library.bind(copy_to_device, "hipMemcpyHtoD");
    library.bind(copy_to_host, "hipMemcpyDtoH");
    library.bind_if_present(copy_within, "hipMemcpyDtoDAsync");
    library.bind(synchronize, "hipStreamSynchronize");
    library.bind(create_event, "hipEventCreate");
    library.bind(destroy_event, "hipEventDestroy");
    library.bind(record_event, "hipEventRecord");
    library.bind(elapsed_time, "hipEventElapsedTime");
    int count = 0;
    if (const int status = count_devices(&count); status != 0 || count == 0)
      throw Unavailable(fmt::format("no AMD GPU is usable: {}", status != 0 ? error_text(status) : "there is none"));
  }

  void check(int status, const char* action) const {
    constexpr int kIllegalAddress = 700;
    constexpr int kLaunchFailure = 719;
    if (status == kIllegalAddress || status == kLaunchFailure)
      throw Fault(
          fmt::format("the kernel failed on the GPU: {}\nhelp: --engine sim names the line", error_text(status)));
    if (status != 0) throw error({}, "HIP cannot {}: {}", action, error_text(status));
  }

  const char* (*error_text)(int) = nullptr;
  int (*count_devices)(int*) = nullptr;
  int (*properties)(void*, int) = nullptr;
  int (*current_device)(int*) = nullptr;
  int (*set_device)(int) = nullptr;
  int (*load_module)(Handle*, const void*) = nullptr;
  int (*unload_module)(Handle) = nullptr;
  int (*get_function)(Handle*, Handle, const char*) = nullptr;
  int (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
                void**) = nullptr;
  int (*allocate)(void**, size_t) = nullptr;
  int (*release)(void*) = nullptr;
  int (*copy_to_device)(void*, const void*, size_t) = nullptr;
  int (*copy_to_host)(void*, const void*, size_t) = nullptr;
  int (*copy_within)(void*, const void*, size_t, Handle) = nullptr;
  int (*synchronize)(Handle) = nullptr;
  int (*create_event)(Handle*) = nullptr;
  int (*destroy_event)(Handle) = nullptr;
  int (*record_event)(Handle, Handle) = nullptr;
  int (*elapsed_time)(float*, Handle, Handle) = nullptr;
};

/// Makes the first device the thread's current one while it lives.
class OnDevice {
 public:
  OnDevice() {
    hip_.current_device(&previous_);
    if (previous_ != 0) hip_.set_device(0);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (previous_ != 0) hip_.set_device(previous_);
  }

  const Hip* operator->() const { return &hip_; }

 private:
  const Hip& hip_ = Hip::get();
  int previous_ = 0;
};

class LoadedModule final : public Executable {
 public:
  LoadedModule(const LaunchPlan& plan, std::string code_object)
      : code_object_(std::move(code_object)), functions_(plan.functions) {
    const OnDevice hip;
    Handle module = nullptr;
    hip->check(hip->load_module(&module, code_object_.data()), "load the kernel (was it compiled for this GPU?)");
    module_.reset(module, [](Handle loaded) { OnDevice()->unload_module(loaded); });
    for (const DeviceFunction& function : functions_) {
      hip->check(hip->get_function(&handles_.emplace_back(), module, c_identifier(function.name).c_str()),
                 "find the kernel");
    }
  }

  void launch(const DeviceCall& call, Stream stream) const override {
    const DeviceFunction& function = functions_[call.function];
    if (call.grid[0] * function.threads > UINT32_MAX) {
      throw error(function.func.span(),
                  "{} blocks of {} threads are more than the 2^32 threads that HIP allows along an axis", call.grid[0],
                  function.threads);
    }
    std::vector<void*> arguments;
    arguments.reserve(call.arguments.size());
    for (const uint64_t& argument : call.arguments) arguments.push_back(const_cast<uint64_t*>(&argument));
    const OnDevice hip;
    // Shared memory is declared in the code object, so the launch adds none.
    hip->check(hip->launch(handles_[call.function], call.grid[0], call.grid[1], call.grid[2], function.threads, 1, 1, 0,
                           stream, arguments.data(), nullptr),
               "launch the kernel");
  }

 private:
  std::string code_object_;  ///< HIP may read it as late as the first launch
  std::vector<DeviceFunction> functions_;
  std::shared_ptr<void> module_;
  std::vector<Handle> handles_;
};

/// The struct changes between releases, but it starts with a name of 256 bytes and later holds "gfx942:sramecc+...".
constexpr size_t kNameBytes = 256;

std::string device_properties() {
  constexpr size_t kAmpleBytes = 8192;
  std::string properties(kAmpleBytes, '\0');
  Hip::get().check(Hip::get().properties(properties.data(), 0), "query the device");
  return properties;
}

class Gpu final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<LoadedModule>(plan, binary);
  }

  DLDevice id() const override { return {kDLROCM, 0}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const OnDevice hip;
    void* memory = nullptr;
    hip->check(hip->allocate(&memory, std::max<size_t>(bytes, 1)), "allocate memory");
    return {memory, [](void* allocated) { OnDevice()->release(allocated); }};  // which waits for queued work
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override {
    const OnDevice hip;
    hip->check(hip->copy_to_device(device, host, bytes), "copy to the GPU");
    synchronize(nullptr);
  }

  void copy_to_host(void* host, const void* device, size_t bytes) override {
    const OnDevice hip;
    hip->check(hip->copy_to_host(host, device, bytes), "copy from the GPU");
  }

  bool copy_within(void* to, const void* from, size_t bytes, Stream stream) override {
    const OnDevice hip;
    if (hip->copy_within == nullptr) return false;
    hip->check(hip->copy_within(to, from, bytes, stream), "copy on the GPU");
    return true;
  }

  std::string model() const override { return device_properties().substr(0, kNameBytes).c_str(); }

  void synchronize(Stream stream) override {
    const OnDevice hip;
    hip->check(hip->synchronize(stream), "wait for the GPU");
  }

  double time(FunctionRef<void()> work, Stream stream) override {
    const OnDevice hip;
    const auto record = [&] {
      Handle event = nullptr;
      hip->check(hip->create_event(&event), "create an event");
      std::unique_ptr<void, int (*)(Handle)> owner(event, hip->destroy_event);
      hip->check(hip->record_event(event, stream), "record an event");
      return owner;
    };
    const auto start = record();
    work();
    const auto stop = record();
    synchronize(stream);
    float milliseconds = 0;
    hip->check(hip->elapsed_time(&milliseconds, start.get(), stop.get()), "read a timer");
    return milliseconds;
  }
};

}  // namespace

Target device_target() {
  const std::string properties = device_properties();
  const size_t start = std::min(properties.find("gfx", kNameBytes), properties.size() - 1);
  const size_t end = properties.find_first_of(std::string_view(":\0", 2), start);
  try {
    return target_of(std::string_view(properties).substr(start, end - start));
  } catch (const UsageError& unknown) {
    throw Unavailable(fmt::format("this AMD GPU cannot be used: {}", unknown.what()));
  }
}

int runtime_major_version() {
  constexpr int kPerMajor = 10'000'000;
  int version = 0;
  try {
    int (*get_version)(int*) = nullptr;
    open_library().bind(get_version, "hipRuntimeGetVersion");
    get_version(&version);
  } catch (const Unavailable&) {
    return 0;
  }
  return version / kPerMajor;
}

std::shared_ptr<Device> open_device() {
  device_target();
  return std::make_shared<Gpu>();
}

}  // namespace tilec::rocm
