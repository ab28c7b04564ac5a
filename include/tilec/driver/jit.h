#pragma once

#include <map>
#include <memory>
#include <string>

#include "tilec/driver/compile.h"
#include "tilec/script/load.h"

namespace tilec {

/// A kernel whose `T.const` sizes come from the tensors that it is called with, and which runs on their device. It
/// compiles each specialisation on first use and remembers it. Copies share what is remembered, and many threads may
/// call one at once. It reads each file once, so later edits do not change it. `CompileOptions::warn` takes the
/// loader's warnings too.
class JitKernel {
 public:
  using NamedArguments = std::map<std::string, Argument>;

  /// Throws a Diagnostic if the file cannot be read or has no such kernel.
  explicit JitKernel(std::string path, LoadOptions load = {}, CompileOptions compile = {});

  /// Takes the parameters that are not outputs, by name, and gives new outputs.
  std::vector<Tensor> operator()(const NamedArguments& inputs, Stream stream = nullptr) const;

  /// The kernel that such a call runs.
  Kernel specialize(const NamedArguments& inputs) const;
  /// The same for arguments in the order of the parameters. Outputs at the end may be left out.
  Kernel kernel_for(std::span<const Argument> arguments) const;
  /// How many different kernels have been compiled.
  size_t specializations() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tilec
