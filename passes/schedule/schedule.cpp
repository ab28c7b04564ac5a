#include "passes/schedule/schedule.h"

#include "src/support/errors.h"

namespace tilec {
namespace {

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const Ring& ring) {
  const std::string ahead = counted(ring.lead, "iteration") + " ahead";
  const std::string slots = fmt::format("'{}' has {}", ring.tile->name, counted(ring.slots, "slot"));
  switch (ring.carrier) {
    case Carrier::Producer: return slots + ", which a producer fills";
    case Carrier::Engine: return fmt::format("{}, which the copy engine fills {}", slots, ahead);
    case Carrier::Queue: return fmt::format("{}, which asynchronous copies fill {}", slots, ahead);
    default: return fmt::format("'{}' is loaded into registers {}", ring.tile->name, ahead);
  }
}

/// A statement without a line goes by its place in the body.
std::string describe(const std::vector<Placement>& order, const Stmts& body) {
  std::string text = "the loop's lines run in the order";
  std::string last;
  for (const Placement& placed : order) {
    const Span& span = body[placed.step].span();
    const std::string step = (span ? std::to_string(span.line()) : fmt::format("#{}", placed.step + 1)) +
                             (placed.is_late ? " of the iteration before" : "");
    if (step != last) text += (last.empty() ? " " : ", ") + step;
    last = step;
  }
  return text;
}

}  // namespace

std::vector<Remark> describe(const Schedule& schedule, const Stmt& launch, const Target& target) {
  std::vector<Remark> remarks;
  const auto add_rings = [&](const std::vector<Ring>& rings) {
    for (const Ring& ring : rings) {
      for (const SplitLoad& load : ring.loads)
        remarks.push_back({load.original.span(), describe(ring), {}, ring.tile->name});
    }
  };
  if (schedule.is_persistent)
    remarks.push_back({launch.span(), fmt::format("{} persistent blocks take the tiles in turn", target.processors)});
  if (schedule.partner_distance > 0)
    remarks.push_back({launch.span(), "blocks multiply in pairs, and each loads half of B"});
  add_rings(schedule.fed);
  for (const Stmt& loop : schedule.detached) {
    remarks.push_back({loop.span(), "a warp of their own starts the loop's gemms, whose accumulators have " +
                                        counted(schedule.accumulator_slots, "slot")});
  }
  for (const LoopSchedule& loop : schedule.loops) {
    add_rings(loop.rings);
    if (!loop.order.empty())
      remarks.push_back({loop.loop.span(), describe(loop.order, statements_of(loop.loop.as<For>()->body))});
    if (loop.runs_on) remarks.push_back({loop.loop.span(), "the loop's gemms run on into the next iteration"});
    for (const Buffer& tile : loop.doubled)
      remarks.push_back({tile.span(), fmt::format("'{}' has 2 slots, one to write and one to multiply", tile->name)});
  }
  for (const QueuedLoad& load : schedule.in_place)
    remarks.push_back({load.original.span(), "this load is asynchronous, and is awaited at its first use"});
  for (Remark& remark : remarks) remark.topic = Remark::Topic::Plan;
  return remarks;
}

}  // namespace tilec
