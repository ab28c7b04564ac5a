#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilec/interp/interpreter.h"
#include "tilec/pass/manager.h"
#include "tilec/runtime/backend.h"

namespace tilec {

/// Registers the built-in passes, ops and back ends, once. Everything in this header calls it.
void initialize();

/// Loads a shared library and calls its `extern "C" void tilec_register_plugin()`. Throws UsageError.
void load_plugin(const std::string& path);

/// Reads "auto", "cpu", "cuda:sm_80" and the like. "auto" is a GPU if there is one. Throws UsageError.
Target resolve_target(std::string_view name);

enum class Engine : uint8_t {
  Native,  ///< the device
  Sim,     ///< the target's final IR on the interpreter
  Ref,     ///< the IR as given on the interpreter
};

struct CompileOptions {
  std::string target = "auto";
  Engine engine = Engine::Native;
  int device = 0;  ///< which of the target's devices the kernel is for
  /// The parameters that a call allocates and returns; negative positions count from the end.
  /// It may not be given for a function that returns outputs of its own.
  std::optional<std::vector<int>> out_idx;
  Attrs pass_configs;                      ///< override the function's own, key by key
  std::vector<std::string> compile_flags;  ///< follow the function's own; each is split as by a shell
  std::vector<std::string> skip_passes;
  std::vector<std::string> insert_passes;  ///< each `NAME@AFTER`, NAME being registered
  Instruments instruments;
  bool verify = false;             ///< run the verifier after each pass
  bool use_cache = true;           ///< the kernel cache on disk, and the toolchain's own
  InterpreterOptions interpreter;  ///< for Sim and Ref; the warp size comes from the target
  /// Takes each warning, formatted with its place, whether or not the cache has the kernel. Null drops them.
  std::function<void(const std::string& warning)> warn;
};

/// The target's pipeline, with the options' passes skipped and inserted.
std::vector<Pass> make_pipeline(const Target& target, const CompileOptions& options);

/// The target's final IR. A module that has device functions already is taken as it is.
Module lower(const Module& module, const CompileOptions& options = {});
/// CUDA, HIP, MSL or LLVM IR.
std::string emit_source(const Module& module, const CompileOptions& options = {});
/// What the target's toolchain makes of that source.
std::string build(const Module& module, Artifact artifact, const CompileOptions& options = {});

/// A kernel as a C function, for a program that links neither Tilec nor a toolchain. See docs/shipping.md.
struct ObjectFile {
  std::string object;
  std::string header;
};
/// `function` is the function's name; empty for the kernel's. Runs the C compiler: `CC`, or else `cc`.
ObjectFile build_object(const Module& module, const std::string& function = "", const CompileOptions& options = {});

/// A kernel that is ready to run. Copies share it, and many threads may call it at once.
///
/// Every call checks its arguments, and throws a Diagnostic that names a parameter which they do not fit. If they break
/// only an assumption of the compiler's, such as an alignment, a general version is compiled once and runs instead.
class Kernel {
 public:
  const std::vector<Parameter>& parameters() const;
  /// The positions of the outputs, in the order in which a call returns them.
  const std::vector<size_t>& outputs() const;
  /// Where tensors must lie: the host, for the interpreter.
  Device& device() const;

  /// Takes the parameters that are not outputs, and gives new outputs. The work is queued on `stream`.
  std::vector<Tensor> operator()(Arguments inputs, Stream stream = nullptr) const;
  /// Takes every parameter.
  void launch(std::span<const Argument> arguments, Stream stream = nullptr) const;

  /// Takes an address for each parameter, which counts only for a tensor. If the addresses are aligned otherwise than
  /// before, or tensors might share memory, it launches nothing and gives false.
  using Relaunch = std::function<bool(std::span<const uint64_t> addresses, Stream stream)>;
  /// The quickest way to repeat a launch that has been made, on tensors that lie elsewhere. Null if there is none.
  Relaunch relaunch(std::span<const Argument> arguments) const;

 private:
  struct State;
  friend Kernel compile(const Module& module, const CompileOptions& options);

  std::shared_ptr<State> state_;
};

Kernel compile(const Module& module, const CompileOptions& options = {});
inline Kernel compile(const PrimFunc& func, const CompileOptions& options = {}) {
  return compile(make_module(func), options);
}

}  // namespace tilec
