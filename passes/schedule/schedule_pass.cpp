#include "passes/schedule/expand.h"
#include "passes/schedule/search.h"
#include "passes/schedule/stage_loads.h"
#include "src/analysis/liveness.h"
#include "src/ir/step_marks.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Passes may leave one node in two places, but a schedule tells statements apart by their nodes.
Stmt with_own_nodes(const Stmt& root) {
  if (const auto* copy = root.as<Copy>()) return {*copy, root.span()};
  if (const auto* loop = root.as<Parallel>()) return {*loop, root.span()};
  Stmt result = map_child_stmts(root, [](const Stmt& inner) { return with_own_nodes(inner); });
  return result.as<For>() != nullptr ? Stmt(*result.as<For>(), root.span()) : result;
}

std::vector<const Ring*> rings_of(const Schedule& schedule) {
  std::vector<const Ring*> rings;
  for (const Ring& ring : schedule.fed) rings.push_back(&ring);
  for (const LoopSchedule& loop : schedule.loops) {
    for (const Ring& ring : loop.rings) rings.push_back(&ring);
  }
  return rings;
}

/// Gives up the next thing that takes shared memory, and says what. Empty if nothing is left.
std::string retreat_in_memory(const Schedule& schedule, Allowance& allowance) {
  int64_t slots = 0;
  for (const Ring* ring : rings_of(schedule))
    slots = std::max(slots, ring->carrier == Carrier::Registers ? 0 : ring->slots);
  const auto doubles = [](const LoopSchedule& loop) { return !loop.doubled.empty(); };
  if (schedule.is_persistent && std::exchange(allowance.persistence, false)) return "persistent blocks";
  if (slots > 2) {
    allowance.most_slots = slots - 1;
    return fmt::format("{} stages", slots);
  }
  if (std::ranges::any_of(schedule.loops, doubles) && std::exchange(allowance.doubled_tiles, false))
    return "two slots for a computed tile";
  if (slots == 2) {
    ++allowance.single_slots;
    return "two slots for every tile";
  }
  if (!schedule.fed.empty() && std::exchange(allowance.producer, false)) return "a producer's rings";
  return slots > 0 && std::exchange(allowance.rings, false) ? "rings" : "";
}

std::string retreat_in_registers(const Schedule& schedule, Allowance& allowance) {
  const auto is_in_registers = [](const Ring* ring) { return ring->carrier == Carrier::Registers; };
  const auto is_reordered = [](const LoopSchedule& loop) { return !loop.order.empty(); };
  if (std::ranges::any_of(rings_of(schedule), is_in_registers) && std::exchange(allowance.register_loads, false))
    return "loads ahead of their use";
  if (std::ranges::any_of(schedule.loops, &LoopSchedule::has_late_steps) && std::exchange(allowance.late_steps, false))
    return "gemms that wait for the next iteration";
  if (std::ranges::any_of(schedule.loops, is_reordered) && std::exchange(allowance.reordering, false))
    return "gemms out of their order";
  return {};
}

Stmt schedule_launch(const PrimFunc& func, const Survey& survey, const Machinery& machinery, PassContext& context) {
  const Launch& launch = *survey.launch.as<Launch>();
  const Budget budget(launch, machinery, context.target);
  Allowance allowance;
  while (true) {
    std::vector<Remark> reasons;
    const Schedule schedule = search_schedule(survey, budget, allowance, machinery, context, reasons);
    const Stmt result = expand(schedule, survey.launch, machinery, context.target);
    const int64_t limit = schedule.fed.empty() ? budget.most_registers(1) : schedule.shares.consumer_registers;
    std::string lost;
    if (live_registers(result.as<Launch>()->body, launch.threads) + machinery.spare_registers >
        std::max(limit, budget.registers())) {
      lost = retreat_in_registers(schedule, allowance);
      if (!lost.empty()) context.remark(survey.launch.span(), lost + " need too many registers");
    }
    if (lost.empty() && !rings_of(schedule).empty() &&
        !fits_shared_memory(with_body(func, substitute(func->body, survey.launch, result)), context)) {
      lost = retreat_in_memory(schedule, allowance);
      if (!lost.empty()) context.remark(survey.launch.span(), lost + " need too much shared memory");
    }
    if (!lost.empty()) continue;
    for (const std::vector<Remark>& remarks : {describe(schedule, survey.launch, context.target), reasons})
      context.remarks.insert(context.remarks.end(), remarks.begin(), remarks.end());
    return result;
  }
}

PrimFunc schedule_function(const PrimFunc& original, const Machinery& machinery, PassContext& context) {
  const PrimFunc staged = machinery.queue ? with_loads_staged(original, context) : original;
  const PrimFunc func = with_body(staged, with_own_nodes(without_step_marks(staged->body)));
  auto asked = asked_places_in(staged->body);
  Substitution scheduled;
  for (Survey& survey : survey_launches(func, machinery, context)) {
    for (LoopSite& site : survey.loops) site.asked = asked[site.loop.as<For>()->var.get()];
    const Stmt result = schedule_launch(func, survey, machinery, context);
    if (!result.same_as(survey.launch)) scheduled[survey.launch.get()] = result;
  }
  return scheduled.empty() ? original : with_body(func, substitute(func->body, scheduled));
}

}  // namespace

/// Decides what runs early, late or on other threads, and writes that out. docs/architecture.md has the design.
Pass schedule_pass(std::string name, Machinery machinery) {
  std::vector<std::string> parts;
  if (machinery.queue) parts = {kPromoteLoops};
  if (machinery.engine) parts.insert(parts.end(), {kSpecializeWarps, kPersistBlocks});
  if (machinery.matrix_unit) parts.insert(parts.end(), {kRotateLoops, kOverlapGemms});
  if (machinery.detached_unit) parts.insert(parts.end(), {kDetachGemms, kPairBlocks});
  return {.name = std::move(name),
          .summary = "runs loads ahead of their readers, and gemms beside the threads' work",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([machinery = std::move(machinery)](const PrimFunc& func, PassContext& context) {
            return schedule_function(func, machinery, context);
          }),
          .parts = std::move(parts)};
}

}  // namespace tilec
