#include "backends/cuda/variants/variants.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/schedule/tile_loads.h"
#include "src/analysis/accesses.h"
#include "src/arith/simplify.h"
#include "src/layout/algebra.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Moves the loads in `value` to loops of their own, which fill fragments. Among the copies, each would wait in turn.
/// Only a tensor can be read anywhere, so other memory is read only where `is_needed`.
Expr with_loads_first(const Expr& value, const Expr& is_needed, const Parallel& loop, Stmts& steps) {
  return rewrite_bottom_up<Load>(value, [&](const Load& read, const Expr& unchanged) {
    BufferNode fields = *make_buffer(read.buffer->name + "_ahead", loop.extents, read.buffer->dtype, Scope::Fragment);
    fields.layout = loop.loop_layout;
    const Buffer held(std::move(fields));
    const Exprs here(loop.vars.begin(), loop.vars.end());
    Parallel fetch = loop;
    const bool is_tensor = read.buffer->scope == Scope::Global;
    fetch.body = store(held, here, is_tensor ? unchanged : if_then_else(is_needed, unchanged, cast(held->dtype, 0)));
    steps.insert(steps.end(), {Alloc{held}, with_fresh_definitions(fetch)});
    return load(held, here);
  });
}

/// The loop with one iteration for each `width` elements, if those are one aligned run that is read as a whole.
Stmt issue_runs(Parallel loop, const Gather& gather, int64_t width, const Site& site) {
  const Buffer& src = gather.src.buffer;
  if (*constant_of(loop.extents.back()) % width != 0 || !site.proves_multiple(src->shape.back(), width)) return {};
  loop.extents.back() = floordiv(loop.extents.back(), width);
  Facts facts = *site.facts;
  for (size_t axis = 0; axis < loop.vars.size(); ++axis) facts.bind_loop(loop.vars[axis], 0, loop.extents[axis]);
  const Var lane("lane");
  facts.bind(lane, {0, width - 1});
  const Var& run = loop.vars.back();
  const auto in_lane = [&](const Expr& expr) { return simplify(substitute(expr, run, run * width + lane), facts); };

  Exprs from = gather.src.indices;
  from.back() = from.back() - floormod(run, width);
  for (Expr& index : from) index = in_lane(index);
  const Expr condition = in_lane(gather.condition);
  const auto varies = [&](const Expr& expr) { return mentions(expr, lane); };
  Exprs to(loop.vars.begin(), loop.vars.end());
  to.back() = run * width;
  to.insert(to.begin(), gather.slot.begin(), gather.slot.end());
  if (std::ranges::any_of(from, varies) || varies(condition) ||
      !is_aligned_in_every_row(src, from.back(), width, facts) ||
      !is_aligned_in_every_row(gather.dst, to.back(), width, facts))
    return {};

  loop.loop_layout = spread(constant_extents(loop.extents), site.thread_count, 1, site.first_thread);
  Stmts steps;
  const Expr is_wanted = with_loads_first(condition, make_bool(true), loop, steps);
  for (Expr& index : from) index = with_loads_first(index, is_wanted, loop, steps);
  const Expr is_read = logical_and(is_wanted, in_bounds(src, from));
  loop.body =
      perform("ptx_cp_async", {address(gather.dst, to), address(src, from), width * bytes_of(src->dtype), is_read});
  return seq({seq(steps), loop});
}

}  // namespace

Stmt issue_gather(const Parallel& loop, const Site& site) {
  const Gather gather = *as_gather(loop);
  const Buffer& src = gather.src.buffer;
  const auto is_private = [](const Access& access) { return access.buffer->scope != Scope::Global; };
  // The loads are made apart from the conditions within an index, and by other threads.
  const auto is_movable = [&](const Access& access) {
    const auto has_condition = [](const Object& node) {
      return node.kind() == NodeKind::Select || (is_expr(node.kind()) && node.get()->dtype == DType::Bool);
    };
    return !is_private(access) || (is_shared(access.buffer->scope) && !access.buffer->data.same_as(gather.dst->data) &&
                                   !contains(Expr(gather.src), has_condition));
  };
  const bool is_plain = !src->padding && !src->shape.empty() && !loop.vars.empty() &&
                        !mentions(loop.body, site.thread) &&
                        std::ranges::none_of(accesses_of(gather.condition), is_private) &&
                        std::ranges::all_of(accesses_of(Expr(gather.src)), is_movable);
  if (!is_plain || !site.target().has("cp.async")) return {};
  for (int64_t bytes = 16; bytes >= std::max(4, bytes_of(src->dtype)); bytes /= 2) {
    if (Stmt issued = issue_runs(loop, gather, bytes / bytes_of(src->dtype), site)) return issued;
  }
  return {};
}

}  // namespace tilec::cuda
