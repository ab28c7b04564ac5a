#include "backends/cuda/runtime/object_code.h"

#include "backends/common/identifiers.h"
#include "backends/cuda/runtime/launch_settings.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

// A cubin is loaded as a library, which belongs to no context, so that one object serves every device.
constexpr std::string_view kRuntime = R"(
#include <dlfcn.h>
#include <pthread.h>

typedef struct { uint64_t id; uint64_t value[8]; } tl_attribute;
typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const tl_attribute* attributes;
  unsigned attribute_count;
} tl_config;
typedef struct { _Alignas(64) uint64_t words[16]; } tl_tensor_map;

#define TL_DRIVER_FUNCTIONS(X) \
  X(cuInit, unsigned) \
  X(cuGetErrorString, int, const char**) \
  X(cuCtxGetCurrent, void**) \
  X(cuCtxSetCurrent, void*) \
  X(cuCtxGetDevice, int*) \
  X(cuDevicePrimaryCtxRetain, void**, int) \
  X(cuThreadExchangeStreamCaptureMode, int*) \
  X(cuLibraryLoadData, void**, const void*, void*, void*, unsigned, void*, void*, unsigned) \
  X(cuLibraryGetKernel, void**, void*, const char*) \
  X(cuKernelGetFunction, void**, void*) \
  X(cuKernelSetAttribute, int, int, void*, int) \
  X(cuLaunchKernelEx, const tl_config*, void*, void**, void**) \
  X(cuMemAllocAsync, void**, size_t, void*) \
  X(cuMemFreeAsync, void*, void*) \
  X(cuTensorMapEncodeTiled, void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*, \
    const uint32_t*, int, int, int, int)
#define TL_DECLARE(name, ...) static int (*name)(__VA_ARGS__);
#define TL_BIND(name, ...) if ((*(void**)&name = dlsym(driver, #name)) == NULL) return;
TL_DRIVER_FUNCTIONS(TL_DECLARE)

enum { TL_NO_DRIVER = -1, TL_NO_CODE_FOR_GPU = 209, TL_RELAXED_CAPTURE = 2, TL_MOST_DEVICES = 256 };
static int tl_driver_status = TL_NO_DRIVER;

static void tl_open_driver(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == NULL) return;
  TL_DRIVER_FUNCTIONS(TL_BIND)
  tl_driver_status = cuInit(0);
}

static int tl_check(int result, const char* action) {
  if (result == 0) return TL_OK;
  const char* text = NULL;
  cuGetErrorString(result, &text);
  const int went_wrong = result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719);
  const int is_missing = result == tl_driver_status || result == TL_NO_CODE_FOR_GPU;
  return tl_fail(is_missing ? TL_UNAVAILABLE : went_wrong ? TL_FAULT : TL_REFUSED, "CUDA cannot %s: %s", action,
                 text != NULL ? text : "unknown error");
}

/* A thread without a context gets that of device 0, as from the CUDA runtime. */
static int tl_open(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, tl_open_driver);
  if (tl_driver_status == TL_NO_DRIVER) return tl_fail(TL_UNAVAILABLE, "there is no driver for CUDA 12 or later");
  void* context = NULL;
  int result = tl_driver_status;
  if (result == 0) result = cuCtxGetCurrent(&context);
  if (result == 0 && context == NULL) {
    result = cuDevicePrimaryCtxRetain(&context, 0);
    if (result == 0) result = cuCtxSetCurrent(context);
  }
  return tl_check(result, "open the device");
}

static int tl_allocate(void** memory, size_t bytes, void* stream) {
  return tl_check(cuMemAllocAsync(memory, (tl_umax(bytes, 1) + 3) / 4 * 4, stream), "allocate a workspace");
}

static void tl_release(void* memory, void* stream) { cuMemFreeAsync(memory, stream); }

static int tl_encode(tl_tensor_map* map, int type, uint32_t rank, uint64_t address, const uint64_t* extents,
                     const uint64_t* strides, const uint32_t* box, int swizzle) {
  static const uint32_t every_element[5] = {1, 1, 1, 1, 1};
  return tl_check(cuTensorMapEncodeTiled(map, type, rank, (void*)address, extents, strides + 1, box, every_element, 0,
                                         swizzle, TL_CACHE_LINE, 0), "encode a tensor map");
}

typedef struct { const char* cubin; void* handle; } tl_library;
typedef struct { tl_library* library; const char* name; void* handle; char is_ready[TL_MOST_DEVICES]; } tl_kernel;

static int tl_prepare(tl_kernel* kernel, int device, int shared_bytes) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  tl_library* library = kernel->library;
  void* function = NULL;
  int capture_mode = TL_RELAXED_CAPTURE;
  int result = 0;
  pthread_mutex_lock(&mutex);
  cuThreadExchangeStreamCaptureMode(&capture_mode);
  if (library->handle == NULL) result = cuLibraryLoadData(&library->handle, library->cubin, NULL, NULL, 0, NULL, NULL, 0);
  if (result == 0 && kernel->handle == NULL) result = cuLibraryGetKernel(&kernel->handle, library->handle, kernel->name);
  if (result == 0) result = cuKernelGetFunction(&function, kernel->handle);
  if (result == 0) result = cuKernelSetAttribute(TL_MOST_SHARED_BYTES, shared_bytes, kernel->handle, device);
  if (result == 0) __atomic_store_n(&kernel->is_ready[device], 1, __ATOMIC_RELEASE);
  cuThreadExchangeStreamCaptureMode(&capture_mode);
  pthread_mutex_unlock(&mutex);
  return result;
}

static int tl_launch(tl_kernel* kernel, const int64_t* grid, tl_config* config, void** arguments) {
  if (grid[1] > TL_LARGEST_OUTER_GRID || grid[2] > TL_LARGEST_OUTER_GRID) {
    return tl_fail(TL_REFUSED, "CUDA allows at most %d blocks along a grid's second and third axes", TL_LARGEST_OUTER_GRID);
  }
  for (int axis = 0; axis < 3; ++axis) config->grid[axis] = grid[axis];
  int device = 0;
  int result = cuCtxGetDevice(&device);
  if (device >= TL_MOST_DEVICES) return tl_fail(TL_UNAVAILABLE, "only %d devices can be used", TL_MOST_DEVICES);
  if (result == 0 && !__atomic_load_n(&kernel->is_ready[device], __ATOMIC_ACQUIRE)) {
    result = tl_prepare(kernel, device, config->shared_bytes);
  }
  if (result != 0) return tl_check(result, "load a kernel for " TL_TARGET);
  return tl_check(cuLaunchKernelEx(config, kernel->handle, arguments, NULL), "launch the kernel");
}
)";

constexpr std::string_view kLauncher = R"(
static int {launcher}(const int64_t* grid, uint64_t* arguments, void* stream) {{
  static tl_kernel kernel = {{&{prefix}_library, {name}}};
  static const tl_attribute attributes[] = {{{attributes}{{0}}}};
  tl_config config = {{{{0}}, {{{threads}, 1, 1}}, {shared_bytes}, stream, attributes, {attribute_count}}};
  tl_tensor_map maps[{maps} + 1];
  void* addresses[] = {{{addresses}NULL}};
  int status = TL_OK;
{encodings}  return status != TL_OK ? status : tl_launch(&kernel, grid, &config, addresses);
}}
)";

std::string encoding_of(const TensorMap& map, size_t number, const HostExpressions& print) {
  std::string extents;
  std::string strides;
  std::string box;
  for (size_t axis = 0; axis < map.box.size(); ++axis) {
    extents += print(map.extents[axis]) + ", ";
    strides += fmt::format("(int64_t){} * {}, ", print(map.strides[axis]), bytes_of(map.tensor->dtype));
    box += fmt::format("{}, ", map.box[axis]);
  }
  return fmt::format(
      "  if (status == TL_OK) status = tl_encode(&maps[{}], {}, {}, {} + {}, (uint64_t[5]){{{}}}, "
      "(uint64_t[5]){{{}}}, (uint32_t[5]){{{}}}, {});\n",
      number, element_code(map), map.box.size(), print(map.tensor->data), map.tensor->byte_offset, extents, strides,
      box, swizzle_code(map));
}

std::string launcher_of(const DeviceFunction& function, const std::string& prefix, size_t number) {
  HostExpressions print;
  std::string addresses;
  const Vars& params = function.func->params;
  for (size_t n = 0; n < params.size(); ++n) {
    print.bind(params[n], HostExpressions::from_bits(params[n].dtype(), fmt::format("arguments[{}]", n)));
    addresses += fmt::format("&arguments[{}], ", n);
  }
  std::string encodings;
  const std::vector<TensorMap> maps = tensor_maps_of(*function.func->body.as<Launch>());
  for (size_t n = 0; n < maps.size(); ++n) {
    encodings += encoding_of(maps[n], n, print);
    addresses += fmt::format("&maps[{}], ", n);
  }
  std::string listed;
  const std::vector<Driver::LaunchAttribute> attributes = launch_attributes(function);
  for (const auto& attribute : attributes) listed += fmt::format("{{{}, {{{}}}}}, ", attribute.id, attribute.value[0]);
  return fmt::format(kLauncher, fmt::arg("launcher", fmt::format("{}_{}", prefix, number)), fmt::arg("prefix", prefix),
                     fmt::arg("name", c_string(c_identifier(function.name))), fmt::arg("attributes", listed),
                     fmt::arg("threads", function.threads), fmt::arg("shared_bytes", function.shared_bytes),
                     fmt::arg("attribute_count", attributes.size()), fmt::arg("maps", maps.size()),
                     fmt::arg("addresses", addresses), fmt::arg("encodings", encodings));
}

}  // namespace

std::string CudaObjects::c_runtime(const Target& target) const {
  return fmt::format(
      "#define TL_TARGET {}\nenum {{ TL_MOST_SHARED_BYTES = {}, TL_CACHE_LINE = {}, TL_LARGEST_OUTER_GRID = {} }};\n{}",
      c_string(target.str()), kMaxDynamicSharedBytes, kLineOf128Bytes, kLargestOuterGrid, kRuntime);
}

ObjectSupport::Launchers CudaObjects::c_launchers(const LaunchPlan& plan, const std::string& binary,
                                                  const std::string& prefix) const {
  std::string source = fmt::format(
      "\nstatic _Alignas(64) const char {0}_cubin[] = {1};\nstatic tl_library {0}_library = {{{0}_cubin}};\n", prefix,
      c_string(binary));
  for (size_t n = 0; n < plan.functions.size(); ++n) source += launcher_of(plan.functions[n], prefix, n);
  return {.source = source};
}

}  // namespace tilec::cuda
