#include "src/cost/losses.h"

#include <cmath>
#include <numeric>

#include "src/cost/requests.h"
#include "src/support/errors.h"

namespace tilec::cost {
namespace {

using Cost = Explanation::Cost;
using Topic = Remark::Topic;

/// A count this many times its least is worth a look.
constexpr double kExcess = 1.75;
constexpr int64_t kWidestAccess = 16;

struct Advice {
  std::string reason;
  std::string change;
};

/// A kind of loss that lies in lines. `repair` takes it out of a tally, and says whether it was there.
struct Rule {
  const char* kind;
  std::function<bool(Tally&)> repair;
  std::function<Advice(const Tally&)> advise;
  /// Whether the barriers and the shared traffic of the same line go with it.
  bool takes_line = false;
};

bool is_tensor(const Tally& tally) { return tally.buffer && tally.buffer->scope == Scope::Global; }
bool is_shared_tile(const Tally& tally) { return tally.buffer && is_shared(tally.buffer->scope); }
double sectors_of(const Tally& tally) { return tally.read_sectors + tally.written_sectors; }
double bytes_of(const Tally& tally) { return tally.read_bytes + tally.written_bytes - tally.engine_bytes; }
bool wastes_sectors(const Tally& tally) {
  return !tally.is_split && sectors_of(tally) > kExcess * std::max(bytes_of(tally) / kSectorBytes, tally.requests);
}

void shrink_work(Tally& tally, double factor) {
  for (double* count : {&tally.instructions, &tally.lanes, &tally.path, &tally.special, &tally.exact, &tally.float64,
                        &tally.shuffles, &tally.requests, &tally.passes, &tally.least_passes})
    *count *= factor;
}

void coalesce(Tally& tally) {
  tally.read_sectors = std::min(tally.read_sectors, tally.read_bytes / kSectorBytes);
  tally.written_sectors = std::min(tally.written_sectors, tally.written_bytes / kSectorBytes);
  tally.passes = tally.least_passes;
}

void widen(Tally& tally) {
  coalesce(tally);
  shrink_work(tally, tally.fewest_requests / tally.requests);
  tally.passes = bytes_of(tally) / kLineBytes;
}

class Losses {
 public:
  explicit Losses(const Subject& subject)
      : subject_(subject), workload_(subject.workload), hardware_(subject.hardware), whole_(time_of(workload_)) {}

  std::vector<Cost> find() {
    for (const Rule& rule :
         {slow_gemms(), unaligned_rows(), uncoalesced(), narrow_accesses(), exposed_loads(), staged(Topic::Conversion),
          staged(Topic::Demotion), bank_conflicts(), exact_arithmetic(), float64(), idle_lanes(), contended_atomics()})
      weigh(rule);
    weigh_spills();
    weigh_occupancy();
    weigh_waves();
    weigh_tiles();
    return std::move(costs_);
  }

 private:
  double time_of(const Workload& workload) const { return estimate(workload, hardware_).microseconds; }

  const Remark* remark_on(const Span& span, Topic topic, std::string_view buffer = {}) const {
    const auto found = std::ranges::find_if(subject_.remarks, [&](const Remark& remark) {
      return remark.topic == topic && remark.buffer == buffer &&
             (topic == Topic::Demotion || is_same_line(remark.span, span));
    });
    return found != subject_.remarks.end() ? &*found : nullptr;
  }

  void repair_line(const Rule& rule, Workload& workload, size_t place) const {
    Tally& tally = workload.census.tallies[place];
    rule.repair(tally);
    for (Tally& beside : workload.census.tallies) {
      if (rule.takes_line && is_same_line(beside.span, tally.span) && !is_tensor(beside)) shrink_work(beside, 0);
    }
  }

  /// One line's loss may hide behind another's, so the lines are ranked by what each costs when it alone is left.
  void weigh(const Rule& rule) {
    std::vector<size_t> places;
    for (size_t place = 0; place < workload_.census.tallies.size(); ++place) {
      if (Tally copy = workload_.census.tallies[place]; rule.repair(copy)) places.push_back(place);
    }
    const auto time_with = [&](size_t left) {
      Workload repaired = workload_;
      for (const size_t place : places) {
        if (place != left) repair_line(rule, repaired, place);
      }
      return time_of(repaired);
    };
    if (places.empty()) return;
    const double without = time_with(SIZE_MAX);
    std::vector<std::pair<double, size_t>> ranked;
    for (const size_t place : places)
      ranked.emplace_back(places.size() > kMostRanked ? 0 : without - time_with(place), place);
    std::ranges::sort(ranked);
    const Tally& worst = workload_.census.tallies[ranked.front().second];
    Cost& cost = add(rule.kind, without, worst.span, rule.advise(worst));
    for (const auto& [lost, place] : ranked) {
      const Span& span = workload_.census.tallies[place].span;
      const auto is_named = [&](const Span& other) { return is_same_line(other, span); };
      if (lost <= ranked.front().first / 4 && !is_named(cost.span) && std::ranges::none_of(cost.also, is_named))
        cost.also.push_back(span);
    }
  }

  Cost& add(const char* kind, double without, const Span& span, Advice advice) {
    return costs_.emplace_back(
        Cost{kind, whole_ - without, span, {}, std::move(advice.reason), std::move(advice.change)});
  }

  Rule slow_gemms() const {
    const auto repair = [this](Tally& tally) {
      if (tally.products == 0 || hardware_.products.empty()) return false;
      const std::string& fastest =
          std::ranges::max_element(hardware_.products, {}, [](const auto& entry) { return entry.second; })->first;
      tally.operand_bits = std::min<int64_t>(tally.operand_bits, 32);
      return std::exchange(tally.variant, fastest) != fastest;
    };
    const auto advise = [this](const Tally& tally) -> Advice {
      const Remark* remark = remark_on(tally.span, Topic::Variant);
      return {fmt::format("this gemm is {} ({})",
                          hardware_.products.contains(tally.variant) ? "not on the fastest tensor-core instruction"
                                                                     : "off the tensor cores",
                          remark != nullptr ? remark->text : tally.variant),
              hardware_.gemm_advice};
    };
    return {"slow-gemm", repair, advise, true};
  }

  /// The bytes from one row of a tensor to the next, if they keep its rows from starting on 16. Otherwise 0.
  int64_t odd_pitch(const Tally& tally) const {
    const Buffer& tensor = tally.buffer;
    if (!is_tensor(tally) || tensor->shape.size() < 2 || !workload_.tensor_bytes.contains(tensor->name)) return 0;
    const Extents strides = subject_.started.values.strides_of(tensor);
    const int64_t pitch = strides[strides.size() - 2] * tilec::bytes_of(tensor->dtype);
    return pitch > kWidestAccess && pitch % kWidestAccess != 0 ? pitch : 0;
  }

  static bool is_narrow(const Tally& tally) { return tally.requests > kExcess * tally.fewest_requests; }

  Rule unaligned_rows() const {
    const auto repair = [this](Tally& tally) {
      if (odd_pitch(tally) == 0 || !is_narrow(tally)) return false;
      widen(tally);
      tally.runs_ahead = tally.runs_ahead || remark_on(tally.span, Topic::NoPrefetch) != nullptr;
      return true;
    };
    const auto advise = [this](const Tally& tally) -> Advice {
      const int64_t element = tilec::bytes_of(tally.buffer->dtype);
      return {fmt::format(
                  "the rows of '{}' are {} bytes apart, so they do not all start on 16 bytes, and a lane moves {:.0f} "
                  "bytes at a time, with no TMA",
                  tally.buffer->name, odd_pitch(tally), kWidestAccess * tally.fewest_requests / tally.requests),
              fmt::format("pad the rows of '{}' to a multiple of {} elements", tally.buffer->name,
                          kWidestAccess / element)};
    };
    return {"unaligned-rows", repair, advise, true};
  }

  Rule uncoalesced() const {
    const auto repair = [this](Tally& tally) {
      if (!is_tensor(tally) || odd_pitch(tally) != 0 || !wastes_sectors(tally)) return false;
      widen(tally);
      return true;
    };
    const auto advise = [](const Tally& tally) -> Advice {
      return {
          fmt::format("a warp's request touches {:.0f} sectors of '{}' where {:.0f} would hold its bytes",
                      sectors_of(tally) / tally.requests, tally.buffer->name,
                      std::ceil(bytes_of(tally) / kSectorBytes / tally.requests)),
          fmt::format(
              "let neighbouring threads touch neighbouring elements: index the last axis of '{}' by the last variable "
              "of a T.Parallel over a wide tile, and transpose through shared memory",
              tally.buffer->name)};
    };
    return {"uncoalesced", repair, advise};
  }

  Rule narrow_accesses() const {
    const auto repair = [this](Tally& tally) {
      if (!is_tensor(tally) || odd_pitch(tally) != 0 || wastes_sectors(tally) || !is_narrow(tally) || tally.atomics > 0)
        return false;
      widen(tally);
      tally.waits *= tally.loop ? 0.25 : 1;
      return true;
    };
    const auto advise = [](const Tally& tally) -> Advice {
      const int64_t run = kWidestAccess / tilec::bytes_of(tally.buffer->dtype);
      return {
          fmt::format("a lane moves {:.0f} bytes of '{}' at a time, not 16, because {}",
                      kWidestAccess * tally.fewest_requests / tally.requests, tally.buffer->name,
                      tally.is_split ? "its elements are not known to be aligned and guarded as a whole"
                                     : "it has no more adjacent elements"),
          tally.is_split
              ? fmt::format("start the tile, and end the tensor, at a multiple of {} elements; T.assume can say so of "
                            "a run-time value",
                            run)
              : fmt::format("give each thread {} adjacent elements or more, by a wider tile or fewer threads", run)};
    };
    return {"narrow-access", repair, advise};
  }

  Rule exposed_loads() const {
    const auto repair = [this](Tally& tally) {
      const bool is_in_loop = tally.loop || remark_on(tally.span, Topic::NoPrefetch) != nullptr;
      return tally.read_sectors > 0 && is_in_loop && odd_pitch(tally) == 0 && !std::exchange(tally.runs_ahead, true);
    };
    const auto advise = [this](const Tally& tally) -> Advice {
      const Remark* remark = remark_on(tally.span, Topic::NoPrefetch);
      if (remark == nullptr) remark = remark_on(tally.loop, Topic::NoPrefetch);
      return {fmt::format("each iteration waits for its load from '{}'{}", tally.buffer->name,
                          remark != nullptr ? " (" + remark->text + ")" : ""),
              "load whole tiles with T.copy, in a T.Pipelined loop of two stages or more that has no break, from "
              "addresses that the "
              "loop does not compute"};
    };
    return {"not-pipelined", repair, advise};
  }

  Rule staged(Topic topic) const {
    const auto repair = [this, topic](Tally& tally) {
      if (!is_shared_tile(tally) || remark_on(tally.span, topic, tally.buffer->name) == nullptr) return false;
      shrink_work(tally, 0);
      return true;
    };
    const auto advise = [this, topic](const Tally& tally) -> Advice {
      return {remark_on(tally.span, topic, tally.buffer->name)->text +
                  (topic == Topic::Conversion ? ", so it passes through shared memory" : ""),
              topic == Topic::Conversion
                  ? "index a fragment alike in every loop, without transposing it; where one gemm feeds another, give "
                    "both policy=FullRow"
                  : "index the fragment only by the variables of T.Parallel, and give it whole to tile operations"};
    };
    return {topic == Topic::Conversion ? "layout-conversion" : "fragment-in-shared", repair, advise};
  }

  static Rule bank_conflicts() {
    const auto repair = [](Tally& tally) {
      return is_shared_tile(tally) && std::exchange(tally.passes, tally.least_passes) > tally.least_passes;
    };
    const auto advise = [](const Tally& tally) -> Advice {
      return {fmt::format("bank conflicts make the accesses to '{}' take {:.1f} times the passes that they need",
                          tally.buffer->name, tally.passes / tally.least_passes),
              fmt::format("give '{}' two axes and no layout, so that Tilec swizzles it, or pad its rows",
                          tally.buffer->name)};
    };
    return {"bank-conflicts", repair, advise};
  }

  static Rule exact_arithmetic() {
    const auto repair = [](Tally& tally) {
      if (tally.exact == 0) return false;
      tally.path *= 1 - tally.exact / tally.instructions;
      tally.instructions -= tally.exact;
      return true;
    };
    const auto advise = [](const Tally&) -> Advice {
      return {"exact functions and divisions take many instructions for each element",
              "set TL_ENABLE_FAST_MATH, or work out a reciprocal or a power outside the loop; divide integers only by "
              "constants"};
    };
    return {"exact-arithmetic", repair, advise};
  }

  static Rule float64() {
    const auto repair = [](Tally& tally) {
      if (tally.float64 == 0) return false;
      shrink_work(tally, std::max(1 - tally.float64 / tally.instructions, 0.125));
      tally.float64 = 0;
      return true;
    };
    return {"float64", repair, [](const Tally&) { return Advice{"this line computes in float64", "use float32"}; }};
  }

  Rule idle_lanes() const {
    // `path` counts an instruction once, however many warps run it, and at 2 cycles or more.
    const auto threads = static_cast<double>(subject_.facts.threads);
    const auto busy = [](const Tally& tally) { return tally.lanes / (tally.path / 2); };
    const auto repair = [=](Tally& tally) {
      if (tally.path == 0 || tally.lanes > 4 * tally.instructions || threads < 8) return false;
      shrink_work(tally, busy(tally) / threads);
      tally.waits *= busy(tally) / threads;
      return true;
    };
    const auto advise = [this](const Tally& tally) -> Advice {
      return {fmt::format("{:.0f} of the block's {} threads work here while the others wait",
                          std::ceil(tally.lanes / tally.instructions), subject_.facts.threads),
              "share the work out with T.Parallel, or with a tile operation such as T.reduce_sum"};
    };
    return {"idle-threads", repair, advise};
  }

  static Rule contended_atomics() {
    const auto repair = [](Tally& tally) { return std::exchange(tally.atomics, 0) > 0; };
    const auto advise = [](const Tally& tally) -> Advice {
      return {fmt::format("each block makes {:.0f} atomic updates of '{}', and those of one element take turns",
                          tally.atomics, tally.buffer->name),
              "reduce within the block first, and update each element once"};
    };
    return {"atomics", repair, advise};
  }

  void weigh_spills() {
    if (workload_.spill_requests == 0) return;
    const Explanation::Launch& facts = subject_.facts;
    Workload repaired = workload_;
    repaired.spill_requests = 0;
    add("spills", time_of(repaired), subject_.started.launch.span(),
        {fmt::format("a thread needs more than its {} registers, and {} {} bytes", facts.registers,
                     facts.is_assembled ? "spills" : "may spill", facts.spill_store_bytes),
         "use smaller tiles or more threads, or keep fewer fragments alive at once"});
  }

  void weigh_occupancy() {
    const Explanation::Launch& facts = subject_.facts;
    Workload repaired = workload_;
    repaired.resident_blocks = std::max(hardware_.most_threads / facts.threads, workload_.resident_blocks);
    // A loop that waits for its loads is better pipelined.
    const auto is_exposed = [](const Tally& tally) { return tally.loop && !tally.runs_ahead; };
    if (std::ranges::any_of(workload_.census.tallies, is_exposed) || workload_.spill_requests > 0) return;
    const std::string change = facts.resident_limit == "shared memory"
                                   ? fmt::format("use less than the {} bytes of shared memory", facts.shared_bytes)
                               : facts.resident_limit == "registers"
                                   ? fmt::format("use smaller fragments, for fewer than {} registers", facts.registers)
                                   : "use 128 or 256 threads";
    add("low-occupancy", time_of(repaired), subject_.started.launch.span(),
        {fmt::format("{} allows {} warps on a multiprocessor, too few to hide the loads", facts.resident_limit,
                     workload_.resident_blocks * workload_.warps),
         change});
  }

  void weigh_waves() {
    Workload repaired = workload_;
    repaired.is_spread = true;
    const int64_t at_once = workload_.processors * workload_.resident_blocks;
    const Span span = subject_.started.launch.span();
    if (workload_.blocks < workload_.processors) {
      add("few-blocks", time_of(repaired), span,
          {fmt::format("{} blocks leave most of {} multiprocessors idle", workload_.blocks, workload_.processors),
           "use smaller tiles, or split the longest loop among blocks"});
    } else if (workload_.blocks > at_once || workload_.longest_block > 1 ||
               workload_.blocks % workload_.processors != 0) {
      add("ragged-wave", time_of(repaired), span,
          {fmt::format("the work does not divide evenly among {} multiprocessors, so many are idle at the end",
                       workload_.processors),
           "use smaller tiles, or tiles whose number is just under a multiple of the multiprocessors"});
    }
  }

  /// Twice the tile along both axes halves the loads for the same products.
  void weigh_tiles() {
    const auto gemm = std::ranges::max_element(workload_.census.tallies, {}, &Tally::products);
    if (gemm == workload_.census.tallies.end() || product_cycles(*gemm, hardware_) == 0) return;
    const double loaded = workload_.census.sum(&Tally::read_bytes);
    if (loaded * static_cast<double>(workload_.blocks) < 2 * subject_.facts.memory_bytes) return;
    Workload repaired = workload_;
    for (Tally& tally : repaired.census.tallies) {
      if (!tally.runs_ahead) continue;
      for (double* count : {&tally.engine_bytes, &tally.read_bytes, &tally.read_sectors}) *count /= 2;
    }
    add("small-tiles", time_of(repaired), gemm->span,
        {fmt::format("a block does only {:.0f} operations for each byte that it loads, so the tensor cores wait for "
                     "the L2 cache",
                     workload_.census.sum(&Tally::products) / loaded),
         "use larger tiles of the result, such as 128 x 128 or 128 x 256"});
  }

  /// Ranking takes time with the square of the lines.
  static constexpr size_t kMostRanked = 64;

  const Subject& subject_;
  const Workload& workload_;
  const Hardware& hardware_;
  double whole_;
  std::vector<Cost> costs_;
};

}  // namespace

bool is_same_line(const Span& a, const Span& b) { return a && b && a.file() == b.file() && a.line() == b.line(); }

std::vector<Cost> find_losses(const Subject& subject) { return Losses(subject).find(); }

}  // namespace tilec::cost
