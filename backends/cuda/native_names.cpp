// The names of the dialect that a script library cannot hold.

#include "src/script/kernel/native_names.h"

#include "backends/cuda/dialect.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "src/script/kernel/trace.h"

namespace tilec::cuda {
namespace {

using script::Args;
using script::Evaluator;
using script::hint;
using script::Value;

Value warp_groups(Evaluator& ev, Args args) {
  const Var thread = ev.builder().flat_thread_index();
  std::vector<int64_t> groups;
  for (const Value& group : args.rest) groups.push_back(ev.to_int(group));
  std::ranges::sort(groups);
  Expr selected = make_bool(false);
  for (size_t first = 0, last = 0; first < groups.size(); first = ++last) {
    while (last + 1 < groups.size() && groups[last + 1] <= groups[last] + 1) ++last;
    const Expr from = groups[first] == 0 ? make_bool(true) : thread >= Expr(groups[first]) * kWarpgroupSize;
    selected = logical_or(selected, logical_and(from, thread < (Expr(groups[last]) + 1) * kWarpgroupSize));
  }
  return construct(ev, args, false, [&ev, selected](const T::Names&, script::Construct::Body body) {
    ev.builder().if_then(selected, [&] { body({}); });
  });
}

Value device_assert(Evaluator& ev, Args args) {
  ev.builder().check(args.expr("condition"), args.text("msg", ""));
  return {};
}

Value print(Evaluator& ev, Args args) {
  const std::string label = args.text("msg", "").empty() ? "" : args.text("msg") + ": ";
  if (args["obj"].is<script::TileValue>()) {
    ev.builder().print(label, args.tile("obj"));
    return {};
  }
  if (!args.has("obj") || args["obj"].text())
    return ev.device(ev.builder().apply("print_line", {make_string(args.text("obj", args.text("msg", "")))}));
  const Expr value = args.expr("obj");
  std::string holes = "{}";
  Exprs operands{Expr(), is_vector(value.dtype()) ? extract_lane(value, 0) : value};
  for (int64_t lane = 1; lane < lane_count(value.dtype()); ++lane) {
    holes += " {}";
    operands.push_back(extract_lane(value, lane));
  }
  operands[0] = make_string(label + holes);
  return ev.device(ev.builder().apply("print_line", std::move(operands)));
}

constexpr script::Native kNativeNames[] = {
    {"ws", "*", warp_groups},
    {"WarpSpecialize", "*", warp_groups},
    {"device_assert", "condition msg? no_stack_info?", device_assert},
    {"print", "obj? msg? warp_group_id? warp_id?", print},
    {"prefetch_l1", "addr", hint},
    {"prefetchu_l1", "addr", hint},
    {"prefetch_l2", "addr * **", hint},
    {"disable_warp_group_reg_alloc", "", hint},
    {"annotate_producer_reg_dealloc", "reg_count?", hint},
    {"annotate_consumer_reg_alloc", "reg_count?", hint},
};

}  // namespace

void register_native_names() {
  script::register_native_names("cuda", kNativeNames);
  script::register_native_names("cuda", {find_native(script::layout_names(), "make_mma_swizzle_layout"), 1});
}

}  // namespace tilec::cuda
