#include "src/cost/observer.h"

#include <cmath>
#include <set>

#include "src/analysis/accesses.h"
#include "src/analysis/liveness.h"
#include "src/cost/losses.h"
#include "src/cost/requests.h"
#include "src/runtime/host_steps.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cost {
namespace {

constexpr int64_t kMadeUpSize = 4096;
constexpr int64_t kSampledBlocks = 33;
constexpr int64_t kSpareRegisters = 32;
/// A loss is named if it is this much of the time, and of the microseconds.
constexpr double kLeastShare = 0.12;
constexpr double kLeastMicroseconds = 2;

std::string describe(const std::vector<Digit>& digits) {
  std::string text;
  for (const Digit& digit : digits) {
    text += text.empty() ? "" : ", ";
    text += digit.axis == Digit::kReplica
                ? fmt::format("{} replicas", digit.radix)
                : fmt::format("{} along axis {} by {}", digit.radix, digit.axis, digit.stride);
  }
  return text.empty() ? "1" : text;
}

/// Lists the launches of a call. One that is repeated stands once, as it first was.
class Launches final : public HostSteps {
 public:
  struct Entry {
    Started started;
    std::string name;
    BufferMap tensors;
    int64_t repeats = 1;
  };

  Launches(const Module& module, HostValues values) : HostSteps(std::move(values)), module_(module) {
    run(entry_of(module)->body);
  }

  std::vector<Entry> entries;

 private:
  uint64_t allocate(const Buffer& /*buffer*/, size_t /*bytes*/) override { return 0; }
  void assumption_broken(const Stmt& /*assume*/) override {}

  void launch(const Stmt& stmt) override {
    const auto* invoke = stmt.as<Invoke>();
    const PrimFunc func = invoke != nullptr ? module_->functions.get(invoke->callee) : entry_of(module_);
    Entry entry{
        {invoke != nullptr ? func->body : stmt, values_}, invoke != nullptr ? invoke->callee : "", func->buffer_map};
    const auto known = std::ranges::find(entries, entry.started.launch.get(),
                                         [](const Entry& other) { return other.started.launch.get(); });
    if (known != entries.end()) ++known->repeats;
    if (known != entries.end() || entry.started.launch.as<Launch>() == nullptr) return;
    for (size_t n = 0; invoke != nullptr && n < invoke->args.size(); ++n) {
      if (func->params[n].dtype() != DType::Handle)
        entry.started.values.set(func->params[n], values_.evaluate(invoke->args[n]));
    }
    std::ranges::copy(entry.started.values.evaluate(entry.started.launch.as<Launch>()->grid),
                      entry.started.grid.begin());
    entries.push_back(std::move(entry));
  }

  const Module& module_;
};

HostValues values_for(const Module& module, const Circumstances& circumstances, std::vector<std::string>& assumptions) {
  HostValues values;
  const auto give = [&](const VarNode& fields, const Object& node) {
    if (values.has(node)) return;
    const auto given = circumstances.values.find(fields.name);
    const bool is_made_up = given == circumstances.values.end();
    if (is_made_up && is_int(fields.dtype))
      assumptions.push_back(
          fmt::format("'{}' is taken to be {}", fields.name, Scalar::from_int(fields.dtype, kMadeUpSize).as_int()));
    values.set(Var(node.get()),
               (is_made_up ? Scalar::from_int(DType::Int64, kMadeUpSize) : given->second).cast(fields.dtype));
  };
  const PrimFunc entry = entry_of(module);
  for (const Var& param : entry->params) {
    if (param.dtype() == DType::Handle) values.set(param, {DType::Handle, 0});
    for_each<VarNode>(param, give);
  }
  for (const auto& [param, buffer] : entry->buffer_map) {
    for (const Expr& extent : buffer->shape) for_each<VarNode>(extent, give);
  }
  for (const auto& [param, buffer] : entry->buffer_map) {
    for (const Expr& stride : buffer->strides) {
      for_each<VarNode>(stride, [&](const VarNode& fields, const Object& node) {
        if (circumstances.values.contains(fields.name)) give(fields, node);
      });
    }
    values.choose_strides(buffer);
  }
  return values;
}

/// Blocks may differ, as under a causal mask. The gemms of a sample show by how much, and which block is typical.
Workload workload_of(const Launches::Entry& entry, const Started* tiles, const PassContext& context) {
  const Started& started = entry.started;
  const Target& target = context.target;
  Workload workload{.blocks = started.blocks(),
                    .warps = (started.launch.as<Launch>()->threads - 1) / target.warp_size + 1,
                    .processors = target.processors};
  const int64_t samples =
      tiles != nullptr && tiles->grid == started.grid ? std::min(workload.blocks, kSampledBlocks) : 0;
  // An inner block is the most typical, and the odd step keeps a sample from following one row of the grid.
  int64_t typical =
      started.grid[0] / 2 + started.grid[0] * (started.grid[1] / 2 + started.grid[1] * (started.grid[2] / 2));
  std::vector<std::pair<int64_t, double>> works;
  const auto work_of = [&](int64_t block) {
    Census census;
    count_tiles(*tiles, block, census);
    return census.sum(&Tally::products);
  };
  double mean = 0;
  for (int64_t n = 0; n < samples; ++n) {
    const int64_t step = workload.blocks / samples;
    const int64_t block = samples == workload.blocks ? n : n * workload.blocks / samples + n * 13 % step;
    mean += works.emplace_back(block, work_of(block)).second;
  }
  mean /= static_cast<double>(std::max<int64_t>(samples, 1));
  double own = samples > 0 ? work_of(typical) : 0;
  for (const auto& [block, work] : works) {
    if (mean > 0) workload.longest_block = std::max(workload.longest_block, work / mean - 1e-9);
    if (std::abs(work - mean) < std::abs(own - mean) - 1e-9 * mean) std::tie(typical, own) = std::pair(block, work);
  }
  if (tiles != nullptr) count_tiles(*tiles, typical % tiles->blocks(), workload.census);
  if (tiles != nullptr && samples == 0)
    workload.census.scale(static_cast<double>(tiles->blocks()) / static_cast<double>(workload.blocks));
  if (target.max_shared_bytes > 0) count_threads(started, typical, entry.tensors, context, workload.census);
  if (own > 0) workload.census.scale(mean / own);
  for (const auto& [param, tensor] : entry.tensors) {
    auto bytes = static_cast<double>(bytes_of(tensor->dtype));
    for (const int64_t extent : started.values.evaluate(tensor->shape)) bytes *= static_cast<double>(extent);
    workload.tensor_bytes[tensor->name] = bytes;
  }
  return workload;
}

Explanation::Launch facts_of(const Launches::Entry& entry, const Workload& workload) {
  const Launch& launch = *entry.started.launch.as<Launch>();
  const Census& census = workload.census;
  const auto blocks = static_cast<double>(workload.blocks);
  Explanation::Launch facts{
      .name = entry.name, .repeats = entry.repeats, .blocks = workload.blocks, .threads = launch.threads};
  for_each<Alloc>(launch.body, [&](const Alloc& alloc, const Object&) {
    facts.shared_bytes += is_shared(alloc.buffer->scope) ? bytes_of(alloc.buffer) : 0;
  });
  facts.memory_bytes = memory_bytes(workload);
  facts.loaded_bytes = blocks * (census.sum(&Tally::read_bytes) + census.sum(&Tally::written_bytes));
  facts.gemm_operations = blocks * census.sum(&Tally::products);
  for (const Tally& tally : census.tallies) {
    if (!tally.buffer && tally.products == 0) facts.other_operations += blocks * tally.lanes;
    if (tally.requests == 0) continue;
    const bool in_shared = is_shared(tally.buffer->scope);
    facts.traffic.push_back({tally.span, tally.buffer->name, in_shared, tally.requests,
                             in_shared ? tally.passes : tally.read_sectors + tally.written_sectors,
                             in_shared ? tally.least_passes
                                       : (tally.read_bytes + tally.written_bytes - tally.engine_bytes) / kSectorBytes});
  }
  return facts;
}

/// Without the assembler's word, what does not fit a thread is taken to spill.
Usage estimated_usage(const Launch& launch, const Hardware& hardware) {
  const int64_t needed = live_registers(launch.body, launch.threads) + kSpareRegisters;
  const int64_t share = std::min(hardware.registers / launch.threads / 8 * 8, hardware.most_thread_registers);
  const int64_t spilled = 4 * std::max<int64_t>(needed - kSpareRegisters - hardware.most_thread_registers, 0);
  return {std::min(needed, share), spilled, spilled, spilled};
}

void add_usage(const Usage& usage, const Hardware& hardware, Explanation::Launch& facts, Workload& workload) {
  facts.registers = usage.registers;
  facts.stack_bytes = usage.stack_bytes;
  facts.spill_store_bytes = usage.spill_store_bytes;
  facts.spill_load_bytes = usage.spill_load_bytes;
  const Occupancy room = occupancy(facts.threads, facts.registers, facts.shared_bytes, hardware);
  facts.resident_blocks = workload.resident_blocks = room.blocks;
  facts.resident_limit = room.limit;
  // The assembler does not say where it spills. The busiest loop is where registers are shortest, as a rule.
  workload.spill_requests = static_cast<double>((usage.spill_store_bytes + usage.spill_load_bytes) * workload.warps) /
                            4 * workload.census.most_trips;
}

}  // namespace

void Observer::start(const Module& input, const PassContext& context) {
  context_ = context;
  last_ = input;
}

void Observer::after(const Pass& pass, const PassResult& result) {
  for (const Remark& remark : result.remarks) {
    remarks_.push_back(remark);
    notes_.push_back({remark.span, pass.name, remark.text, remark.topic == Remark::Topic::Plan});
  }
  if (entry_of(result.module)->form == Form::Tile) tiles_ = result.module;
  last_ = result.module;
}

Explanation Observer::explain(const Circumstances& circumstances) const {
  const std::optional<Hardware>& hardware = circumstances.hardware;
  Explanation result{.target = context_.target.str(), .hardware = hardware ? hardware->name : "", .notes = notes_};
  std::vector<std::string> said_again;
  const Launches lowered(last_, values_for(last_, circumstances, result.assumptions));
  const Module& tiles = tiles_ ? tiles_ : last_;
  const Launches tiled(tiles, values_for(tiles, circumstances, said_again));
  double microseconds = 0;
  for (size_t n = 0; n < lowered.entries.size(); ++n) {
    const Launches::Entry& entry = lowered.entries[n];
    if (entry.started.blocks() <= 0) continue;
    const Started& as_tiles = (tiled.entries.size() == lowered.entries.size() ? tiled : lowered).entries[n].started;
    Workload workload = workload_of(entry, &as_tiles, context_);
    for (Tally& tally : workload.census.tallies) {
      tally.runs_ahead = tally.engine_bytes > 0 || std::ranges::any_of(remarks_, [&](const Remark& remark) {
                           return remark.topic == Remark::Topic::Plan && !remark.buffer.empty() &&
                                  is_same_line(remark.span, tally.span);
                         });
      const auto stages_fragment = [&](const Remark& remark) {
        return (remark.topic == Remark::Topic::Conversion || remark.topic == Remark::Topic::Demotion) &&
               remark.buffer == tally.buffer->name;
      };
      tally.stalls_gemms = workload.resident_blocks == 1 && tally.buffer && is_shared(tally.buffer->scope) &&
                           std::ranges::any_of(remarks_, stages_fragment);
    }
    Explanation::Launch& facts = result.launches.emplace_back(facts_of(entry, workload));
    if (workload.census.has_guessed_trips)
      result.assumptions.push_back(
          fmt::format("a loop of {} whose length depends on data is taken to run 8 times", entry.name));
    if (!hardware) continue;
    const auto assembled = circumstances.usage.find(entry.name);
    facts.is_assembled = assembled != circumstances.usage.end();
    add_usage(facts.is_assembled ? assembled->second : estimated_usage(*as_tiles.launch.as<Launch>(), *hardware),
              *hardware, facts, workload);
    const Estimate time = estimate(workload, *hardware);
    std::tie(facts.microseconds, facts.roofline_microseconds, facts.bound) =
        std::tie(time.microseconds, time.roofline_microseconds, time.bound);
    microseconds += time.microseconds * static_cast<double>(entry.repeats);
    for (Explanation::Cost& cost : find_losses({entry.started, workload, facts, *hardware, remarks_})) {
      cost.share *= static_cast<double>(entry.repeats);
      if (cost.share >= kLeastMicroseconds) result.costs.push_back(std::move(cost));
    }
  }
  for (Explanation::Cost& cost : result.costs) cost.share /= microseconds;
  std::erase_if(result.costs, [](const Explanation::Cost& cost) { return cost.share < kLeastShare; });
  std::ranges::stable_sort(result.costs, std::greater(), &Explanation::Cost::share);

  for_each<Alloc>(tiles, [&](const Alloc& alloc, const Object&) {
    const auto& layout = alloc.buffer->layout;
    if (!layout) return;
    result.notes.push_back(
        {alloc.buffer.span(), "",
         fmt::format("'{}' takes {} registers. Threads: {}. Registers: {}", alloc.buffer->name,
                     layout->register_count(), describe(layout->threads()), describe(layout->registers())),
         false, alloc.buffer->name});
  });
  const auto place_of = [](const Explanation::Note& note) {
    return std::pair(note.span ? note.span.file()->path() : "", note.span.line());
  };
  std::ranges::stable_sort(result.notes, {}, place_of);
  std::set<std::pair<std::pair<std::string, int>, std::string>> seen;
  std::erase_if(result.notes,
                [&](const Explanation::Note& note) { return !seen.emplace(place_of(note), note.text).second; });
  return result;
}

}  // namespace tilec::cost
