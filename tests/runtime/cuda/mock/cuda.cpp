// The types and numbers here follow cuda.h, and share no code with the library's own declarations.
#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <utility>

#include "tests/runtime/cuda/mock/mock.h"

namespace {

enum Result : uint8_t { kSuccess = 0, kInvalidValue = 1, kInvalidContext = 201, kNoBinaryForGpu = 209 };

constexpr int kDevices = 2;

struct Function {
  std::string module;
  std::string name;
  std::array<int, kDevices> shared_limits{48 << 10, 48 << 10};
};

struct Attribute {
  int id;
  char padding[4];
  int value[16];
};

struct Config {
  unsigned grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes;
  void* stream;
  const Attribute* attributes;
  unsigned attribute_count;
};

std::vector<std::string> calls;
std::deque<std::string> modules;
std::deque<Function> functions;
int contexts[kDevices] = {0, 1};
thread_local int* current = nullptr;

int driver_version() {
  const char* chosen = std::getenv("MOCK_CUDA_VERSION");
  return chosen != nullptr ? std::stoi(chosen) : 13000;
}

int check_architecture(const std::string& module) {
  if (driver_version() < 13000 && module.find("by NVRTC 13") != std::string::npos) return kInvalidValue;
  if (current == nullptr) return kInvalidContext;
  return module.starts_with(*current == 0 ? "--gpu-architecture=sm_90" : "--gpu-architecture=sm_80") ? kSuccess
                                                                                                     : kNoBinaryForGpu;
}

/// The declarations in the source say how many arguments there are, and which are tensor maps.
std::string describe_arguments(const Function& function, void** arguments) {
  const size_t start = function.module.find(" " + function.name + "(");
  const std::string list = function.module.substr(start, function.module.find(')', start) - start);
  std::string text;
  for (size_t line = list.find('\n'); line != std::string::npos; line = list.find('\n', line + 1), ++arguments) {
    const bool is_map = list.find("tl_tensor_map", line) < list.find('\n', line + 1);
    text += fmt::format(" {}{:#x}", is_map ? "map of " : "", *static_cast<const uint64_t*>(*arguments));
  }
  return text;
}

}  // namespace

std::vector<std::string> mock::take_log() { return std::exchange(calls, {}); }

extern "C" {

int cuInit(unsigned) { return kSuccess; }
int cuThreadExchangeStreamCaptureMode(int*) { return kSuccess; }
int cuModuleUnload(void*) { return kSuccess; }
int cuStreamSynchronize(void*) { return kSuccess; }

int cuGetErrorString(int result, const char** text) {
  *text = result == kNoBinaryForGpu ? "no kernel image is available" : "invalid argument";
  return kSuccess;
}

int cuDriverGetVersion(int* version) {
  *version = driver_version();
  return kSuccess;
}

int cuDeviceGetName(char* name, int bytes, int device) {
  *fmt::format_to_n(name, bytes - 1, "Mock {}", device).out = '\0';
  return kSuccess;
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void* stream) {
  calls.push_back(fmt::format("copy {} bytes from {:#x} to {:#x} on {}", bytes, from, to, stream));
  return kSuccess;
}

int cuDeviceGetCount(int* count) {
  *count = kDevices;
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? 9 - device : attribute == 16 ? 100 : 0;
  return kSuccess;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &contexts[device];
  return kSuccess;
}

int cuCtxGetCurrent(void** context) {
  *context = current;
  return kSuccess;
}

int cuCtxSetCurrent(void* context) {
  current = static_cast<int*>(context);
  return kSuccess;
}

int cuCtxGetDevice(int* device) {
  if (current == nullptr) return kInvalidContext;
  *device = *current;
  return kSuccess;
}

int cuLibraryLoadData(std::string** library, const char* code, void*, void*, unsigned, void*, void*, unsigned) {
  *library = &modules.emplace_back(code);
  return kSuccess;
}

int cuModuleLoadData(std::string** module, const char* code) {
  *module = &modules.emplace_back(code);
  return check_architecture(code);
}

int cuLibraryGetKernel(Function** function, const std::string* module, const char* name) {
  if (module->find(fmt::format(" {}(", name)) == std::string::npos) return kInvalidValue;
  *function = &functions.emplace_back(Function{*module, name});
  return kSuccess;
}

int cuModuleGetFunction(Function** function, const std::string* module, const char* name) {
  return cuLibraryGetKernel(function, module, name);
}

int cuKernelGetFunction(Function** function, Function* kernel) {
  *function = kernel;
  return check_architecture(kernel->module);
}

int cuKernelSetAttribute(int attribute, int value, Function* kernel, int device) {
  if (attribute != 8) return kInvalidValue;
  kernel->shared_limits.at(device) = value;
  return kSuccess;
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  return current == nullptr ? int{kInvalidContext} : cuKernelSetAttribute(attribute, value, function, *current);
}

int cuLaunchKernelEx(const Config* config, const Function* function, void** arguments, void**) {
  if (const int result = check_architecture(function->module)) return result;
  if (std::cmp_greater(config->shared_bytes, function->shared_limits.at(*current))) return kInvalidValue;
  std::string attributes;
  for (unsigned n = 0; n < config->attribute_count; ++n) {
    attributes += fmt::format(" attribute {}={}", config->attributes[n].id, config->attributes[n].value[0]);
  }
  calls.push_back(fmt::format("launch on {} stream {} grid {}x{}x{} block {}x{}x{} shared {}{}:{}", *current,
                              config->stream, config->grid_x, config->grid_y, config->grid_z, config->block_x,
                              config->block_y, config->block_z, config->shared_bytes, attributes,
                              describe_arguments(*function, arguments)));
  return kSuccess;
}

int cuTensorMapEncodeTiled(void* map, int type, uint32_t rank, void* address, const uint64_t* extents,
                           const uint64_t* strides, const uint32_t* box, const uint32_t*, int, int swizzle, int line,
                           int) {
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || reinterpret_cast<uintptr_t>(address) % 16 != 0)
    return kInvalidValue;
  std::string text = fmt::format("encode {} type {} swizzle {} line {}", address, type, swizzle, line);
  for (uint32_t axis = 0; axis < rank; ++axis) {
    text += fmt::format(", {} by {} stride {}", extents[axis], box[axis], axis > 0 ? strides[axis - 1] : 0);
  }
  calls.push_back(text);
  std::memcpy(map, static_cast<const void*>(&address), sizeof address);
  return kSuccess;
}

int cuMemAllocAsync(uint64_t* memory, size_t bytes, void* stream) {
  *memory = 0x77000000;
  calls.push_back(fmt::format("allocate {} on stream {}", bytes, stream));
  return kSuccess;
}

int cuMemFreeAsync(uint64_t memory, void* stream) {
  calls.push_back(fmt::format("free {:#x} on stream {}", memory, stream));
  return kSuccess;
}

// A launch has no use for these.
int cuMemAlloc_v2() { return kInvalidValue; }
int cuMemFree_v2() { return kInvalidValue; }
int cuMemcpyHtoD_v2() { return kInvalidValue; }
int cuMemcpyDtoH_v2() { return kInvalidValue; }
int cuEventCreate() { return kInvalidValue; }
int cuEventDestroy_v2() { return kInvalidValue; }
int cuEventRecord() { return kInvalidValue; }
int cuEventElapsedTime() { return kInvalidValue; }
}
