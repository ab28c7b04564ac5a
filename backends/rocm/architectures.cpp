#include "backends/rocm/architectures.h"

#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

struct Architecture {
  std::string_view name;
  int64_t wave_size;
  int64_t shared_kilobytes;
  int64_t processors;  ///< of a typical card
  std::string_view features[3];
};

constexpr Architecture kArchitectures[] = {
    {"gfx90a", 64, 64, 104, {"mfma", "mfma-i8-k16"}},
    {"gfx942", 64, 64, 304, {"mfma", "mfma-i8-k32"}},
    {"gfx950", 64, 160, 256, {"mfma", "mfma-i8-k32", "ds-read-tr"}},
    {"gfx1100", 32, 64, 96, {"wmma"}},
    {"gfx1101", 32, 64, 60, {"wmma"}},
    {"gfx1102", 32, 64, 32, {"wmma"}},
};

}  // namespace

Target target_of(std::string_view arch) {
  const auto* known = std::ranges::find(kArchitectures, arch, &Architecture::name);
  if (known == std::end(kArchitectures)) {
    throw UsageError(
        fmt::format("unknown ROCm architecture '{}'; try gfx90a, gfx942, gfx950, gfx1100, gfx1101 or gfx1102", arch));
  }
  Target target{.kind = "rocm",
                .arch = std::string(arch),
                .warp_size = known->wave_size,
                .max_shared_bytes = known->shared_kilobytes * 1024,
                .processors = known->processors,
                .features = {"immediate copies"}};
  for (const std::string_view feature : known->features) {
    if (!feature.empty()) target.features.emplace_back(feature);
  }
  return target;
}

int64_t registers_per_thread(const Target& target, int64_t threads) {
  // The four SIMDs of a compute unit share the block's waves.
  const int64_t waves = (threads + 4 * target.warp_size - 1) / (4 * target.warp_size);
  return target.has("mfma") ? 512 / waves : std::min<int64_t>(256, 1024 / waves);
}

}  // namespace tilec::rocm
