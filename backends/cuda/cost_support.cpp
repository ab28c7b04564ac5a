#include "backends/cuda/cost_support.h"

#include <cstdlib>
#include <sstream>

#include "backends/cuda/runtime/nvrtc.h"

namespace tilec::cuda {
namespace {

/// From NVIDIA's data sheets, with the clock and the bandwidth that such a card sustains.
struct Card {
  int capability;
  const char* name;
  double megahertz;
  double gigabytes_per_second;
  double warp_products;  ///< of mma.sync
  double float64_lanes;
  int64_t threads;
  int64_t blocks;
};

constexpr Card kCards[] = {
    {75, "a T4", 1200, 280, 1024, 2, 1024, 16},         {80, "an A100", 1350, 1750, 2048, 32, 2048, 32},
    {86, "an RTX 3090", 1700, 840, 512, 2, 1536, 16},   {89, "an RTX 4090", 2500, 920, 512, 2, 1536, 24},
    {90, "an H100", 1650, 3000, 2400, 64, 2048, 32},    {100, "a B200", 1750, 7000, 2400, 64, 2048, 32},
    {120, "an RTX 5090", 2400, 1600, 512, 2, 1536, 24},
};

/// The number that stands before `words` in a line, or 0.
int64_t number_before(const std::string& line, std::string_view words) {
  const size_t end = line.find(words);
  if (end == std::string::npos || end == 0) return 0;
  return std::strtoll(line.c_str() + (line.find_last_not_of("0123456789", end - 1) + 1), nullptr, 10);
}

}  // namespace

Hardware CudaCosts::hardware(const Target& target) const {
  const int64_t capability = std::strtoll(target.arch.c_str() + std::string_view("sm_").size(), nullptr, 10);
  const Card& card =
      std::ranges::partition_point(kCards, [&](const Card& each) { return each.capability <= capability; })[-1];
  Hardware result{
      .name = card.name,
      .cycles_per_microsecond = card.megahertz,
      .memory_bytes_per_microsecond = card.gigabytes_per_second * 1000,
      .float64_lanes = card.float64_lanes,
      .gemm_advice = "use operands of 16 bits or fewer, whole warps, and tiles that are multiples of 16 x 8 x 32 bytes",
      .clock = "read_clock",
      .most_threads = card.threads,
      .most_blocks = card.blocks,
      .shared_bytes = target.max_shared_bytes + 1024,
      .reserved_shared_bytes = 1024};
  if (target.has("mma")) result.products = {{"cuda.mma", card.warp_products}, {"cuda.mma-sparse", card.warp_products}};
  if (target.has("wgmma")) result.products["cuda.wgmma"] = result.products["cuda.wgmma-sparse"] = 4096;
  if (target.has("tcgen05")) result.products["cuda.tcgen05"] = 8192;
  if (target.has("wgmma") || target.has("tcgen05")) {
    result.gemm_advice =
        "use operands of 16 bits or fewer, a multiple of 128 threads, tiles that are multiples of 64 x 8 x 32 bytes, "
        "and "
        "no option that turns the instruction off";
  }
  return result;
}

std::map<std::string, Usage> CudaCosts::usage(const std::string& source, const PassContext& context) const {
  PassContext verbose = context;
  verbose.compile_flags.emplace_back("-Xptxas=-v");
  std::string log;
  compile_with_nvrtc(source, verbose, {.use_cache = false}, &log);
  constexpr std::string_view kHeading = "Function properties for ";
  std::map<std::string, Usage> usages;
  Usage* usage = nullptr;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (const size_t at = line.find(kHeading); at != std::string::npos)
      usage = &usages[line.substr(at + kHeading.size())];
    if (usage == nullptr) continue;
    usage->registers += number_before(line, " registers");
    usage->stack_bytes += number_before(line, " bytes stack frame");
    usage->spill_store_bytes += number_before(line, " bytes spill stores");
    usage->spill_load_bytes += number_before(line, " bytes spill loads");
  }
  return usages;
}

}  // namespace tilec::cuda
