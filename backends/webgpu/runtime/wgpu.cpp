#include "backends/webgpu/runtime/wgpu.h"

#include <cstdlib>

#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"

namespace tilec::webgpu::wgpu {
namespace {

constexpr const char* kFile = "libwgpu_native.so";

Api open_library() {
  const char* chosen = std::getenv("TILEC_WGPU");
  const SharedLibrary library(
      chosen != nullptr ? std::vector<std::string>{chosen} : std::vector<std::string>{kFile, beside_tilec(kFile)},
      "wgpu-native, which runs WebGPU kernels (docs/webgpu.md says how to install it),");
  uint32_t (*version)() = nullptr;
  library.bind(version, "wgpuGetVersion");
  if (version() >> 24 != kMajorVersion)
    throw Unavailable(fmt::format("Tilec needs wgpu-native {}, but found version {}", kMajorVersion, version() >> 24));
  Api api;
#define TILEC_BIND(Result, name, ...) library.bind(api.name, "wgpu" #name);
  TILEC_WGPU_FUNCTIONS(TILEC_BIND)
#undef TILEC_BIND
  return api;
}

}  // namespace

const Api& Api::get() {
  return first_success([] { return open_library(); });
}

}  // namespace tilec::webgpu::wgpu
