// A HIP runtime with host memory, for the launcher's test. It runs nothing: it prints each launch of a kernel whose
// parameters are a tensor of floats and an int32, and writes that integer to the tensor's first element.

#include <elf.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kNoDevice = 100;
constexpr int kInvalidImage = 200;
constexpr size_t kArchOffset = 396;

const char* arch() { return std::getenv("MOCK_HIP_ARCH"); }

int major_version() {
  const char* chosen = std::getenv("MOCK_HIP_MAJOR");
  return chosen != nullptr ? std::atoi(chosen) : 6;
}

int copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

extern "C" {

const char* hipGetErrorString(int status) { return status == kNoDevice ? "hipErrorNoDevice" : "hipErrorInvalidImage"; }

int hipRuntimeGetVersion(int* version) {
  *version = major_version() * 10'000'000;
  return 0;
}

int hipGetDeviceCount(int* count) {
  *count = arch() != nullptr ? 1 : 0;
  return *count == 1 ? 0 : kNoDevice;
}

int hipGetDeviceProperties(char* properties, int /*device*/) {
  return copy(properties + kArchOffset, arch(), std::strlen(arch()));
}

int hipGetDevice(int* device) { return *device = 0; }
int hipSetDevice(int /*device*/) { return 0; }

int hipModuleLoadData(const void** module, const Elf64_Ehdr* image) {
  *module = image;
  const int code_object_version = image->e_ident[EI_ABIVERSION] + 2;
  if (code_object_version > (major_version() < 6 ? 4 : 5)) return kInvalidImage;
  return image->e_machine == EM_AMDGPU && image->e_type == ET_DYN ? 0 : kInvalidImage;
}

int hipModuleUnload(void* /*module*/) { return 0; }

int hipModuleGetFunction(void** function, void* module, const char* name) {
  *function = module;
  std::printf("function %s\n", name);
  return 0;
}

int hipModuleLaunchKernel(void* /*function*/, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned /*rows*/,
                          unsigned /*planes*/, unsigned shared_bytes, void* /*stream*/, void** arguments,
                          void** /*extra*/) {
  std::printf("launch %u x %u x %u of %u threads, %u bytes\n", x, y, z, threads, shared_bytes);
  **static_cast<float**>(arguments[0]) = static_cast<float>(*static_cast<int*>(arguments[1]));
  return 0;
}

int hipMalloc(void** memory, size_t bytes) { return posix_memalign(memory, 256, bytes); }

int hipFree(void* memory) {
  std::free(memory);
  return 0;
}

int hipMemcpyHtoD(void* device, const void* host, size_t bytes) { return copy(device, host, bytes); }
int hipMemcpyDtoH(void* host, const void* device, size_t bytes) { return copy(host, device, bytes); }
int hipStreamSynchronize(void* /*stream*/) { return 0; }
int hipEventCreate(void** /*event*/) { return 0; }
int hipEventDestroy(void* /*event*/) { return 0; }
int hipEventRecord(void* /*event*/, void* /*stream*/) { return 0; }

int hipEventElapsedTime(float* milliseconds, void* /*start*/, void* /*stop*/) {
  *milliseconds = 1;
  return 0;
}
}
