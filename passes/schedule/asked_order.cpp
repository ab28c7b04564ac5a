#include "passes/schedule/asked_order.h"

#include "passes/schedule/loop_steps.h"
#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "src/ir/step_marks.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

/// Each pair of steps is checked, so a longer body is left to the search, which keeps its order.
constexpr size_t kMostAskedSteps = 256;

struct AskedStep {
  const LoopStep* step;
  T::StepPlace place;
  bool is_late = false;
};

/// A name or a load that must stand among the steps goes with the statement after it.
void place_unmarked_steps(std::vector<AskedStep>& asked) {
  for (size_t n = asked.size(); n-- > 1;) {
    const LoopStep& step = *asked[n - 1].step;
    if (step.defined || filled_by(step.stmt)) asked[n - 1].place = asked[n].place;
  }
}

/// Whether running them as asked could change a result. `first` stands before `second` in the source.
bool breaks_dependence(const AskedStep& first, const AskedStep& second, const Dependences& dependences) {
  const LoopStep& a = *first.step;
  const LoopStep& b = *second.step;
  const bool has_fence = a.is_fence || b.is_fence;
  const bool is_swapped = second.place.order < first.place.order;
  const auto meet_in_one_iteration = [&] {
    return has_fence || (a.defined && mentions(b.stmt, a.defined)) || dependences.may_meet(a.touches, b.touches);
  };
  if (first.is_late == second.is_late) return is_swapped && meet_in_one_iteration();
  if (second.is_late) return !is_swapped && (has_fence || dependences.may_meet(b.touches, a.touches, {1, 1}));
  return meet_in_one_iteration() || (is_swapped && dependences.may_meet(a.touches, b.touches, {1, 1}));
}

std::string obstacle_to_stages(const std::vector<AskedStep>& asked, const OrderRequest& request) {
  std::vector<LoopStep> early;
  std::vector<LoopStep> late;
  for (const AskedStep& each : asked) (each.is_late ? late : early).push_back(*each.step);
  if (late.empty()) return {};
  if (!request.may_be_late) return "there is no room for a second stage";
  const auto can_be_late = [](const LoopStep& step) { return is_tile_op(step.stmt.kind()); };
  if (!std::ranges::all_of(late, can_be_late)) return "only tile ops and parallel loops can be in a later stage";
  return can_wait_for_next_iteration(early, late, request.ring_loads) ? "" : "its stages share a loaded tile or a name";
}

}  // namespace

std::unordered_map<const Node*, AskedPlaces> asked_places_in(const Stmt& root) {
  std::unordered_map<const Node*, AskedPlaces> asked;
  for_each<For>(root, [&](const For& loop, const Object&) {
    AskedPlaces places;
    std::optional<T::StepPlace> current;
    for (const Stmt& item : statements_of(loop.body)) {
      if (const Call* mark = as_step_mark(item)) {
        if (!mark->args[0].same_as(loop.var)) continue;  // it is left over from a loop that was written out
        current = {constant_of(mark->args[1]).value_or(-1), constant_of(mark->args[2]).value_or(-1)};
      } else {
        places.push_back(current.value_or(T::StepPlace()));
      }
    }
    if (current) asked[loop.var.get()] = std::move(places);
  });
  return asked;
}

AskedOrder follow_asked_order(const OrderRequest& request, const AskedPlaces& places) {
  const For& loop = *request.loop.as<For>();
  if (jumps_out(loop.body)) return {.obstacle = "the loop has a break, continue or return"};
  const Dependences dependences(loop.body, loop.var, request.uniformity);
  const std::vector<LoopStep> steps = steps_of(request, dependences);
  if (steps.size() > kMostAskedSteps) return {.obstacle = fmt::format("it has more than {} steps", kMostAskedSteps)};
  const bool is_listed = places.size() == statements_of(loop.body).size();
  std::vector<AskedStep> asked;
  asked.reserve(steps.size());
  for (const LoopStep& step : steps) asked.push_back({&step, is_listed ? places[step.position] : T::StepPlace()});
  place_unmarked_steps(asked);

  int64_t first_stage = INT64_MAX;
  for (const AskedStep& each : asked) first_stage = std::min(first_stage, each.place.stage);
  for (AskedStep& each : asked) {
    if (each.place.order < 0 || first_stage < 0) return {.obstacle = "its lists do not place every statement"};
    if (each.place.stage - first_stage > 1)
      return {.obstacle = "its work, apart from loads, spans more than two stages"};
    each.is_late = each.place.stage > first_stage;
  }
  if (std::string obstacle = obstacle_to_stages(asked, request); !obstacle.empty()) return {{}, std::move(obstacle)};
  for (auto first = asked.begin(); first != asked.end(); ++first) {
    for (auto second = first + 1; second != asked.end(); ++second) {
      if (!breaks_dependence(*first, *second, dependences)) continue;
      return {.obstacle = fmt::format("it could change what lines {} and {} see of each other",
                                      first->step->stmt.span().line(), second->step->stmt.span().line())};
    }
  }
  std::ranges::stable_sort(asked, {}, [](const AskedStep& each) { return each.place.order; });
  AskedOrder order;
  for (const AskedStep& each : asked) order.placements.push_back({each.step->position, each.is_late});
  return order;
}

}  // namespace tilec
