#include "backends/rocm/runtime/object_code.h"

#include "backends/common/identifiers.h"
#include "backends/rocm/printing.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

// A module belongs to one device, so each device that is used gets its own.
constexpr std::string_view kRuntime = R"(
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define TL_HIP_FUNCTIONS(X) \
  X(const char*, hipGetErrorString, int) \
  X(int, hipGetDevice, int*) \
  X(int, hipThreadExchangeStreamCaptureMode, int*) \
  X(int, hipModuleLoadData, void**, const void*) \
  X(int, hipModuleGetFunction, void**, void*, const char*) \
  X(int, hipModuleGetGlobal, void**, size_t*, void*, const char*) \
  X(int, hipModuleLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, \
    void**, void**) \
  X(int, hipMallocAsync, void**, size_t, void*) \
  X(int, hipFreeAsync, void*, void*) \
  X(int, hipStreamSynchronize, void*) \
  X(int, hipMemcpyDtoH, void*, void*, size_t) \
  X(int, hipMemcpyHtoD, void*, const void*, size_t)
/* Under names of their own, since the program may link the runtime too. */
#define TL_DECLARE(result, name, ...) static result (*tl_##name)(__VA_ARGS__);
#define TL_BIND(result, name, ...) if ((*(void**)&tl_##name = dlsym(runtime, #name)) == NULL) return;
TL_HIP_FUNCTIONS(TL_DECLARE)

enum { TL_NO_DEVICE = 100, TL_INVALID_IMAGE = 200, TL_NO_CODE_FOR_GPU = 209, TL_RELAXED_CAPTURE = 2, TL_MOST_DEVICES = 64 };
static int tl_has_runtime;

/* The program's streams belong to the copy that it has loaded, so that one comes first. */
static void tl_open_runtime(void) {
  static const char* const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so"};
  void* runtime = NULL;
  for (int n = 0; n < 8 && runtime == NULL; ++n) runtime = dlopen(names[n % 4], RTLD_NOW | (n < 4 ? RTLD_NOLOAD : 0));
  if (runtime == NULL) return;
  TL_HIP_FUNCTIONS(TL_BIND)
  tl_has_runtime = 1;
}

static int tl_check(int result, const char* action) {
  if (result == 0) return TL_OK;
  const int is_missing = result == TL_NO_DEVICE || result == TL_INVALID_IMAGE || result == TL_NO_CODE_FOR_GPU;
  return tl_fail(is_missing ? TL_UNAVAILABLE : result == 700 || result == 719 ? TL_FAULT : TL_REFUSED,
                 "HIP cannot %s: %s", action, tl_hipGetErrorString(result));
}

static int tl_open(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, tl_open_runtime);
  if (!tl_has_runtime) return tl_fail(TL_UNAVAILABLE, "there is no HIP runtime of ROCm 6 or later");
  int device = 0;
  return tl_check(tl_hipGetDevice(&device), "open the device");
}

static int tl_allocate(void** memory, size_t bytes, void* stream) {
  return tl_check(tl_hipMallocAsync(memory, (tl_umax(bytes, 1) + 3) / 4 * 4, stream), "allocate a workspace");
}

static void tl_release(void* memory, void* stream) { tl_hipFreeAsync(memory, stream); }

typedef struct { const char* code; void* modules[TL_MOST_DEVICES]; } tl_library;
typedef struct {
  tl_library* library;
  const char* name;
  unsigned threads;
  int (*print_line)(int format, const uint64_t* values);
  void* functions[TL_MOST_DEVICES];
} tl_kernel;

static int tl_prepare(tl_kernel* kernel, int device) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  void** module = &kernel->library->modules[device];
  void* function = NULL;
  int capture_mode = TL_RELAXED_CAPTURE;
  pthread_mutex_lock(&mutex);
  tl_hipThreadExchangeStreamCaptureMode(&capture_mode);
  int result = *module == NULL ? tl_hipModuleLoadData(module, kernel->library->code) : 0;
  if (result != 0) *module = NULL;
  if (result == 0) result = tl_hipModuleGetFunction(&function, *module, kernel->name);
  if (result == 0) __atomic_store_n(&kernel->functions[device], function, __ATOMIC_RELEASE);
  tl_hipThreadExchangeStreamCaptureMode(&capture_mode);
  pthread_mutex_unlock(&mutex);
  return result;
}

static int tl_print_log(const tl_kernel* kernel, int device, void* stream) {
  static const uint64_t empty[TL_LOG_HEADER_WORDS];
  uint64_t* words = malloc(TL_LOG_WORDS * sizeof *words);
  void* log = NULL;
  size_t bytes = 0;
  int result = words == NULL ? 2 : tl_hipStreamSynchronize(stream);
  if (result == 0) result = tl_hipModuleGetGlobal(&log, &bytes, kernel->library->modules[device], TL_LOG_NAME);
  if (result == 0) result = tl_hipMemcpyDtoH(words, log, TL_LOG_WORDS * sizeof *words);
  if (result == 0) result = tl_hipMemcpyHtoD(log, empty, sizeof empty);
  for (uint64_t at = TL_LOG_HEADER_WORDS; result == 0 && at < TL_LOG_WORDS && at < TL_LOG_HEADER_WORDS + words[0] && words[at] != 0;)
    at += 1 + kernel->print_line(words[at], &words[at + 1]);
  if (result == 0 && words[1] != 0) printf("(%llu more lines did not fit)\n", (unsigned long long)words[1]);
  free(words);
  return result;
}

static int tl_launch(tl_kernel* kernel, const int64_t* grid, void** arguments, void* stream) {
  static pthread_mutex_t printing = PTHREAD_MUTEX_INITIALIZER;
  if (grid[0] * kernel->threads > UINT32_MAX) return tl_fail(TL_REFUSED, "HIP allows at most 2^32 threads along an axis");
  int device = 0;
  int result = tl_hipGetDevice(&device);
  if (device >= TL_MOST_DEVICES) return tl_fail(TL_UNAVAILABLE, "only %d devices can be used", TL_MOST_DEVICES);
  if (result == 0 && __atomic_load_n(&kernel->functions[device], __ATOMIC_ACQUIRE) == NULL) result = tl_prepare(kernel, device);
  if (result != 0) return tl_check(result, "load a kernel for " TL_TARGET);
  if (kernel->print_line != NULL) pthread_mutex_lock(&printing);
  result = tl_hipModuleLaunchKernel(kernel->functions[device], grid[0], grid[1], grid[2], kernel->threads, 1, 1, 0, stream,
                                    arguments, NULL);
  if (kernel->print_line != NULL) {
    if (result == 0) result = tl_print_log(kernel, device, stream);
    pthread_mutex_unlock(&printing);
  }
  return tl_check(result, "launch the kernel");
}
)";

constexpr std::string_view kLauncher = R"(
static int {0}(const int64_t* grid, uint64_t* arguments, void* stream) {{
  static tl_kernel kernel = {{&{1}_library, {2}, {3}, {4}}};
  void* addresses[] = {{{5}NULL}};
  return tl_launch(&kernel, grid, addresses, stream);
}}
)";

std::string launcher_of(const DeviceFunction& function, const std::string& prefix, size_t number) {
  const std::string name = fmt::format("{}_{}", prefix, number);
  std::string addresses;
  for (size_t n = 0; n < function.func->params.size(); ++n) addresses += fmt::format("&arguments[{}], ", n);
  const std::vector<LineFormat> formats = line_formats(function.func->body);
  const std::string printer = formats.empty() ? "NULL" : name + "_print";
  return (formats.empty() ? "" : c_line_printer(printer, formats)) + fmt::format(kLauncher, name, prefix,
                                                                                 c_string(c_identifier(function.name)),
                                                                                 function.threads, printer, addresses);
}

}  // namespace

std::string RocmObjects::c_runtime(const Target& target) const {
  return fmt::format(
      "#define TL_TARGET {}\n#define TL_LOG_NAME {}\nenum {{ TL_LOG_WORDS = {}, TL_LOG_HEADER_WORDS = {} }};\n{}",
      c_string(target.str()), c_string(kLogName), kLogWords, kLogHeaderWords, kRuntime);
}

ObjectSupport::Launchers RocmObjects::c_launchers(const LaunchPlan& plan, const std::string& binary,
                                                  const std::string& prefix) const {
  std::string source =
      fmt::format("\nstatic _Alignas(64) const char {0}_code[] = {1};\nstatic tl_library {0}_library = {{{0}_code}};\n",
                  prefix, c_string(binary));
  for (size_t n = 0; n < plan.functions.size(); ++n) source += launcher_of(plan.functions[n], prefix, n);
  return {.source = source};
}

}  // namespace tilec::rocm
