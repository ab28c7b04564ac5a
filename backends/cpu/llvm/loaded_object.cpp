// Links an object through ORC, and runs its blocks on OpenMP's threads.
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

#include <atomic>
#include <cstdlib>

#include "backends/cpu/llvm/module.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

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

class LoadedObject final : public Executable {
 public:
  LoadedObject(const LaunchPlan& plan, const std::string& object) {
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr), "start its linker");
    jit_.reset(jit, [](LLVMOrcLLJITRef unused) { LLVMConsumeError(LLVMOrcDisposeLLJIT(unused)); });
    LLVMMemoryBufferRef bytes = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), bytes), "read the kernel's object");
    for (const DeviceFunction& function : plan.functions) {
      functions_.push_back(
          {find<BlockFunction>(function.name), *find<const int64_t*>(function.name + kScratchBytesSuffix)});
    }
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    const Function& function = functions_[call.function];
    const int64_t plane = call.grid[0] * call.grid[1];
    int64_t blocks = 0;
    if (__builtin_mul_overflow(plane, call.grid[2], &blocks)) throw Fault("the grid has more than 2^63 blocks");
    const int64_t run = blocks / kRunsOfBlocks + 1;
    std::atomic<int64_t> next_block = 0;
    std::atomic<const char*> failure = nullptr;
#pragma omp parallel if (blocks > 1)
    {
      void* scratch = scratch_of_thread(function.scratch_bytes);
      if (scratch == nullptr) failure = "there is not enough memory for the kernel's tiles";
      for (int64_t first = 0; failure == nullptr && (first = next_block.fetch_add(run)) < blocks;) {
        for (int64_t block = first; block < std::min(first + run, blocks); ++block) {
          const char* report = function.run_block(call.arguments.data(), scratch, block % call.grid[0],
                                                  block % plane / call.grid[0], block / plane);
          if (report == nullptr) continue;
          failure = report;
          break;
        }
      }
    }
    if (failure != nullptr) throw Fault(failure);
  }

 private:
  struct Function {
    BlockFunction run_block;
    int64_t scratch_bytes;
  };

  template <class Pointer>
  Pointer find(const std::string& symbol) const {
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit_.get(), &address, symbol.c_str()), "link the kernel");
    return reinterpret_cast<Pointer>(address);
  }

  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
  std::vector<Function> functions_;
};

}  // namespace

std::unique_ptr<Executable> load_object(const LaunchPlan& plan, const std::string& object) {
  return std::make_unique<LoadedObject>(plan, object);
}

}  // namespace tilec::cpu
