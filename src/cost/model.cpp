#include "src/cost/model.h"

#include <cmath>

#include "src/cost/requests.h"
#include "src/ir/arithmetic.h"

namespace tilec::cost {
namespace {

constexpr double kLaunchMicroseconds = 2;
constexpr double kWarpLanes = 32;
/// The part of the other units' time that shows beyond the busiest one's.
constexpr double kUnhidden = 0.15;
/// Of the sectors that a request reads without needing them, the part that a later request finds in the first cache.
constexpr double kReused = 0.5;
/// A write goes through to the device's cache, and takes this many times as long there as a read.
constexpr double kWriteCost = 2;
constexpr double kRequestsInFlight = 32;  ///< for each warp
constexpr double kAtomicCycles = 2;       ///< on one element, for the whole device
constexpr double kSpillCycles = 12;       ///< that a warp loses to each spilled word
constexpr double kSharpness = 6;          ///< of the bend between two limits

struct Limit {
  double cycles;
  const char* name;
};

Limit greatest(std::span<const Limit> limits) { return std::ranges::max(limits, {}, &Limit::cycles); }

double cache_bytes(const Workload& workload) {
  double bytes = workload.spill_requests * kLineBytes / 2;
  for (const Tally& tally : workload.census.tallies) {
    const double wanted = tally.read_sectors > 0 ? tally.read_bytes : 0;
    bytes += tally.engine_bytes + wanted + (tally.read_sectors * kSectorBytes - wanted) * (1 - kReused) +
             tally.written_sectors * kSectorBytes * kWriteCost;
  }
  return bytes;
}

/// The cycles of one block's work on a processor that has other blocks to turn to.
Limit busy_cycles(const Workload& workload, const Hardware& hardware) {
  const Census& census = workload.census;
  double products = 0;
  double exchanges = 0;
  for (const Tally& tally : census.tallies) {
    products += product_cycles(tally, hardware);
    if (tally.stalls_gemms) exchanges += tally.passes;
  }
  const Limit units[] = {
      {products > 0 ? products + exchanges : 0, "the tensor cores"},
      {(census.sum(&Tally::instructions) + workload.spill_requests) / hardware.instructions, "instructions"},
      {census.sum(&Tally::special) * kWarpLanes / hardware.special_lanes, "the special-function unit"},
      {census.sum(&Tally::float64) * kWarpLanes / hardware.float64_lanes, "float64 arithmetic"},
      {census.sum(&Tally::passes) + census.sum(&Tally::shuffles) + workload.spill_requests,
       "shared memory and the L1 cache"},
      {cache_bytes(workload) / hardware.cache_bytes, "the L2 cache"}};
  Limit busiest = greatest(units);
  busiest.cycles *= 1 - kUnhidden;
  for (const Limit& unit : units) busiest.cycles += kUnhidden * unit.cycles;
  return busiest;
}

/// The cycles of a block that has a processor to itself.
double lone_cycles(const Workload& workload, const Hardware& hardware, double busy) {
  const Census& census = workload.census;
  const auto warps = static_cast<double>(workload.warps);
  double waiting = 0;
  for (const Tally& tally : census.tallies) {
    const bool is_awaited = tally.read_sectors > 0 && !tally.runs_ahead;
    if (is_awaited) waiting += (tally.waits + tally.requests / warps / kRequestsInFlight) * hardware.load_latency;
    if (is_awaited) waiting += tally.read_bytes / hardware.cache_bytes;
  }
  // Even a load that runs ahead is awaited once.
  return std::max(busy, census.sum(&Tally::path)) + std::max(waiting, hardware.load_latency) +
         workload.spill_requests / warps * kSpillCycles;
}

double atomic_cycles(const Workload& workload) {
  double cycles = 0;
  for (const Tally& tally : workload.census.tallies) {
    const auto size = tally.atomics > 0 ? workload.tensor_bytes.find(tally.buffer->name) : workload.tensor_bytes.end();
    if (size == workload.tensor_bytes.end()) continue;
    const double elements = std::max(size->second / static_cast<double>(bytes_of(tally.buffer->dtype)), 1.0);
    cycles += tally.atomics * static_cast<double>(workload.blocks) / elements * kAtomicCycles;
  }
  return cycles;
}

}  // namespace

double product_cycles(const Tally& tally, const Hardware& hardware) {
  const auto rate = hardware.products.find(tally.variant);
  return rate != hardware.products.end() ? tally.products * static_cast<double>(tally.operand_bits) / 16 / rate->second
                                         : 0;
}

double memory_bytes(const Workload& workload) {
  std::map<std::string, std::array<double, 2>> touched;
  for (const Tally& tally : workload.census.tallies) {
    if (!tally.buffer || tally.buffer->scope != Scope::Global) continue;
    touched[tally.buffer->name][0] += std::max(tally.read_bytes, tally.read_sectors * kSectorBytes);
    touched[tally.buffer->name][1] += std::max(tally.written_bytes, tally.written_sectors * kSectorBytes);
  }
  double total = 0;
  for (const auto& [name, directions] : touched) {
    const auto size = workload.tensor_bytes.find(name);
    for (const double bytes : directions)
      total += std::min(bytes * static_cast<double>(workload.blocks),
                        size != workload.tensor_bytes.end() ? size->second : HUGE_VAL);
  }
  return total;
}

Estimate estimate(const Workload& workload, const Hardware& hardware) {
  const double mean_turns = static_cast<double>(workload.blocks) / static_cast<double>(workload.processors);
  const auto resident = static_cast<double>(workload.resident_blocks);
  const double turns = workload.is_spread ? mean_turns : std::ceil(mean_turns);
  const double waves =
      workload.is_spread ? turns / resident : std::max(std::ceil(turns / resident), workload.longest_block);
  const Limit busy = busy_cycles(workload, hardware);
  const double lone = lone_cycles(workload, hardware, busy.cycles);
  const Limit processor = greatest(std::array<Limit, 2>{
      {{turns * busy.cycles, busy.name}, {waves * lone, lone > 1.5 * busy.cycles ? "latency" : busy.name}}});
  const double memory =
      memory_bytes(workload) / hardware.memory_bytes_per_microsecond * hardware.cycles_per_microsecond;
  const Limit limits[] = {processor, {memory, "memory bandwidth"}, {atomic_cycles(workload), "atomics"}};
  double cycles = 0;
  for (const Limit& limit : limits) cycles += std::pow(limit.cycles, kSharpness);

  double fastest = 0;
  double products = 0;
  for (const auto& [variant, rate] : hardware.products) fastest = std::max(fastest, rate);
  for (const Tally& tally : workload.census.tallies)
    products += tally.products * static_cast<double>(tally.operand_bits) / 16;
  return {kLaunchMicroseconds + std::pow(cycles, 1 / kSharpness) / hardware.cycles_per_microsecond,
          std::max(memory, fastest > 0 ? mean_turns * products / fastest : 0) / hardware.cycles_per_microsecond,
          greatest(limits).name};
}

Occupancy occupancy(int64_t threads, int64_t registers, int64_t shared_bytes, const Hardware& hardware) {
  const auto warp = static_cast<int64_t>(kWarpLanes);
  const int64_t lanes = ceil_divide(threads, warp) * warp;
  const Occupancy limits[] = {
      {hardware.most_threads / lanes, "threads"},
      {hardware.most_blocks, "the number of blocks"},
      {hardware.registers / (lanes * ceil_divide(std::max<int64_t>(registers, 1), 8) * 8), "registers"},
      {hardware.shared_bytes / std::max<int64_t>(shared_bytes + hardware.reserved_shared_bytes, 1), "shared memory"}};
  Occupancy least = std::ranges::min(limits, {}, &Occupancy::blocks);
  least.blocks = std::max<int64_t>(least.blocks, 1);
  return least;
}

}  // namespace tilec::cost
