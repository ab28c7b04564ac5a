// LLVM IR text to machine code, through LLVM's C interface.
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <mutex>

#include "backends/cpu/llvm/module.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* object, void (*dispose)(T*)) {
  return {object, dispose};
}

/// Takes the message that a call of LLVM left, if any.
void check_message(bool failed, char*& message, const char* action) {
  const auto text = own(std::exchange(message, nullptr), LLVMDisposeMessage);
  if (failed) throw internal_error("LLVM could not {}: {}", action, text.get());
}

/// Keeps errors in a string, and drops warnings such as a loop that was too large to unroll. LLVM would print both.
void collect_error(LLVMDiagnosticInfoRef info, void* errors) {
  if (LLVMGetDiagInfoSeverity(info) != LLVMDSError) return;
  *static_cast<std::string*>(errors) += own(LLVMGetDiagInfoDescription(info), LLVMDisposeMessage).get();
}

/// The source is vectorised already, and says which loops to unroll.
void optimise(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  LLVMPassBuilderOptionsSetLoopVectorization(options.get(), 0);
  LLVMPassBuilderOptionsSetLoopInterleaving(options.get(), 0);
  LLVMPassBuilderOptionsSetSLPVectorization(options.get(), 0);
  LLVMPassBuilderOptionsSetLoopUnrolling(options.get(), 0);
  check(LLVMRunPasses(module, "default<O2>", machine, options.get()), "optimise the kernel");
}

std::string generate_code(const std::string& source, const Architecture& architecture, Artifact artifact) {
  char* message = nullptr;
  LLVMTargetRef target = nullptr;
  check_message(LLVMGetTargetFromTriple(architecture.triple, &target, &message) != 0, message, "find the target");
  const auto machine = own(LLVMCreateTargetMachine(target, architecture.triple, architecture.llvm_cpu, "",
                                                   LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
                           LLVMDisposeTargetMachine);

  std::string errors;
  const auto context = own(LLVMContextCreate(), LLVMContextDispose);
  LLVMContextSetDiagnosticHandler(context.get(), collect_error, &errors);
  LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(source.data(), source.size(), "kernel");
  LLVMModuleRef parsed = nullptr;
  check_message(LLVMParseIRInContext(context.get(), text, &parsed, &message) != 0, message, "parse the kernel");
  const auto module = own(parsed, LLVMDisposeModule);
  LLVMSetModuleDataLayout(parsed, own(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  check_message(LLVMVerifyModule(parsed, LLVMReturnStatusAction, &message) != 0, message, "verify the kernel");
  optimise(parsed, machine.get());

  const LLVMCodeGenFileType type = artifact == Artifact::Assembly ? LLVMAssemblyFile : LLVMObjectFile;
  LLVMMemoryBufferRef emitted = nullptr;
  check_message(LLVMTargetMachineEmitToMemoryBuffer(machine.get(), parsed, type, &message, &emitted) != 0, message,
                "generate code");
  const auto code = own(emitted, LLVMDisposeMemoryBuffer);
  if (!errors.empty()) throw internal_error("LLVM could not generate code: {}", errors);
  return {LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted)};
}

/// LLVM makes its global locks on first use, and publishes them by atomics that ThreadSanitizer cannot see in a
/// prebuilt library. One thread therefore compiles an empty function first, so that a program built with it gets no
/// false report.
std::string compile(const std::string& source, const Architecture& architecture, Artifact artifact) {
  static std::once_flag first_use;
  std::call_once(first_use, generate_code, "define void @empty() { ret void }", architecture, artifact);
  return generate_code(source, architecture, artifact);
}

}  // namespace

void check(LLVMErrorRef failure, const char* action) {
  if (failure == nullptr) return;
  const auto text = own(LLVMGetErrorMessage(failure), LLVMDisposeErrorMessage);
  throw internal_error("LLVM could not {}: {}", action, text.get());
}

extern "C" void tilec_llvm_toolchain(Toolchain* toolchain) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  *toolchain = {compile, link_with_orc};
}

}  // namespace tilec::cpu
