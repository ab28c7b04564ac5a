// Runs the blocks of a linked object on OpenMP's threads.
#include "backends/cpu/runtime/processor.h"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "backends/cpu/runtime/linker.h"
#include "src/support/first_success.h"
#include "src/support/platform.h"
#include "src/support/shared_library.h"

namespace tilec::cpu {
namespace {

/// It is opened at run time, so that a machine which runs only GPU kernels does not need it. A copy that the process
/// has loaded is found first, so kernels share their threads, and the number of them, with PyTorch.
struct OpenMp {
  /// What `#pragma omp parallel` compiles to. 0 threads means the default number.
  void (*parallel)(void (*body)(void*), void* state, unsigned threads, unsigned flags) = nullptr;
  int (*threads_of_region)() = nullptr;
};

OpenMp open_openmp() {
  return first_success([] {
    OpenMp found;
    // The last is the copy that a wheel brings.
    const SharedLibrary library(
        {"libgomp.so.1", "libomp.so.5", "libomp.so", "libomp.dylib", beside_tilec("openmp/libgomp.so.1")},
        "OpenMP's library");
    library.bind(found.parallel, "GOMP_parallel");
    library.bind(found.threads_of_region, "omp_get_num_threads");
    return found;
  });
}

/// The calling thread's memory for tiles, which it keeps from launch to launch. Null if there is not enough.
void* scratch_of_thread(int64_t bytes) {
  thread_local std::unique_ptr<void, void (*)(void*)> memory(nullptr, std::free);
  thread_local int64_t capacity = 0;
  if (!memory || bytes > capacity) {
    memory.reset(std::aligned_alloc(kScratchAlignment, std::max(bytes, kScratchAlignment)));
    capacity = bytes;
  }
  return memory.get();
}

struct Function {
  BlockFunction run_block;
  int64_t scratch_bytes;
  int64_t cycles;
};

/// One launch, which the threads share.
struct Blocks {
  const Function& function;
  const DeviceCall& call;
  int64_t count = 0;
  std::atomic<int64_t> next = 0;
  std::atomic<const char*> failure = nullptr;

  void run_share(int32_t workers) {
    const int64_t plane = call.grid[0] * call.grid[1];
    const int64_t run =
        std::max(count / kMostRuns, std::min(kCyclesOfRun / (function.cycles + 1), count / kRunsOfWorker / workers)) +
        1;
    void* scratch = scratch_of_thread(function.scratch_bytes);
    if (scratch == nullptr) failure = "there is not enough memory for the kernel's tiles";
    for (int64_t first = 0; failure == nullptr && (first = next.fetch_add(run)) < count;) {
      for (int64_t block = first; block < std::min(first + run, count); ++block) {
        const char* report = function.run_block(call.arguments.data(), scratch, block % call.grid[0],
                                                block % plane / call.grid[0], block / plane, workers);
        if (report == nullptr) continue;
        failure = report;
        break;
      }
    }
  }
};

class LoadedObject final : public Executable {
 public:
  LoadedObject(const LaunchPlan& plan, const std::string& object) : code_(link_directly(object)) {
    if (!code_) code_ = Toolchain::get().link(object);
    for (const DeviceFunction& function : plan.functions) {
      const auto number = [&](const char* suffix) {
        return *reinterpret_cast<const int64_t*>(code_->address_of(function.name + suffix));
      };
      functions_.push_back({reinterpret_cast<BlockFunction>(code_->address_of(function.name)),
                            number(kScratchBytesSuffix), number(kCyclesSuffix)});
    }
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    Blocks blocks{functions_[call.function], call};
    if (__builtin_mul_overflow(call.grid[0] * call.grid[1], call.grid[2], &blocks.count)) {
      throw Fault("the grid has more than 2^63 blocks");
    }
    if (blocks.count <= 1 || blocks.function.cycles < kCyclesToShare / blocks.count) {
      blocks.run_share(1);
    } else {
      const auto run = [](void* shared) { static_cast<Blocks*>(shared)->run_share(open_openmp().threads_of_region()); };
      open_openmp().parallel(run, &blocks, 0, 0);
    }
    if (blocks.failure != nullptr) throw Fault(blocks.failure);
  }

 private:
  std::unique_ptr<LinkedCode> code_;
  std::vector<Function> functions_;
};

class Processor final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    require_runs_here(binary);
    return std::make_unique<LoadedObject>(plan, binary);
  }

  std::string model() const override {
    const std::string name = processor_name();
    return (name.empty() ? "CPU" : name) + ", " + std::to_string(std::thread::hardware_concurrency()) + " threads";
  }
};

}  // namespace

std::shared_ptr<Device> open_processor() {
  if (Toolchain::identity().empty()) Toolchain::get();  // which says what is missing
  open_openmp();
  return std::make_shared<Processor>();
}

}  // namespace tilec::cpu
