#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "passes/variants/variants.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/dispatch/tile_op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kLongestRun = 16;
/// A loop that touches no registers is unrolled only up to this many steps.
constexpr int64_t kMostUnrolledSteps = 16;
/// A loop that needs no register numbers is not written out beyond this size, on which a toolchain spends seconds.
constexpr int64_t kMostUnrolledNodes = 8192;

bool is_fragment(const Access& access) { return access.buffer->scope == Scope::Fragment; }

/// How many of a thread's consecutive registers are consecutive iterations.
int64_t run_of(const FragmentLayout& layout) {
  if (layout.registers().empty() || layout.registers().front().stride != 1) return 1;
  const int64_t radix = layout.registers().front().radix;
  return std::min(radix & -radix, kLongestRun);
}

/// Makes all that reaches beyond the thread happen once for each iteration, however many replicas run it.
Stmt once_for_each_iteration(const Stmt& body, const Expr& is_first) {
  if (constant_of(is_first) == 1) return body;
  const auto writes_fragment = [](const Access& access) { return access.writes && is_fragment(access); };
  if (std::ranges::none_of(accesses_of(body), writes_fragment)) return only_if(is_first, body);
  const auto guard = [&](const Object& node) -> Object {
    const auto* write = node.as<Store>();
    const bool reaches_out = write != nullptr ? write->buffer->scope != Scope::Fragment
                                              : node.kind() == NodeKind::Atomic || node.kind() == NodeKind::Evaluate;
    return reaches_out ? only_if(is_first, Stmt(node.get())) : node;
  };
  return Stmt(rewrite_objects(body, guard).get());
}

/// An access that walks a fragment just as the loop does needs no arithmetic to find its register.
Stmt with_direct_registers(const Stmt& body, const Parallel& parallel, const Expr& reg, const Site& site) {
  const auto is_direct = [&](const Buffer& buffer, const Exprs& indices) {
    return buffer->layout == parallel.loop_layout && std::ranges::equal(indices, parallel.vars, same_expr);
  };
  const auto redirect = [&](const Object& node) -> Object {
    if (const auto* read = node.as<Load>(); read != nullptr && is_direct(read->buffer, read->indices)) {
      return load(site.registers(read->buffer), {reg});
    }
    if (const auto* write = node.as<Store>(); write != nullptr && is_direct(write->buffer, write->indices)) {
      return Stmt(Store{site.registers(write->buffer), write->value, {reg}}, node.span());
    }
    return node;
  };
  return Stmt(rewrite_objects(body, redirect).get());
}

Stmt at_iteration(const Parallel& parallel, const Stmt& body, const Exprs& position) {
  Substitution values;
  for (size_t axis = 0; axis < position.size(); ++axis) values[parallel.vars[axis].get()] = position[axis];
  return substitute(body, values);
}

Stmt lower_by_layout(const Parallel& parallel, const Site& site) {
  const FragmentLayout& layout = *parallel.loop_layout;
  const Stmt body = once_for_each_iteration(parallel.body, is_first_replica(layout, site.thread));
  const std::vector<Access> accesses = accesses_of(body);
  const auto writes_local = [](const Access& access) { return access.writes && access.buffer->scope == Scope::Local; };
  const int64_t run = run_of(layout);
  const int64_t steps = layout.register_count() / run;
  const bool has_fragments = std::ranges::any_of(accesses, is_fragment);
  const bool is_short = has_fragments || count_nodes(body, kMostUnrolledNodes) * run * steps < kMostUnrolledNodes;
  const bool unrolls = has_fragments || (is_short && steps <= kMostUnrolledSteps);
  // Iterations that share a thread's variable are independent only in the sense that any order will do.
  const LoopKind in_order = is_short ? LoopKind::Unrolled : LoopKind::Serial;
  const LoopKind inner = std::ranges::any_of(accesses, writes_local) ? in_order : LoopKind::Vectorized;

  const Stmt nest = loop("r", steps, unrolls ? LoopKind::Unrolled : LoopKind::Serial, [&](const Expr& step) {
    return loop("v", run, inner, [&](const Expr& lane) {
      const Expr reg = step * run + lane;
      const Exprs position = element_in(layout, site.thread, reg);
      const Stmt iteration = at_iteration(parallel, with_direct_registers(body, parallel, reg, site), position);
      return only_if(is_real(layout, position), iteration);
    });
  });
  const bool is_whole_group = layout.thread_count() == site.thread_count;
  return Unordered{is_whole_group ? nest : only_if(takes_part(layout, site.thread), nest)};
}

Stmt lower_round_robin(const Parallel& parallel, const Site& site) {
  Expr total = 1;
  for (const Expr& extent : parallel.extents) total = total * maximum(extent, 0);
  const Var count("iterations");
  const Stmt rounds = loop("round", ceildiv(count, site.thread_count), LoopKind::Serial, [&](const Expr& round) {
    const Expr number = round * site.thread_count + (site.thread - site.first_thread);
    Exprs position(parallel.extents.size());
    Expr rest = number;
    for (size_t axis = position.size(); axis-- > 0;) {
      position[axis] = axis == 0 ? rest : floormod(rest, parallel.extents[axis]);
      rest = floordiv(rest, parallel.extents[axis]);
    }
    return only_if(number < count, at_iteration(parallel, parallel.body, position));
  });
  return seq({Let{total, count}, Unordered{rounds}});
}

Stmt lower_parallel(const Parallel& parallel, const Site& site) {
  return parallel.loop_layout ? lower_by_layout(parallel, site) : lower_round_robin(parallel, site);
}

}  // namespace

void add_parallel_variants(Dispatcher& table) {
  table.add({.primitive = "parallel", .name = "threads", .lower = lowering(lower_parallel)});
}

}  // namespace tilec
