#include "backends/cuda/runtime/driver.h"

#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"
#include "tilec/runtime/fault.h"

namespace tilec::cuda {
namespace {

std::string describe(const Driver& driver, int status) {
  const char* text = nullptr;
  driver.error_text(status, &text);
  return text != nullptr ? text : fmt::format("error {}", status);
}

SharedLibrary open_library() { return {{"libcuda.so.1"}, "the CUDA driver"}; }

Driver open_driver() {
  const SharedLibrary library = open_library();
  Driver driver;
  library.bind(driver.init, "cuInit");
  library.bind(driver.error_text, "cuGetErrorString");
  library.bind(driver.device_count, "cuDeviceGetCount");
  library.bind(driver.device_attribute, "cuDeviceGetAttribute");
  library.bind_if_present(driver.device_name, "cuDeviceGetName");
  library.bind(driver.retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(driver.current_context, "cuCtxGetCurrent");
  library.bind(driver.set_context, "cuCtxSetCurrent");
  library.bind(driver.load_module, "cuModuleLoadData");
  library.bind(driver.unload_module, "cuModuleUnload");
  library.bind(driver.get_function, "cuModuleGetFunction");
  library.bind(driver.set_function_attribute, "cuFuncSetAttribute");
  library.bind(driver.launch, "cuLaunchKernelEx");
  library.bind(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  library.bind(driver.allocate_in_stream, "cuMemAllocAsync");
  library.bind(driver.release_in_stream, "cuMemFreeAsync");
  library.bind(driver.allocate, "cuMemAlloc_v2");
  library.bind(driver.release, "cuMemFree_v2");
  library.bind(driver.copy_to_device, "cuMemcpyHtoD_v2");
  library.bind(driver.copy_to_host, "cuMemcpyDtoH_v2");
  library.bind_if_present(driver.copy_within, "cuMemcpyDtoDAsync_v2");
  library.bind(driver.synchronize, "cuStreamSynchronize");
  library.bind(driver.create_event, "cuEventCreate");
  library.bind(driver.destroy_event, "cuEventDestroy_v2");
  library.bind(driver.record_event, "cuEventRecord");
  library.bind(driver.elapsed_time, "cuEventElapsedTime");
  library.bind(driver.encode_tensor_map, "cuTensorMapEncodeTiled");
  if (const int status = driver.init(0); status != 0)
    throw Unavailable("no CUDA device is usable: " + describe(driver, status));
  return driver;
}

}  // namespace

const Driver& Driver::get() {
  return first_success([] { return open_driver(); });
}

int Driver::major_version() {
  int version = 0;
  try {
    int (*get_version)(int*) = nullptr;
    open_library().bind(get_version, "cuDriverGetVersion");
    get_version(&version);
  } catch (const Unavailable&) {
    return 0;
  }
  return version / 1000;
}

void Driver::check(int status, const char* action) const {
  if (status == 0) return;
  const bool kernel_went_wrong = status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719);
  if (kernel_went_wrong) {
    throw Fault(
        fmt::format("the kernel failed on the GPU: {}\nhelp: --engine sim names the line", describe(*this, status)));
  }
  throw error({}, "CUDA cannot {}: {}", action, describe(*this, status));
}

}  // namespace tilec::cuda
