#include "backends/cpu/runtime/toolchain.h"

#include "src/runtime/file_identity.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"

namespace tilec::cpu {

const Toolchain& Toolchain::get() {
  return first_success([] {
    const SharedLibrary module({beside_tilec("libtilec_llvm.so")},
                               "the CPU code generator, which is built where CMake finds LLVM 19,");
    void (*describe)(Toolchain*) = nullptr;
    module.bind(describe, "tilec_llvm_toolchain");
    Toolchain found{};
    describe(&found);
    return found;
  });
}

std::string Toolchain::identity() {
  static const std::string module = file_identity(beside_tilec("libtilec_llvm.so"));
  if (std::string_view(TILEC_LLVM_LIBRARY).empty()) return module;  // which has LLVM in it
  static const std::string llvm = file_identity(TILEC_LLVM_LIBRARY);
  return module.empty() || llvm.empty() ? "" : module + llvm;
}

}  // namespace tilec::cpu
