#include "backends/cpu/runtime/toolchain.h"

#include "src/support/shared_library.h"

namespace tilec::cpu {

const Toolchain& Toolchain::get() {
  static const Toolchain toolchain = [] {
    const SharedLibrary module({beside_tilec("libtilec_llvm.so")},
                               "the CPU code generator, which is built where CMake finds LLVM 19 and OpenMP,");
    void (*describe)(Toolchain*) = nullptr;
    module.bind(describe, "tilec_llvm_toolchain");
    Toolchain found{};
    describe(&found);
    return found;
  }();
  return toolchain;
}

}  // namespace tilec::cpu
