// The names of the language for launches, loops, branches and hardware indices.

#include <set>

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using Body = Construct::Body;

Value indices(Evaluator& ev, const Vars& vars) {
  Values items;
  for (const Var& var : vars) items.push_back(ev.device(var));
  return ev.tuple(items);
}

Exprs extents_of(Evaluator& ev, Args args) {
  return ev.to_exprs(args.rest.size() == 1 ? args.rest[0] : ev.tuple(args.rest));
}

Value kernel(Evaluator& ev, Args args) {
  if (args.has("cluster_dims")) {
    return ev.invoke(
        *dialect_attribute(ev, "cuda", "ClusterKernel"),
        {args.rest,
         {{"cluster_dims", args["cluster_dims"]}, {"threads", args["threads"]}, {"prelude", args["prelude"]}}});
  }
  std::vector<int64_t> threads;
  const Value given = args.has("threads") ? args["threads"] : Value(args.flag("is_cpu") ? 1 : 128);
  for (const Value& extent : given.is<Sequence>() ? ev.items(given) : Values{given})
    threads.push_back(ev.to_int(extent));
  return construct(ev, args, false,
                   [&ev, threads, grid = extents_of(ev, args), prelude = args.text("prelude", "")](
                       const T::Names& names, Body body) {
                     ev.builder().kernel(grid, threads, [&](const Vars& vars) { body(indices(ev, vars)); },
                                         {names.size() == grid.size() ? names : T::Names(), prelude});
                   });
}

std::pair<Expr, Expr> bounds_of(Args args) {
  return args.has("stop") ? std::pair(args.expr("start"), args.expr("stop")) : std::pair(Expr(0), args.expr("start"));
}

/// What a schedule written by hand asks for each statement.
std::vector<T::StepPlace> places_of(Evaluator& ev, Args args) {
  constexpr int64_t kMostStatements = 1 << 16;
  const auto list = [&](std::string_view name) { return args.has(name) ? ev.items(args[name]) : Values(); };
  const Values order = list("order");
  const Values stage = list("stage");
  const Values group = list("group");
  if (order.size() != stage.size() || (!group.empty() && group.size() != order.size()))
    throw ev.fail("order, stage and group must have one entry each for every statement or group");
  std::vector<T::StepPlace> places;
  std::set<int64_t> taken;
  for (size_t n = 0; n < order.size(); ++n) {
    const T::StepPlace place{ev.to_int(order[n]), ev.to_int(stage[n])};
    if (place.order >= 0 && !taken.insert(place.order).second)
      throw ev.fail("two statements have place {} in order", place.order);
    if (group.empty()) places.push_back(place);
    for (const Value& member : group.empty() ? Values() : ev.items(group[n])) {
      const int64_t number = ev.to_int(member);
      if (number < 0 || number >= kMostStatements)
        throw ev.fail("a loop has no statement {} to put in a group", number);
      places.resize(std::max<size_t>(places.size(), number + 1));
      places[number] = place;
    }
  }
  return places;
}

template <LoopKind kKind>
Value loop(Evaluator& ev, Args args) {
  if (args.flag("explicit") && args.has("unroll_factor"))
    throw ev.fail("T.unroll takes explicit or unroll_factor, not both");
  T::LoopOptions options{.kind = kKind,
                         .num_stages = args.integer("num_stages", 0),
                         .step = args.expr_or("step", {}),
                         .places = places_of(ev, args)};
  for (const T::StepPlace& place : options.places)
    options.num_stages = std::max(options.num_stages, std::max<int64_t>(place.stage, 0) + 1);
  return construct(ev, args, true, [&ev, options, bounds = bounds_of(args)](const T::Names& names, Body body) {
    T::LoopOptions named = options;
    if (!names.empty()) named.name = names[0];
    ev.builder().loop(bounds.first, bounds.second, [&](const Var& var) { body(ev.device(var)); }, named);
  });
}

Value parallel(Evaluator& ev, Args args) {
  return construct(
      ev, args, true,
      [&ev, extents = extents_of(ev, args), layout = loop_layout_of(args)](const T::Names& names, Body body) {
        ev.builder().parallel(extents, [&](const Vars& vars) { body(indices(ev, vars)); }, {names, layout});
      });
}

Value grid(Evaluator& ev, Args args) {
  return construct(ev, args, true, [&ev, extents = extents_of(ev, args)](const T::Names& names, Body body) {
    ev.builder().grid(extents, [&](const Vars& vars) { body(indices(ev, vars)); }, names);
  });
}

Value persistent(Evaluator& ev, Args args) {
  const Exprs schedule{args.expr("wave_size"), args.expr("index"), args.expr_or("group_size", 8)};
  return construct(
      ev, args, true, [&ev, schedule, domain = ev.to_exprs(args["domain"])](const T::Names& names, Body body) {
        ev.builder().persistent(
            domain, schedule[0], schedule[1], schedule[2], [&](const Vars& vars) { body(indices(ev, vars)); }, names);
      });
}

Value thread_binding(Evaluator& ev, Args args) {
  const std::string tag = args.text("thread");
  if (!(tag.starts_with("threadIdx.") || tag.starts_with("blockIdx.")) || tag.back() < 'x' || tag.back() > 'z') {
    throw ev.fail("'{}' is not a hardware index such as 'threadIdx.x'", tag);
  }
  // Assigned to a name, it is just the index.
  if (!args.target_or("").empty()) {
    T::Builder& builder = ev.builder();
    const int axis = tag.back() - 'x';
    return ev.device(bounds_of(args).first + (tag[0] == 't' ? builder.thread_index(axis) : builder.block_index(axis)));
  }
  return construct(ev, args, true, [&ev, tag, bounds = bounds_of(args)](const T::Names& names, Body body) {
    T::Builder& builder = ev.builder();
    const std::string name = names.empty() ? "index" : names[0];
    const Expr extent = bounds.second - bounds.first;
    if (!builder.in_kernel()) return body(ev.device(bounds.first + builder.launch_thread(name, tag, extent)));
    const int axis = tag.back() - 'x';
    const Expr index = tag[0] == 't' ? builder.thread_index(axis) : builder.block_index(axis);
    const Expr launched = tag[0] == 't' ? Expr(builder.thread_extent(axis)) : builder.block_extent(axis);
    if (constant_of(extent > launched) == 1)
      throw ev.fail("this loop has {} trips, but {} has only {} values", *constant_of(extent), tag,
                    *constant_of(launched));
    const Expr takes_part = constant_of(equal(extent, launched)) == 1 ? make_bool(true) : index < extent;
    builder.if_then(takes_part, [&] { body(ev.device(builder.let(name, bounds.first + index))); });
  });
}

Value explicit_if(Evaluator& ev, Args args) {
  return construct(ev, args, false, [&ev, condition = args.expr("condition")](const T::Names&, Body body) {
    T::Builder& builder = ev.builder();
    ev.trace->explicit_branches.emplace_back();
    builder.emit(builder.capture([&] {
      body({});
      const If arms = ev.trace->explicit_branches.back();
      if (!arms.then_case) throw ev.fail("'with T.If(...)' needs a 'with T.Then():' inside it");
      builder.if_else(condition, [&] { builder.emit(arms.then_case); }, [&] { builder.emit(seq({arms.else_case})); });
    }));
    ev.trace->explicit_branches.pop_back();
  });
}

Value explicit_arm(Evaluator& ev, Args args) {
  return construct(ev, args, false, [&ev, is_then = args.callee == "T.Then"](const T::Names&, Body body) {
    const Stmt arm = ev.builder().capture([&] { body({}); });
    if (ev.trace->explicit_branches.empty()) throw ev.fail("this must stand inside 'with T.If(...)'");
    If& branch = ev.trace->explicit_branches.back();
    (is_then ? branch.then_case : branch.else_case) = arm;
  });
}

Value thread_indices(Evaluator& ev, Args /*args*/) {
  const T::Builder& builder = ev.builder();
  return ev.list(
      {ev.device(builder.thread_index(0)), ev.device(builder.thread_index(1)), ev.device(builder.thread_index(2))});
}

template <BinaryOp kOp, int64_t kWarps = 1>
Value warp_index(Evaluator& ev, Args args) {
  const T::Builder& builder = ev.builder();
  return ev.device(binary(kOp, builder.flat_thread_index(),
                          args.expr_or("warp_size", builder.warp_size()) * args.expr_or("warps_per_group", kWarps),
                          ev.here()));
}

Value launch_thread(Evaluator& ev, Args args) {
  T::Builder& builder = ev.builder();
  const std::string tag = args.text("thread");
  for (int axis = 0; axis < 3 && builder.in_kernel(); ++axis) {
    if (tag == fmt::format("threadIdx.{}", "xyz"[axis]) &&
        constant_of(args.expr("extent")) == builder.thread_extent(axis))
      return ev.device(builder.thread_index(axis));
  }
  return ev.device(builder.launch_thread(args.target_or("index"), tag, args.expr("extent")));
}

Value use_swizzle(Evaluator& ev, Args args) {
  if (args.flag("enable", true))
    ev.builder().use_swizzle(args.integer("panel_size"), args.text("order", "row") != "row");
  return {};
}

Value synchronise(Evaluator& ev, Args args) {
  Exprs operands;
  for (const std::string_view name : {"barrier_id", "arrive_count", "mask"}) {
    if (args.has(name)) operands.push_back(args.expr(name));
  }
  if (args.has("arrive_count") && !args.has("barrier_id")) throw ev.fail("arrive_count needs a barrier_id");
  return ev.device(ev.builder().apply(args.short_name(), operands));
}

template <JumpKind kKind>
Value jump(Evaluator& ev, Args /*args*/) {
  ev.builder().jump(kKind);
  return {};
}

Value assume(Evaluator& ev, Args args) {
  ev.builder().assume(args.expr("condition"));
  return {};
}

Value evaluate(Evaluator& ev, Args args) {
  if (args.has("value") && run_time_expr(args["value"])) ev.builder().emit({Evaluate{args.expr("value")}, ev.here()});
  return {};
}

constexpr Native kControlNames[] = {
    {"Kernel", "* threads? is_cpu? prelude? cluster_dims? name?", kernel},
    {"serial", "start stop? step? annotations?", loop<LoopKind::Serial>},
    {"unroll", "start stop? step? explicit? unroll_factor? annotations?", loop<LoopKind::Unrolled>},
    {"vectorized", "start stop? annotations?", loop<LoopKind::Vectorized>},
    {"parallel", "start stop? annotations?", loop<LoopKind::Serial>},
    {"Pipelined", "start stop? num_stages? order? stage? sync? group? annotations?", loop<LoopKind::Pipelined>},
    {"Parallel", "* coalesced_width? loop_layout? prefer_async? annotations?", parallel},
    {"grid", "*", grid},
    {"Persistent", "domain wave_size index group_size? num_stages? annotations?", persistent},
    {"thread_binding", "start stop? thread? annotations?", thread_binding},
    {"If", "condition", explicit_if},
    {"Then", "", explicit_arm},
    {"Else", "", explicit_arm},
    {"launch_thread", "thread extent", launch_thread},
    {"get_thread_binding", "dim?",
     [](Evaluator& ev, Args args) { return ev.device(ev.builder().thread_index(args.integer("dim", 0))); }},
    {"get_thread_bindings", "", thread_indices},
    {"get_thread_extent", "dim?",
     [](Evaluator& ev, Args args) -> Value { return ev.builder().thread_extent(args.integer("dim", 0)); }},
    {"get_block_binding", "dim?",
     [](Evaluator& ev, Args args) { return ev.device(ev.builder().block_index(args.integer("dim", 0))); }},
    {"get_block_extent", "dim?",
     [](Evaluator& ev, Args args) { return ev.size(ev.builder().block_extent(args.integer("dim", 0))); }},
    {"get_lane_idx", "warp_size?", warp_index<BinaryOp::FloorMod>},
    {"get_warp_idx", "warp_size?", warp_index<BinaryOp::FloorDiv>},
    {"get_warp_idx_sync", "warp_size?", warp_index<BinaryOp::FloorDiv>},
    {"get_warp_group_idx", "warp_size? warps_per_group?", warp_index<BinaryOp::FloorDiv, 4>},
    {"use_swizzle", "panel_size order? enable?", use_swizzle},
    {"sync_threads", "barrier_id? arrive_count?", synchronise},
    {"sync_warp", "mask?", synchronise},
    {"loop_break", "", jump<JumpKind::Break>},
    {"break_loop", "", jump<JumpKind::Break>},
    {"continue_loop", "", jump<JumpKind::Continue>},
    {"thread_return", "", jump<JumpKind::Return>},
    {"assume", "condition|cond", assume},
    {"evaluate", "value", evaluate},
    {"no_set_max_nreg", "", hint},
    {"func_attr", "attrs", hint},
    {"annotate_min_blocks_per_sm", "n", hint},
    {"annotate_l2_hit_ratio", "ratios|l2_hit_ratio_map", hint},
    {"annotate_restrict_buffers", "*", hint},
    {"annotate_ws_pipeline_depth", "depth_map", hint},
};

}  // namespace

Value construct(Evaluator& ev, Args args, bool is_loop, Construct::Run run) {
  auto* made = ev.make<Construct>();
  made->name = args.callee;
  made->is_loop = is_loop;
  made->is_branch = !is_loop && args.callee != "T.Kernel";
  made->run = std::move(run);
  return made;
}

Value hint(Evaluator& ev, Args /*args*/) {
  ev.builder();
  return {};
}

std::span<const Native> control_names() { return kControlNames; }

}  // namespace tilec::script
