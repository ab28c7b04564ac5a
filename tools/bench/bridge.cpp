// Lets the GPU benchmark, which is Python so that PyTorch can be its peer, compile and launch kernels.

#include <cstdio>

#include "tilec/driver/compile.h"
#include "tilec/ir/operators.h"
#include "tilec/script/load.h"

namespace {

std::vector<std::string> strings_of(const char* const* list) {
  std::vector<std::string> strings;
  for (; *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

}  // namespace

/// `defines` alternates names and values; both lists end in null. Prints the reason and gives null on failure.
extern "C" void* tilec_bench_compile(const char* path, const char* kernel, const char* target,
                                     const char* const* defines, const char* const* skipped_passes, bool uses_tma) {
  try {
    tilec::LoadOptions load{.kernel = kernel, .target = tilec::resolve_target(target)};
    const std::vector<std::string> words = strings_of(defines);
    for (size_t i = 0; i + 1 < words.size(); i += 2) load.defines.emplace_back(words[i], words[i + 1]);
    tilec::CompileOptions options{.target = target, .skip_passes = strings_of(skipped_passes)};
    if (!uses_tma) options.pass_configs.set("tl.disable_tma_lower", tilec::make_bool(true));
    return new tilec::Kernel(tilec::compile(tilec::load_file(path, load).module, options));
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return nullptr;
  }
}

/// Takes the address of a dense tensor of the declared shape for each parameter, and uses the default stream.
extern "C" bool tilec_bench_launch(const void* compiled, void* const* addresses) {
  try {
    const auto& kernel = *static_cast<const tilec::Kernel*>(compiled);
    tilec::Arguments arguments;
    for (const tilec::Parameter& parameter : kernel.parameters()) {
      const tilec::Extents shape = tilec::HostValues().evaluate(parameter.buffer->shape);
      const std::shared_ptr<void> borrowed(std::shared_ptr<void>(), addresses[arguments.size()]);
      arguments.emplace_back(
          tilec::Tensor(parameter.buffer->dtype, shape, tilec::dense_strides(shape), borrowed, kernel.device().id()));
    }
    kernel.launch(arguments);
    return true;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return false;
  }
}
