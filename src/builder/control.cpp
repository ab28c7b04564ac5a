// Launches, loops and branches of the builder.

#include <bit>

#include "src/builder/state.h"
#include "src/builder/step_marks.h"
#include "tilec/ir/printer.h"

namespace tilec::T {
namespace {

constexpr size_t kMostOpenBlocks = 150;
constexpr int64_t kMostThreads = 65536;

/// Named by `names` as far as they go, then by `prefix` and a letter.
Vars make_indices(size_t count, const Names& names, std::string_view prefix, char letter, const Span& span) {
  Vars vars;
  for (size_t i = 0; i < count; ++i) {
    vars.emplace_back(i < names.size() ? names[i] : fmt::format("{}{}", prefix, static_cast<char>(letter + i % 16)),
                      DType::Int32, span);
  }
  return vars;
}

void require_integer(const Expr& value, std::string_view what, const Span& span) {
  if (is_int(value.dtype())) return;
  throw error(span, "{} must be an integer, but {} is {}", what, to_script(value), name_of(value.dtype()));
}

void make_int32(Exprs& extents, std::string_view what, const Span& span) {
  for (Expr& extent : extents) {
    require_integer(extent, what, span);
    const int64_t known = constant_of(extent).value_or(0);
    if (known < 0 || known > INT32_MAX) throw error(span, "{} must be from 0 to {}, not {}", what, INT32_MAX, known);
    extent = cast(DType::Int32, extent, span);
  }
}

/// Takes in a parallel loop that ends the body, if only bindings that it cannot change come before it.
void merge_inner_loop(Parallel& loop) {
  Stmts stmts = statements_of(loop.body);
  if (stmts.empty() || stmts.back().as<Parallel>() == nullptr) return;
  const Parallel inner = *stmts.back().as<Parallel>();
  stmts.pop_back();
  const auto prevents_merging = [](const Object& node) {
    return node.as<Load>() != nullptr || (is_stmt(node.kind()) && node.as<Let>() == nullptr);
  };
  const auto may_vary = [&](const Expr& extent) {
    const auto in_extent = [&](const Var& var) { return mentions(extent, var); };
    return !constant_of(extent) && (!stmts.empty() || std::ranges::any_of(loop.vars, in_extent));
  };
  if (std::ranges::any_of(stmts, [&](const Stmt& stmt) { return contains(stmt, prevents_merging); })) return;
  if (std::ranges::any_of(inner.extents, may_vary)) return;
  loop.extents.insert(loop.extents.end(), inner.extents.begin(), inner.extents.end());
  loop.vars.insert(loop.vars.end(), inner.vars.begin(), inner.vars.end());
  stmts.push_back(inner.body);
  loop.body = seq(stmts);
}

/// One iteration of a parallel loop belongs to one thread, which runs the parallel loops within it in order.
Stmt serialize_parallel_loops(const Stmt& body) {
  return rewrite_bottom_up<Parallel>(body, [](const Parallel& loop, const Stmt& unchanged) {
    Stmt nest = loop.body;
    for (size_t i = loop.vars.size(); i-- > 0;) {
      nest = Stmt(For{.min = 0, .extent = loop.extents[i], .var = loop.vars[i], .body = nest}, unchanged.span());
    }
    return nest;
  });
}

}  // namespace

Stmt Builder::State::nested(const Vars& binders, Body body) {
  if (blocks.size() > kMostOpenBlocks) throw error(span, "run-time blocks nest deeper than {}", kMostOpenBlocks);
  const Span outer = span;
  const Facts::Scope scope(known.facts);
  blocks.push_back({++blocks_opened, {}, {binders.begin(), binders.end()}});
  body();
  const Block block = std::move(blocks.back());
  blocks.pop_back();
  for (const Object& node : block.defined) ended.emplace(node.get(), node);
  span = outer;
  return seq(block.stmts);
}

const Launch& Builder::State::open_launch(std::string_view user) const {
  if (!launch) throw error(span, "{} must stand inside 'with T.Kernel(...)'", user);
  return *launch;
}

void Builder::State::require_tile_context(std::string_view user) const {
  open_launch(user);
  if (parallel_vars.empty()) return;
  throw error(span, "{} cannot stand inside T.Parallel: both share their work among the block's threads", user)
      .note(parallel_vars.back().span(), "the parallel loop is here");
}

Stmt Builder::capture(Body body) { return state_->nested({}, body); }

void Builder::kernel(Exprs grid, std::vector<int64_t> threads, IndexedBody body, const KernelOptions& options) {
  if (in_kernel()) throw error(span(), "T.Kernel cannot stand inside another T.Kernel");
  if (grid.size() > 3) throw error(span(), "a grid has at most three extents, not {}", grid.size());
  if (threads.empty() || threads.size() > 3) throw error(span(), "threads= takes one to three extents");
  for (const Stmt& earlier : pending()) {
    const auto* made = earlier.as<Alloc>();
    if (made == nullptr || made->buffer->scope == Scope::Global) continue;
    throw error(earlier.span(), "'{}' must be allocated inside 'with T.Kernel(...)'", made->buffer->name);
  }
  if (grid.empty()) grid.emplace_back(1);
  make_int32(grid, "an extent of the grid", span());
  threads.resize(3, 1);
  Launch launch{grid, 1, make_indices(grid.size(), options.names, "b", 'x', span()), Var("tx", DType::Int32, span())};
  for (const int64_t extent : threads) {
    if (extent < 1 || extent > kMostThreads / launch.threads)
      throw error(span(), "a block cannot have {} threads along an axis", extent);
    launch.threads *= extent;
  }
  launch.prelude = options.prelude;
  state_->launch = launch;
  state_->thread_extents = std::move(threads);
  Vars binders = launch.block_vars;
  binders.push_back(launch.thread_var);
  const int outer_loops = std::exchange(state_->loops, 0);
  const Stmt stmts = state_->nested(binders, [&] {
    for (size_t axis = 0; axis < grid.size(); ++axis)
      state_->known.bind_counter(launch.block_vars[axis], 0, grid[axis]);
    state_->known.bind_counter(launch.thread_var, 0, launch.threads);
    body(launch.block_vars);
  });
  state_->loops = outer_loops;
  launch = *std::exchange(state_->launch, std::nullopt);
  launch.body = stmts;
  launch.prelude += state_->prelude;
  emit({std::move(launch), span()});
}

Var Builder::launch_thread(std::string name, std::string tag, const Expr& extent) {
  if (in_kernel()) throw error(span(), "T.launch_thread cannot stand inside T.Kernel");
  Var var(std::move(name), DType::Int32, span());
  state_->define(var);
  state_->known.bind_counter(var, 0, cast(DType::Int32, extent, span()));
  emit({LaunchThread{std::move(tag), cast(DType::Int32, extent, span()), var}, span()});
  return var;
}

Var Builder::flat_thread_index() const { return state_->open_launch("a thread index").thread_var; }

int64_t Builder::thread_extent(int64_t axis) const {
  state_->open_launch("a thread index");
  if (axis < 0 || axis > 2) throw error(span(), "threads have the axes 0, 1 and 2, not {}", axis);
  return state_->thread_extents[axis];
}

Expr Builder::thread_index(int64_t axis) const {
  const int64_t extent = thread_extent(axis);
  int64_t stride = 1;
  for (int64_t inner = 0; inner < axis; ++inner) stride *= thread_extent(inner);
  if (extent == 1) return 0;
  const Expr position = floordiv(flat_thread_index(), stride);
  return stride * extent == state_->launch->threads ? position : floormod(position, extent);
}

Var Builder::block_index(int64_t axis) const {
  const Vars& vars = state_->open_launch("a block index").block_vars;
  if (axis < 0 || axis >= std::ssize(vars)) throw error(span(), "the grid has no axis {}", axis);
  return vars[axis];
}

Expr Builder::block_extent(int64_t axis) const {
  block_index(axis);
  return state_->launch->grid[axis];
}

void Builder::use_swizzle(int64_t panel_size, bool by_column) {
  state_->open_launch("T.use_swizzle");
  state_->launch->panel_size = std::max<int64_t>(panel_size, 0);
  state_->launch->panels_by_column = by_column;
}

void Builder::amend_launch(FunctionRef<void(Launch&)> change) {
  state_->open_launch("this call");
  change(*state_->launch);
}

Expr Builder::reduce_threads(const Expr& index, const Expr& value,
                             FunctionRef<Expr(const Expr&, const Expr&)> combine) {
  int64_t axis = 0;
  int64_t stride = 1;
  while (axis < 3 && constant_of(difference(index, thread_index(axis), state_->known.lets)) != 0)
    stride *= thread_extent(axis++);
  if (axis == 3) throw error(span(), "threads are reduced along a thread index, which {} is not", to_script(index));
  const int64_t threads = state_->launch->threads;
  const int64_t reach = stride * thread_extent(axis);
  Expr total = let("partial", value);
  const bool can_shuffle = threads % warp_size() == 0 && std::has_single_bit(static_cast<uint64_t>(reach));
  const int64_t in_warp = can_shuffle ? std::max(stride, std::min(reach, warp_size())) : stride;
  // The farthest lanes meet first, so that floats round as in TileLang.
  for (int64_t distance = in_warp / 2; distance >= stride; distance /= 2)
    total = let("partial", combine(total, apply("shfl_xor", {total, distance, warp_size()})));
  stride = in_warp;
  if (stride == reach) return total;

  const Var thread = flat_thread_index();
  const Buffer partials = alloc_shared("partials", {threads}, total.dtype());
  apply("sync_threads", {});
  store(partials, {thread}, total);
  apply("sync_threads", {});
  const Expr first = floordiv(thread, reach) * reach + floormod(thread, stride);
  if (const int64_t count = reach / stride; count <= warp_size() && std::has_single_bit(static_cast<uint64_t>(count))) {
    Exprs parts;
    for (int64_t n = 0; n < count; ++n) parts.push_back(let("partial", load(partials, {first + n * stride})));
    for (int64_t half = count / 2; half > 0; half /= 2) {
      for (int64_t n = 0; n < half; ++n) parts[n] = let("partial", combine(parts[n], parts[n + half]));
    }
    return parts[0];
  }
  const Buffer result = alloc_var("total", total.dtype(), load(partials, {first}));
  loop(1, reach / stride,
       [&](const Var& n) { store(result, {}, combine(load(result, {}), load(partials, {first + n * stride}))); });
  return let("reduced", load(result, {}));
}

void Builder::add_prelude(const std::string& source) {
  std::string& prelude = in_kernel() ? state_->launch->prelude : state_->prelude;
  if (prelude.find(source) == std::string::npos) prelude += source + '\n';
}

void Builder::loop(const Expr& start, const Expr& stop, LoopBody body, const LoopOptions& options) {
  const Expr step = options.step ? options.step : Expr(1);
  for (const Expr& bound : {start, stop, step}) require_integer(bound, "a bound of a loop", span());
  if (constant_of(step) == 0) throw error(span(), "the step of a loop cannot be 0");
  const bool is_wide = bits_of(start.dtype()) == 64 || bits_of(stop.dtype()) == 64;
  const DType dtype = is_wide ? DType::Int64 : DType::Int32;
  Expr min = cast(dtype, start, span());
  Expr extent = cast(dtype, difference(cast(dtype, stop, span()), min, state_->known.lets), span());
  const bool is_stepped = !is_one(step);
  const Expr first = is_stepped ? let(options.name + "_start", min) : min;
  const Expr stride = let(options.name + "_step", cast(dtype, step, span()));
  if (is_stepped) {
    extent = constant_of(step).value_or(1) < 0 ? ceildiv(-extent, -stride) : ceildiv(extent, stride);
    min = make_int(dtype, 0);
  }
  if (constant_of(extent).value_or(0) < 0) extent = make_int(dtype, 0);

  // Inside a parallel loop one thread runs the whole of this one, and has no copies to run ahead.
  const bool is_plain =
      options.kind == LoopKind::Pipelined && (options.num_stages <= 0 || !state_->parallel_vars.empty());
  const Var var(is_stepped ? options.name + "_trip" : options.name, dtype, span());
  ++state_->loops;
  const Stmt stmts = state_->nested({var}, [&] {
    // A loop whose own bounds are negative, such as range(-1, 0), names negative numbers however short it is.
    if (constant_of(min) == 0) {
      state_->known.bind_counter(var, min, extent);
    } else {
      state_->known.facts.bind_loop(var, min, extent);
      state_->known.facts.assume(var < cast(dtype, stop));
    }
    body(is_stepped ? downcast<Var>(let(options.name, first + var * stride)) : var);
  });
  --state_->loops;
  emit({For{min, extent, var, is_plain ? LoopKind::Serial : options.kind, is_plain ? 0 : options.num_stages,
            is_plain ? stmts : with_step_marks(stmts, var, options.places)},
        span()});
}

void Builder::pipelined(const Expr& stop, int64_t num_stages, LoopBody body) {
  loop(0, stop, body, {.name = "k", .kind = LoopKind::Pipelined, .num_stages = num_stages});
}

void Builder::grid(const Exprs& extents, IndexedBody body, const Names& names) {
  if (extents.empty()) return body({});
  const auto inner_loops = [&](const Var& var) {
    const auto with_outer = [&](Vars vars) {
      vars.insert(vars.begin(), var);
      body(vars);
    };
    grid(Exprs(extents.begin() + 1, extents.end()), with_outer,
         names.empty() ? names : Names(names.begin() + 1, names.end()));
  };
  loop(0, extents[0], inner_loops, {.name = names.empty() ? "i" : names[0]});
}

void Builder::parallel(Exprs extents, IndexedBody body, const ParallelOptions& options) {
  state_->open_launch("T.Parallel");
  if (extents.empty()) throw error(span(), "T.Parallel needs at least one extent");
  make_int32(extents, "an extent of T.Parallel", span());
  Parallel loop{extents, make_indices(extents.size(), options.names, "", 'i', span()), options.loop_layout};
  const size_t outer_vars = state_->parallel_vars.size();
  state_->parallel_vars.insert(state_->parallel_vars.end(), loop.vars.begin(), loop.vars.end());
  const int outer_loops = std::exchange(state_->loops, 0);
  loop.body = state_->nested(loop.vars, [&] {
    for (size_t axis = 0; axis < extents.size(); ++axis) state_->known.bind_counter(loop.vars[axis], 0, extents[axis]);
    body(loop.vars);
  });
  state_->loops = outer_loops;
  state_->parallel_vars.resize(outer_vars);

  merge_inner_loop(loop);
  loop.body = serialize_parallel_loops(loop.body);
  if (loop.loop_layout) check_layout_shape(*loop.loop_layout, loop.extents, "this loop", span());
  emit({std::move(loop), span()});
}

void Builder::persistent(const Exprs& domain, const Expr& wave_size, const Expr& index, const Expr& group_size,
                         IndexedBody body, const Names& names) {
  if (domain.empty()) throw error(span(), "T.Persistent needs a domain of at least one axis");
  const Expr width = maximum(minimum(group_size, domain.back()), 1);
  Exprs panels = domain;
  panels.back() = width;
  panels.insert(panels.begin(), ceildiv(domain.back(), width));
  Expr total = 1;
  for (const Expr& extent : panels) total = total * extent;
  const auto take_tile = [&](const Var& wave) {
    Exprs place = coordinates_of(let("tile_number", wave * wave_size + index), panels);
    place.back() = place.front() * width + place.back();
    Vars vars = make_indices(domain.size(), names, "t", 'i', span());
    for (size_t axis = 0; axis < vars.size(); ++axis) {
      state_->define(vars[axis]);
      state_->known.facts.bind(vars[axis], {0, INT32_MAX});
      emit({Let{cast(DType::Int32, place[axis + 1]), vars[axis]}, span()});
    }
    const bool has_padding = constant_of(floormod(domain.back(), width)) != 0;
    if_then(has_padding ? vars.back() < domain.back() : make_bool(true), [&] { body(vars); });
  };
  loop(0, ceildiv(total - index, wave_size), take_tile, {.name = "wave"});
}

void Builder::if_then(const Expr& condition, Body then_case) {
  if_else(condition, then_case, [] {});
}

void Builder::if_else(const Expr& condition, Body then_case, Body else_case) {
  const Expr test = cast(DType::Bool, condition, span());
  if (const auto known = constant_of(test)) return emit(capture(*known != 0 ? then_case : else_case));
  const auto arm = [&](const Expr& holds, Body body) {
    return capture([&] {
      state_->known.facts.assume(holds);
      body();
    });
  };
  const Stmt taken = arm(test, then_case);
  const Stmt other = arm(logical_not(test), else_case);
  emit({If{test, taken, is_empty(other) ? Stmt() : other}, span()});
}

void Builder::while_loop(FunctionRef<Expr()> condition, Body body) {
  Expr test;
  ++state_->loops;
  const Stmt stmts = capture([&] {
    test = cast(DType::Bool, condition(), span());
    if (!pending().empty()) {
      if_then(logical_not(test), [&] { jump(JumpKind::Break); });
      test = make_bool(true);
    }
    if (constant_of(test) != 0) body();
  });
  --state_->loops;
  if (constant_of(test) != 0) emit({While{test, stmts}, span()});
}

}  // namespace tilec::T
