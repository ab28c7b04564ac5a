// Links an object through ORC.
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

#include "backends/cpu/llvm/module.h"

namespace tilec::cpu {
namespace {

class OrcCode final : public LinkedCode {
 public:
  explicit OrcCode(const std::string& object) {
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr), "start its linker");
    jit_.reset(jit, [](LLVMOrcLLJITRef unused) { LLVMConsumeError(LLVMOrcDisposeLLJIT(unused)); });
    LLVMMemoryBufferRef bytes = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), bytes), "read the kernel's object");
  }

  uintptr_t address_of(const std::string& symbol) const override {
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit_.get(), &address, symbol.c_str()), "link the kernel");
    return address;
  }

 private:
  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
};

}  // namespace

std::unique_ptr<LinkedCode> link_with_orc(const std::string& object) { return std::make_unique<OrcCode>(object); }

}  // namespace tilec::cpu
