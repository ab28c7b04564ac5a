// A HIP runtime with host memory and two devices, which enforces the real one's rules: a module, a stream and memory
// each belong to one device, and a capture forbids what is no part of a stream. It runs nothing: it prints each launch
// of a kernel whose first parameters are a tensor of floats and an int32, and writes that integer to the tensor's first
// element. In a kernel that prints, it also logs that integer in the first format.

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int kInvalidValue = 1;
constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidImage = 200;
constexpr int kNoBinaryForGpu = 209;
constexpr int kInvalidHandle = 400;
constexpr int kNotFound = 500;
constexpr int kIllegalAddress = 700;
constexpr int kCaptureUnsupported = 900;
constexpr int kDevices = 2;
constexpr int kRelaxed = 2;
constexpr size_t kArchOffset = 396;

struct Stream {
  int device;
};

struct Module {
  int device;
  std::string_view image;
  std::vector<uint64_t> log = std::vector<uint64_t>(size_t{1} << 17);
};

struct Block {
  size_t bytes;
  int device;
};

thread_local int current = 0;
thread_local int capture_mode = 0;
bool is_capturing = false;

/// It outlives the libraries that release their memory at exit.
std::map<const char*, Block>& blocks() {
  static auto& all = *new std::map<const char*, Block>;
  return all;
}

/// The second device is always a gfx1100.
const char* arch(int device) { return device == 0 ? std::getenv("MOCK_HIP_ARCH") : "gfx1100"; }

int major_version() {
  const char* chosen = std::getenv("MOCK_HIP_MAJOR");
  return chosen != nullptr ? std::atoi(chosen) : 6;
}

bool breaks_capture() { return is_capturing && capture_mode != kRelaxed; }
bool is_foreign(const Stream* stream) { return stream != nullptr && stream->device != current; }

bool is_on_current_device(const void* memory) {
  auto block = blocks().upper_bound(static_cast<const char*>(memory));
  if (block == blocks().begin()) return false;
  --block;
  return memory < block->first + block->second.bytes && block->second.device == current;
}

int allocate(void** memory, size_t bytes) {
  const int status = posix_memalign(memory, 256, bytes);
  blocks()[static_cast<char*>(*memory)] = {bytes, current};
  return status;
}

int release(void* memory) {
  if (blocks().erase(static_cast<char*>(memory)) == 0) return kInvalidValue;
  std::free(memory);
  return 0;
}

int copy(void* to, const void* from, size_t bytes) {
  if (breaks_capture()) return kCaptureUnsupported;
  std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

extern "C" {

const char* hipGetErrorString(int status) {
  static thread_local std::string text;
  return (text = status == kNoDevice ? "hipErrorNoDevice" : "error " + std::to_string(status)).c_str();
}

int hipRuntimeGetVersion(int* version) {
  *version = major_version() * 10'000'000;
  return 0;
}

int hipGetDeviceCount(int* count) {
  *count = arch(0) != nullptr ? kDevices : 0;
  return *count > 0 ? 0 : kNoDevice;
}

int hipGetDeviceProperties(char* properties, int device) {
  if (device < 0 || device >= kDevices) return kInvalidDevice;
  std::ranges::copy(std::string_view(arch(device)), properties + kArchOffset);
  return 0;
}

int hipGetDevice(int* device) {
  *device = current;
  return arch(0) != nullptr ? 0 : kNoDevice;
}

int hipSetDevice(int device) {
  if (device < 0 || device >= kDevices) return kInvalidDevice;
  current = device;
  return 0;
}

int hipStreamCreate(Stream** stream) {
  static Stream streams[kDevices] = {{0}, {1}};
  *stream = &streams[current];
  return 0;
}

int hipStreamBeginCapture(Stream* /*stream*/, int /*mode*/) {
  is_capturing = true;
  return 0;
}

int hipStreamEndCapture(Stream* /*stream*/, void** /*graph*/) {
  is_capturing = false;
  return 0;
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int hipModuleLoadData(Module** module, const Elf64_Ehdr* image) {
  if (breaks_capture()) return kCaptureUnsupported;
  const int code_object_version = image->e_ident[EI_ABIVERSION] + 2;
  if (code_object_version > (major_version() < 6 ? 4 : 5) || image->e_machine != EM_AMDGPU || image->e_type != ET_DYN)
    return kInvalidImage;
  const std::string_view bytes(reinterpret_cast<const char*>(image), image->e_shoff);
  const std::string name = arch(current);
  if (bytes.find("amdhsa--" + name.substr(0, name.find(':'))) == bytes.npos) return kNoBinaryForGpu;
  static auto& loaded = *new std::vector<Module*>;
  *module = loaded.emplace_back(new Module{current, bytes});
  return 0;
}

int hipModuleUnload(Module* module) {
  module->device = -1;
  return 0;
}

int hipModuleGetFunction(Module** function, Module* module, const char* name) {
  *function = module;
  std::printf("function %s\n", name);
  return module->image.find(std::string(name) + ".kd") != std::string_view::npos ? 0 : kNotFound;
}

int hipModuleGetGlobal(void** address, size_t* bytes, Module* module, const char* name) {
  *address = module->log.data();
  *bytes = module->log.size() * sizeof(uint64_t);
  return module->image.find(name) != std::string_view::npos ? 0 : kNotFound;
}

int hipModuleLaunchKernel(Module* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned /*rows*/,
                          unsigned /*planes*/, unsigned shared_bytes, Stream* stream, void** arguments,
                          void** /*extra*/) {
  if (function->device != current || is_foreign(stream)) return kInvalidHandle;
  float* tensor = *static_cast<float**>(arguments[0]);
  if (!is_on_current_device(tensor)) return kIllegalAddress;
  std::printf("launch %u x %u x %u of %u threads, %u bytes, on device %d, %s stream\n", x, y, z, threads, shared_bytes,
              current, stream != nullptr ? "own" : "default");
  std::fflush(stdout);
  const int value = *static_cast<int*>(arguments[1]);
  *tensor = static_cast<float>(value);
  std::vector<uint64_t>& log = function->log;
  log[2 + log[0]++] = 1;
  log[2 + log[0]++] = value;
  if (log[0] > 1000) log[0] = 0;
  return 0;
}

int hipMalloc(void** memory, size_t bytes) { return breaks_capture() ? kCaptureUnsupported : allocate(memory, bytes); }
int hipFree(void* memory) { return breaks_capture() ? kCaptureUnsupported : release(memory); }

int hipMallocAsync(void** memory, size_t bytes, Stream* stream) {
  return is_foreign(stream) ? kInvalidHandle : allocate(memory, bytes);
}
int hipFreeAsync(void* memory, Stream* stream) { return is_foreign(stream) ? kInvalidHandle : release(memory); }

int hipMemcpyHtoD(void* device, const void* host, size_t bytes) { return copy(device, host, bytes); }
int hipMemcpyDtoH(void* host, const void* device, size_t bytes) { return copy(host, device, bytes); }

int hipMemcpyDtoDAsync(void* to, const void* from, size_t bytes, Stream* stream) {
  if (is_foreign(stream)) return kInvalidHandle;
  std::memcpy(to, from, bytes);
  return 0;
}

int hipStreamSynchronize(Stream* stream) {
  return is_capturing ? kCaptureUnsupported : is_foreign(stream) ? kInvalidHandle : 0;
}

int hipEventCreate(void** /*event*/) { return 0; }
int hipEventDestroy(void* /*event*/) { return 0; }
int hipEventRecord(void* /*event*/, void* /*stream*/) { return 0; }

int hipEventElapsedTime(float* milliseconds, void* /*start*/, void* /*stop*/) {
  *milliseconds = 1;
  return 0;
}
}
