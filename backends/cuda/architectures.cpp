#include "backends/cuda/architectures.h"

#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

struct Architecture {
  int capability;
  int64_t shared_kilobytes;
  int64_t processors;  ///< of a typical card; a device that is present overrides it
};

constexpr Architecture kArchitectures[] = {
    {75, 64, 40},   {80, 163, 108},  {86, 99, 82},    {87, 163, 16},  {88, 99, 12},   {89, 99, 128},
    {90, 227, 132}, {100, 227, 148}, {103, 227, 148}, {110, 227, 20}, {120, 99, 170}, {121, 99, 48},
};

}  // namespace

Target target_of(std::string_view arch) {
  for (const auto& [capability, shared_kilobytes, processors] : kArchitectures) {
    const std::string base = fmt::format("sm_{}", capability);
    const bool has_suffix = (capability >= 90 && arch == base + "a") || (capability >= 100 && arch == base + "f");
    if (arch != base && !has_suffix) continue;
    Target target{.kind = "cuda",
                  .arch = std::string(arch),
                  .max_shared_bytes = shared_kilobytes * 1024,
                  .processors = processors,
                  .named_barriers = 15};
    target.features = {"cooperative", "dp4a", "approximate math"};
    if (capability >= 80) target.features.insert(target.features.end(), {"mma", "cp.async", "redux"});
    if (capability >= 89) target.features.emplace_back("fp8");
    if (capability >= 90)
      target.features.insert(target.features.end(), {"tma", "stmatrix", "bf16x2", "cluster", "vector atomics"});
    if (has_suffix) target.features.emplace_back("setmaxnreg");
    if (arch == "sm_90a") target.features.emplace_back("wgmma");
    if (has_suffix && capability >= 100)
      target.features.insert(target.features.end(), {"launch control", "float4 conversions"});
    if (has_suffix && capability >= 100 && capability < 120) target.features.emplace_back("tensor memory");
    if (target.has("wgmma") || target.has("tensor memory")) target.features.emplace_back("asynchronous gemms");
    if (arch == "sm_100a" || arch == "sm_110a") target.features.emplace_back("tcgen05 on integers");
    if (has_suffix && capability >= 120) target.features.emplace_back("scaled mma");
    if (capability >= 120) target.features.emplace_back("tma within a block");
    return target;
  }
  throw UsageError(
      fmt::format("unknown CUDA architecture '{}'; try sm_80, sm_86, sm_89, sm_90a, sm_100a or sm_120a", arch));
}

std::string architecture_with(std::string_view feature) {
  if (feature == "wgmma") return "sm_90a";
  if (feature == "scaled mma") return "sm_120a";
  for (const char* arch : {"sm_80", "sm_89", "sm_90", "sm_90a"}) {
    if (target_of(arch).has(feature)) return fmt::format("{} or later", arch);
  }
  return "sm_100a";
}

std::string arch_of_device(int capability) { return fmt::format("sm_{}{}", capability, capability >= 90 ? "a" : ""); }

}  // namespace tilec::cuda
