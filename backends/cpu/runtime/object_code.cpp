#include "backends/cpu/runtime/object_code.h"

#include "backends/common/identifiers.h"
#include "backends/cpu/runtime/toolchain.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr std::string_view kRuntime = R"(
static int tl_open(void) {
  if (TL_RUNS_HERE) return TL_OK;
  return tl_fail(TL_UNAVAILABLE, "this processor cannot run code for %s", TL_TARGET);
}

static int tl_allocate(void** memory, size_t bytes, void* stream) {
  *memory = aligned_alloc(TL_ALIGNMENT, (bytes / TL_ALIGNMENT + 1) * TL_ALIGNMENT);
  return *memory != NULL ? TL_OK : tl_fail(TL_REFUSED, "cannot allocate %zu bytes", bytes);
}

static void tl_release(void* memory, void* stream) { free(memory); }

typedef const char* tl_block(const uint64_t* arguments, void* scratch, int32_t x, int32_t y, int32_t z, int32_t workers);
extern int omp_get_num_threads(void);

static int tl_run_blocks(tl_block* run_block, int64_t scratch_bytes, int64_t cycles, const int64_t* grid, const uint64_t* arguments) {
  const int64_t plane = grid[0] * grid[1];
  int64_t blocks = 0;
  if (__builtin_mul_overflow(plane, grid[2], &blocks)) return tl_fail(TL_FAULT, "the grid has more than 2^63 blocks");
  int64_t next_block = 0;
  const char* failure = NULL;
#pragma omp parallel if (blocks > 1 && cycles >= TL_CYCLES_TO_SHARE / blocks)
  {
    const int32_t workers = omp_get_num_threads();
    const int64_t usual = tl_min(TL_CYCLES_OF_RUN / (cycles + 1), blocks / TL_RUNS_OF_WORKER / workers);
    const int64_t run = (usual > blocks / TL_MOST_RUNS ? usual : blocks / TL_MOST_RUNS) + 1;
    void* scratch = NULL;
    const char* report = NULL;
    if (tl_allocate(&scratch, scratch_bytes, NULL) != TL_OK) report = "there is not enough memory for the kernel's tiles";
    while (report == NULL && __atomic_load_n(&failure, __ATOMIC_RELAXED) == NULL) {
      const int64_t first = __atomic_fetch_add(&next_block, run, __ATOMIC_RELAXED);
      if (first >= blocks) break;
      for (int64_t block = first; report == NULL && block < tl_min(first + run, blocks); ++block) {
        report = run_block(arguments, scratch, block % grid[0], block % plane / grid[0], block / plane, workers);
      }
    }
    if (report != NULL) __atomic_store_n(&failure, report, __ATOMIC_RELAXED);
    free(scratch);
  }
  return failure == NULL ? TL_OK : tl_fail(TL_FAULT, "%s", failure);
}
)";

constexpr std::string_view kLauncher = R"(
__asm__(".hidden " {1} ", " {2} ", " {3});
extern tl_block {0}_block __asm__({1});
extern const int64_t {0}_scratch __asm__({2});
extern const int64_t {0}_cycles __asm__({3});
static int {0}(const int64_t* grid, uint64_t* arguments, void* stream) {{
  return tl_run_blocks({0}_block, {0}_scratch, {0}_cycles, grid, arguments);
}}
)";

/// A C condition. It names features, because only recent compilers know the levels.
std::string runs_here(const Target& target) {
  std::vector<const char*> features;
  if (target.arch == "x86-64-v3") features = {"avx2", "fma", "bmi2"};
  if (target.arch.starts_with("x86-64-v4")) features = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"};
  if (target.arch == "x86-64-v4+dot") features.insert(features.end(), {"avx512bf16", "avx512vnni"});
  std::string condition = "1";
  for (const char* feature : features) condition += fmt::format(" && __builtin_cpu_supports(\"{}\")", feature);
  return features.empty() ? condition : "__builtin_cpu_init(), " + condition;
}

}  // namespace

std::string CpuObjects::c_runtime(const Target& target) const {
  return fmt::format(
      "#define TL_TARGET {}\n#define TL_RUNS_HERE ({})\nenum {{ TL_ALIGNMENT = {}, TL_CYCLES_TO_SHARE = {}, "
      "TL_CYCLES_OF_RUN = {}, TL_RUNS_OF_WORKER = {}, TL_MOST_RUNS = {} }};\n{}",
      c_string(target.str()), runs_here(target), kScratchAlignment, kCyclesToShare, kCyclesOfRun, kRunsOfWorker,
      kMostRuns, kRuntime);
}

ObjectSupport::Launchers CpuObjects::c_launchers(const LaunchPlan& plan, const std::string& binary,
                                                 const std::string& prefix) const {
  Launchers launchers{.object = binary};
  for (size_t n = 0; n < plan.functions.size(); ++n) {
    const std::string& name = plan.functions[n].name;
    launchers.source += fmt::format(kLauncher, fmt::format("{}_{}", prefix, n), c_string(name),
                                    c_string(name + kScratchBytesSuffix), c_string(name + kCyclesSuffix));
  }
  return launchers;
}

}  // namespace tilec::cpu
