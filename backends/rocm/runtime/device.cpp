#include "backends/rocm/runtime/device.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "backends/common/identifiers.h"
#include "backends/rocm/architectures.h"
#include "backends/rocm/printing.h"
#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"

namespace tilec::rocm {
namespace {

using Handle = void*;

constexpr const char* kPurpose = "the HIP runtime of ROCm, which running on an AMD GPU needs,";

/// A stream means something only to the copy of the runtime that made it, and PyTorch brings one of its own. So one
/// that is loaded already comes first.
SharedLibrary open_library() {
  std::vector<std::string> names{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"};
  const auto loaded = std::ranges::find_if(names, SharedLibrary::is_loaded);
  if (loaded != names.end()) return {{*loaded}, kPurpose};
  names.back() = "/opt/rocm/lib/libamdhip64.so";
  if (const char* root = std::getenv("ROCM_PATH"))
    names.insert(names.begin(), fmt::format("{}/lib/libamdhip64.so", root));
  if (const char* chosen = std::getenv("TILEC_HIP_LIBRARY")) names = {chosen};
  return {names, kPurpose};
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
    library.bind(get_global, "hipModuleGetGlobal");
    library.bind(exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
    library.bind(allocate_in_stream, "hipMallocAsync");
    library.bind(release_in_stream, "hipFreeAsync");
    library.bind(launch, "hipModuleLaunchKernel");
    library.bind(allocate, "hipMalloc");
    library.bind(release, "hipFree");
    library.bind(copy_to_device, "hipMemcpyHtoD");
    library.bind(copy_to_host, "hipMemcpyDtoH");
    library.bind(copy_within, "hipMemcpyDtoDAsync");
    library.bind(synchronize, "hipStreamSynchronize");
    library.bind(create_event, "hipEventCreate");
    library.bind(destroy_event, "hipEventDestroy");
    library.bind(record_event, "hipEventRecord");
    library.bind(elapsed_time, "hipEventElapsedTime");
    if (const int status = count_devices(&devices); status != 0 || devices == 0)
      throw Unavailable(fmt::format("no AMD GPU is usable: {}", status != 0 ? error_text(status) : "there is none"));
  }

  void check(int status, const char* action) const {
    constexpr int kNoBinaryForGpu = 209;
    constexpr int kIllegalAddress = 700;
    constexpr int kLaunchFailure = 719;
    if (status == kIllegalAddress || status == kLaunchFailure)
      throw Fault(
          fmt::format("the kernel failed on the GPU: {}\nhelp: --engine sim names the line", error_text(status)));
    if (status == kNoBinaryForGpu)
      throw Unavailable("the kernel was compiled for another architecture than this GPU's");
    if (status != 0) throw error({}, "HIP cannot {}: {}", action, error_text(status));
  }

  int devices = 0;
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
  int (*get_global)(void**, size_t*, Handle, const char*) = nullptr;
  int (*exchange_capture_mode)(int*) = nullptr;
  int (*allocate_in_stream)(void**, size_t, Handle) = nullptr;
  int (*release_in_stream)(void*, Handle) = nullptr;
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

/// Makes a device the thread's current one while it lives.
class OnDevice {
 public:
  explicit OnDevice(int number) : number_(number) {
    hip_.current_device(&previous_);
    if (previous_ != number_) hip_.set_device(number_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (previous_ != number_) hip_.set_device(previous_);
  }

  const Hip* operator->() const { return &hip_; }

 private:
  const Hip& hip_ = Hip::get();
  int number_;
  int previous_ = 0;
};

/// The same for calls that are no part of a stream, and would otherwise break a graph's capture.
class BesideCapture : public OnDevice {
 public:
  explicit BesideCapture(int number) : OnDevice(number) { (*this)->exchange_capture_mode(&mode_); }
  ~BesideCapture() { (*this)->exchange_capture_mode(&mode_); }

 private:
  static constexpr int kRelaxed = 2;
  int mode_ = kRelaxed;
};

class LoadedModule final : public Executable {
 public:
  LoadedModule(int number, const LaunchPlan& plan, std::string code_object)
      : number_(number), code_object_(std::move(code_object)), functions_(plan.functions) {
    const BesideCapture hip(number);
    Handle module = nullptr;
    hip->check(hip->load_module(&module, code_object_.data()), "load the kernel (was it compiled for this GPU?)");
    module_.reset(module, [number](Handle loaded) { BesideCapture(number)->unload_module(loaded); });
    for (const DeviceFunction& function : functions_) {
      hip->check(hip->get_function(&handles_.emplace_back(), module, c_identifier(function.name).c_str()),
                 "find the kernel");
      formats_.push_back(line_formats(function.func->body));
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
    const OnDevice hip(number_);
    std::unique_lock one_at_a_time(printing_, std::defer_lock);
    if (!formats_[call.function].empty()) one_at_a_time.lock();
    // Shared memory is declared in the code object, so the launch adds none.
    hip->check(hip->launch(handles_[call.function], call.grid[0], call.grid[1], call.grid[2], function.threads, 1, 1, 0,
                           stream, arguments.data(), nullptr),
               "launch the kernel");
    if (one_at_a_time) print_lines(formats_[call.function], stream, hip);
  }

 private:
  void print_lines(const std::vector<LineFormat>& formats, Stream stream, const OnDevice& hip) const {
    hip->check(hip->synchronize(stream), "wait for a kernel that prints");
    void* log = nullptr;
    size_t bytes = 0;
    hip->check(hip->get_global(&log, &bytes, module_.get(), kLogName), "find what the kernel printed");
    std::vector<uint64_t> words(kLogWords);
    hip->check(hip->copy_to_host(words.data(), log, kLogWords * sizeof(uint64_t)), "read what the kernel printed");
    const uint64_t empty[kLogHeaderWords] = {};
    hip->check(hip->copy_to_device(log, empty, sizeof empty), "clear what the kernel printed");
    fmt::print("{}", text_of_log(words, formats));
    std::fflush(stdout);
  }

  int number_;
  std::string code_object_;  ///< HIP may read it as late as the first launch
  std::vector<DeviceFunction> functions_;
  std::shared_ptr<void> module_;
  std::vector<Handle> handles_;
  std::vector<std::vector<LineFormat>> formats_;  ///< for each function
  mutable std::mutex printing_;
};

/// The struct changes between releases, but it starts with a name of 256 bytes and later holds "gfx942:sramecc+...".
constexpr size_t kNameBytes = 256;

std::string device_properties(int number) {
  if (number < 0 || number >= Hip::get().devices)
    throw Unavailable(fmt::format("there is no AMD GPU number {}; {} are visible", number, Hip::get().devices));
  constexpr size_t kAmpleBytes = 8192;
  std::string properties(kAmpleBytes, '\0');
  Hip::get().check(Hip::get().properties(properties.data(), number), "query the device");
  return properties;
}

/// An atomic on a narrow element updates the word around it.
size_t whole_words(size_t bytes) { return (std::max<size_t>(bytes, 1) + 3) / 4 * 4; }

class Gpu final : public Device {
 public:
  explicit Gpu(int number) : number_(number) {}

  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<LoadedModule>(number_, plan, binary);
  }

  DLDevice id() const override { return {kDLROCM, number_}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const BesideCapture hip(number_);
    void* memory = nullptr;
    hip->check(hip->allocate(&memory, whole_words(bytes)), "allocate memory");
    // Releasing waits for queued work.
    return {memory, [number = number_](void* allocated) { BesideCapture(number)->release(allocated); }};
  }

  std::shared_ptr<void> allocate_workspace(size_t bytes, Stream stream) override {
    const OnDevice hip(number_);
    void* memory = nullptr;
    hip->check(hip->allocate_in_stream(&memory, whole_words(bytes), stream), "allocate a workspace");
    return {memory, [number = number_, stream](void* used) { OnDevice(number)->release_in_stream(used, stream); }};
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override {
    const OnDevice hip(number_);
    hip->check(hip->copy_to_device(device, host, bytes), "copy to the GPU");
    synchronize(nullptr);
  }

  void copy_to_host(void* host, const void* device, size_t bytes) override {
    const OnDevice hip(number_);
    hip->check(hip->copy_to_host(host, device, bytes), "copy from the GPU");
  }

  bool copy_within(void* to, const void* from, size_t bytes, Stream stream) override {
    const OnDevice hip(number_);
    hip->check(hip->copy_within(to, from, bytes, stream), "copy on the GPU");
    return true;
  }

  std::string model() const override { return device_properties(number_).substr(0, kNameBytes).c_str(); }

  void synchronize(Stream stream) override {
    const OnDevice hip(number_);
    hip->check(hip->synchronize(stream), "wait for the GPU");
  }

  double time(FunctionRef<void()> work, Stream stream) override {
    const OnDevice hip(number_);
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

 private:
  int number_;
};

}  // namespace

Target device_target(int number) {
  const std::string properties = device_properties(number);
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

std::shared_ptr<Device> open_device(int number) {
  device_target(number);
  return std::make_shared<Gpu>(number);
}

}  // namespace tilec::rocm
