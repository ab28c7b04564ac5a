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
    {"gfx942", 64, 64, 304, {"mfma", "mfma-i8-k32", "mfma-fnuz"}},
    {"gfx950", 64, 160, 256, {"mfma", "mfma-i8-k32", "cdna4"}},
    {"gfx1100", 32, 64, 96, {"wmma", "wmma3"}},
    {"gfx1101", 32, 64, 60, {"wmma", "wmma3"}},
    {"gfx1102", 32, 64, 32, {"wmma", "wmma3"}},
    {"gfx1200", 32, 64, 32, {"wmma", "wmma4"}},
    {"gfx1201", 32, 64, 64, {"wmma", "wmma4"}},
};

/// The names of those with the feature, or of all for an empty one.
std::string architectures_with(std::string_view feature) {
  std::string names;
  for (const Architecture& each : kArchitectures) {
    if (feature.empty() || std::ranges::count(each.features, feature) > 0)
      names += fmt::format("{}{}", names.empty() ? "" : ", ", each.name);
  }
  if (const size_t last = names.rfind(','); last != std::string::npos) names.replace(last, 1, " or");
  return names;
}

}  // namespace

void require_feature(const Target& target, std::string_view feature, std::string_view what) {
  if (!feature.empty() && !target.has(feature))
    throw error({}, "{} needs {}, but the target is {}", what, architectures_with(feature), target.str());
}

Target target_of(std::string_view arch) {
  const auto* known = std::ranges::find(kArchitectures, arch, &Architecture::name);
  if (known == std::end(kArchitectures))
    throw UsageError(fmt::format("unknown ROCm architecture '{}'; try {}", arch, architectures_with({})));
  Target target{.kind = "rocm",
                .arch = std::string(arch),
                .warp_size = known->wave_size,
                .max_shared_bytes = known->shared_kilobytes * 1024,
                .processors = known->processors,
                .features = {"immediate copies", "wave votes"}};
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
