#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/passes/thread_values.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kLeastLiftedTrips = 32;
constexpr int64_t kLeastIterations = 8;
constexpr int64_t kMostIterations = 1024;

/// A long loop through a tensor, which is the same for every iteration.
bool is_worth_lifting(const Stmt& stmt, const std::unordered_set<const Node*>& own) {
  const auto* serial = stmt.as<For>();
  if (serial == nullptr || serial->kind == LoopKind::Vectorized ||
      constant_of(serial->extent).value_or(kLeastLiftedTrips) < kLeastLiftedTrips)
    return false;
  const auto is_common = [&](const Expr& bound) {
    return is_arithmetic(bound) && !contains(bound, [&](const Object& node) { return own.contains(node.get()); });
  };
  return is_common(serial->min) && is_common(serial->extent) &&
         std::ranges::any_of(accesses_of(serial->body), [&](const Access& access) {
           return access.buffer->scope == Scope::Global && mentions(access.site, serial->var);
         });
}

Stmt lift_from(const Parallel& parallel, const Stmt& unchanged) {
  const int64_t count = parallel.vars.size() == 1 ? constant_of(parallel.extents[0]).value_or(0) : 0;
  if (count < kLeastIterations || count > kMostIterations) return unchanged;
  const auto own = definitions_in(unchanged);
  const Stmts items = statements_of(parallel.body);
  const auto is_lifted = [&](const Stmt& item) { return is_worth_lifting(item, own); };
  const bool is_plain = !contains(parallel.body, [](const Object& node) {
    if (const auto* alloc = node.as<Alloc>()) return bytes_of(alloc->buffer) != bytes_of(alloc->buffer->dtype);
    if (const auto* atomic = node.as<Atomic>()) return static_cast<bool>(atomic->result);
    if (const auto* applied = node.as<Call>()) return applied->op->effect != Effect::Pure;
    return node.kind() == NodeKind::Jump || node.kind() == NodeKind::View || node.kind() == NodeKind::While;
  });
  if (!is_plain || std::ranges::none_of(items, is_lifted)) return unchanged;

  ThreadValues values(parallel.vars[0], count);
  const auto in_parallel = [&](const Stmt& body) {
    return Stmt(Parallel{.extents = parallel.extents, .vars = parallel.vars, .body = body}, unchanged.span());
  };
  Stmts done;
  Stmts pending;
  const auto finish = [&] {
    if (!pending.empty()) done.push_back(in_parallel(seq(std::exchange(pending, {}))));
  };
  for (const Stmt& item : items) {
    if (const auto* alloc = item.as<Alloc>()) {
      done.emplace_back(Alloc{values.add_rows(alloc->buffer)}, item.span());
    } else if (const auto* let = item.as<Let>()) {
      const Buffer column = values.column(let->var.name(), let->var.dtype());
      done.emplace_back(Alloc{column});
      pending.push_back(values.write(column, values.expand(let->value)));
      values.replace(let->var, values.read(column));
    } else if (is_lifted(item)) {
      finish();
      done.push_back(map_child_stmts(values.expand(item), in_parallel));
    } else {
      pending.push_back(values.expand(item));
    }
  }
  finish();
  return with_default_span(seq(done), unchanged.span());
}

}  // namespace

/// Moves a long serial loop out of the parallel loop around it, so that all the iterations take each step together, as
/// a GPU's threads do, and read a tensor's row at a time.
Pass lift_loops() {
  return {.name = "LiftLoops",
          .summary = "moves long serial loops out of parallel ones",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, rewrite_bottom_up<Parallel>(func->body, lift_from));
          })};
}

}  // namespace tilec::cpu
