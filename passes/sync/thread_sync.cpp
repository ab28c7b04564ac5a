#include <set>

#include "passes/build.h"
#include "passes/passes.h"
#include "passes/sync/hazards.h"
#include "passes/sync/iterations.h"
#include "passes/sync/subgroups.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// A statement with its inner barriers in place, as its surroundings see it.
struct Summary {
  Stmt stmt;
  Hazards exposed;  ///< what may happen before its first barrier
  Hazards pending;  ///< what may happen after its last
  bool always_syncs = false;
};

bool has_tile_op(const Object& part) {
  return contains(part, [](const Object& node) { return node.kind() == NodeKind::Unordered; });
}

Hazards past_tile_op(const Hazards& hazards) {
  Hazards ordered;
  ordered.add(hazards, /*past_tile_op=*/true);
  return ordered;
}

class BarrierPlacer {
 public:
  BarrierPlacer(const Stmt& body, const Vars& thread_vars, int64_t threads, Scope scope, PassContext& context)
      : body_(body), uniformity_(body, thread_vars), block_{0, threads}, scope_(scope), context_(context) {
    if (thread_vars.size() == 1) thread_ = thread_vars.front();
    if (scope == Scope::Global) global_.emplace(body, uniformity_);
    for (const Access& access : accesses_of(body)) {
      if (!is_ordered(access) || access.op == nullptr || has_mbarrier(*access.op)) continue;
      if (is_async_write(access) || (global_ && access.op->effect == Effect::Issue))
        (global_ && access.writes ? stored_ : awaited_).add({access.buffer, access.writes});
    }
    for_each<Call>(body, [&](const Call& applied, const Object&) {
      if (const auto id = barrier_argument(applied, 0)) used_ids_.insert(*id);
      if (applied.op->has(Trait::NumbersBarrier)) used_ids_.insert(constant_of(applied.args[0]).value_or(-1));
    });
  }

  Stmt place() {
    const size_t earlier_remarks = context_.remarks.size();
    const Stmt placed = summarise(body_, block_).stmt;
    return context_.remarks.size() == earlier_remarks ? body_ : placed;
  }

 private:
  bool is_ordered(const Access& access) const { return access.buffer->scope == scope_ && !access.buffer->unordered; }

  static bool is_async_write(const Access& access) {
    return access.op != nullptr && access.op->effect == Effect::Issue && access.writes && !access.is_atomic;
  }

  /// Such an op is waited for on its mbarrier, by each thread for itself.
  static bool has_mbarrier(const Op& op) { return std::ranges::count(op.args, ArgUse::Updates) > 0; }

  /// A barrier's number (0) or thread count (1), if it has one.
  static std::optional<int64_t> barrier_argument(const Call& applied, size_t which) {
    const size_t position = applied.op->args.size() + which;
    if (applied.op->effect != Effect::Barrier || position >= applied.args.size()) return std::nullopt;
    return constant_of(applied.args[position]).value_or(-1);
  }

  /// Summarises something in which no barrier can be placed. An asynchronous write happens, for whoever comes later,
  /// at the wait for it.
  Summary as_unit(const Object& part, const ThreadRange& group) const {
    Summary summary{downcast<Stmt>(part)};
    if (global_) {
      const bool is_tile_op = has_tile_op(part);
      for_each_footprint(part, thread_, group, *global_, [&](const Access& access, const auto& footprint) {
        summary.exposed.add(access, footprint, is_tile_op);
        if (!is_async_write(access)) summary.pending.add(access, footprint, is_tile_op);
      });
    }
    for (const Access& access : global_ ? std::vector<Access>() : accesses_of(part)) {
      if (!is_ordered(access)) continue;
      summary.exposed.add(access, thread_, group);
      if (!is_async_write(access)) summary.pending.add(access, thread_, group);
    }
    for_each<Call>(part, [&](const Call& applied, const Object&) {
      if (applied.op->effect == Effect::Wait) summary.pending.add(awaited_);
      if (applied.op->has(Trait::AwaitsStores)) summary.pending.add(stored_);
    });
    return summary;
  }

  Stmt barrier(const ThreadRange& group, const Span& span) {
    const Expr scope = make_string(std::string(name_of(scope_)));
    if (group == block_) return {Evaluate{call("tvm_storage_sync", {scope})}, span};
    if (context_.target.named_barriers == 0) {
      throw error(span, "threads {} to {} must meet here, but {} has no barrier for part of a block", group.first,
                  group.end() - 1, context_.target.str())
          .help("move the condition on the thread index inside the loop or branch around this line");
    }
    auto known = std::ranges::find(named_, group, &std::pair<ThreadRange, int64_t>::first);
    if (known == named_.end()) {
      // Numbers that the user computes start low.
      const bool counts_down = used_ids_.contains(-1);
      int64_t id = counts_down ? context_.target.named_barriers : 1;
      while (!used_ids_.insert(id).second) id += counts_down ? -1 : 1;
      if (id < 1 || id > context_.target.named_barriers)
        throw error(span, "this kernel needs more than the {} named barriers that there are",
                    context_.target.named_barriers);
      known = named_.insert(known, {group, id});
    }
    return {Evaluate{call("tvm_storage_sync", {scope, known->second, group.count})}, span};
  }

  /// Runs `parts` in order after `pending`, putting a barrier before each one that conflicts with what came before.
  Summary chain(std::vector<Summary>& parts, Hazards pending, const ThreadRange& group) {
    Summary result{.pending = std::move(pending)};
    bool follows_tile_op = false;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (const auto clash = group.count > 1 ? result.pending.conflict_with(parts[i].exposed) : std::nullopt) {
        const auto& [earlier, later] = *clash;
        const Span span = parts[i].stmt.span();
        context_.remark(span, fmt::format("barrier: '{}' is {} after other threads {} '{}'", later.buffer->name,
                                          later.writes ? "written" : "read", earlier.writes ? "wrote" : "read",
                                          earlier.buffer->name));
        parts.insert(parts.begin() + static_cast<ptrdiff_t>(i), {.stmt = barrier(group, span), .always_syncs = true});
      }
      if (!result.always_syncs) result.exposed.add(parts[i].exposed, follows_tile_op);
      if (parts[i].always_syncs) result.pending = {};
      if (global_ && has_tile_op(parts[i].stmt)) {
        follows_tile_op = true;
        result.pending = past_tile_op(result.pending);
      }
      result.pending.add(parts[i].pending);
      result.always_syncs = result.always_syncs || parts[i].always_syncs;
    }
    Stmts stmts;
    for (const Summary& part : parts) stmts.push_back(part.stmt);
    result.stmt = seq(stmts);
    return result;
  }

  std::vector<Summary> summarise_each(const Stmt& block, const ThreadRange& group) {
    std::vector<Summary> parts;
    for (const Stmt& item : statements_of(block)) parts.push_back(summarise(item, group));
    return parts;
  }

  /// `head` is what the group evaluated just before the block.
  Summary summarise_block(const Stmt& block, const Summary& head, const ThreadRange& group) {
    std::vector<Summary> parts = summarise_each(block, group);
    Summary summary = chain(parts, head.pending, group);
    summary.exposed.add(head.exposed);
    return summary;
  }

  Summary summarise_branch(const Stmt& stmt, const If& branch, const ThreadRange& group) {
    Branching threads = uniformity_.branch(branch.condition, group);
    if (!uniformity_.follows_thread_number(branch.condition) && needs_whole_group(stmt)) threads = {group, group};
    const bool stays_together = threads.then_threads == group && threads.else_threads == group;
    const Summary head = as_unit(branch.condition, group);
    Summary result = stays_together ? Summary{.always_syncs = true} : as_unit(stmt, group);

    const auto place_in = [&](const Stmt& arm, const std::optional<ThreadRange>& members) {
      // Without any named barrier, what ExposeSyncPoints could not split is searched only to be refused.
      const bool is_searched = members && (*members == group || context_.target.named_barriers == 0 ||
                                           has_own_barrier(*members, context_.target));
      if (!is_searched) return arm;
      const Summary inside = summarise_block(arm, stays_together ? head : Summary(), *members);
      if (stays_together) {
        result.exposed.add(inside.exposed);
        result.pending.add(inside.pending);
        result.always_syncs = result.always_syncs && inside.always_syncs;
      }
      return arm ? inside.stmt : arm;
    };
    const Stmt then_case = place_in(branch.then_case, threads.then_threads);
    result.stmt = Stmt(If{branch.condition, then_case, place_in(branch.else_case, threads.else_threads)}, stmt.span());
    return result;
  }

  /// `test` is evaluated before the first iteration and, for a While, after each.
  Summary summarise_loop(const Stmt& stmt, const Stmt& body, const Expr& test, const ThreadRange& group) {
    const bool parts_ways = !uniformity_.is_uniform(test) || jumps_apart(body, uniformity_);
    if (parts_ways && !needs_whole_group(body)) return as_unit(stmt, group);
    const Summary head = as_unit(test, group);
    std::vector<Summary> parts = summarise_each(body, group);
    if (stmt.kind() == NodeKind::While) parts.push_back({Stmt(Seq{}, stmt.span()), head.exposed, head.pending});

    Summary result = chain(parts, head.pending, group);
    const bool jumps = jumps_out(body);
    const Hazards carried = jumps ? as_unit(body, group).pending : result.pending;
    const auto* serial = stmt.as<For>();
    const bool needs_no_barrier = !global_ && thread_ && serial != nullptr && !has_tile_op(body) &&
                                  carried.conflict_with(result.exposed) &&
                                  keeps_iterations_apart(*serial, thread_, group, uniformity_);
    if (!needs_no_barrier) result = chain(parts, carried, group);
    result.exposed.add(head.exposed);
    result.pending.add(head.pending);
    if (jumps) result.pending.add(carried);
    result.always_syncs =
        result.always_syncs && !jumps && serial != nullptr && constant_of(serial->extent).value_or(0) > 0;
    result.stmt = map_child_stmts(stmt, [&](const Stmt&) { return result.stmt; });
    return result;
  }

  Summary summarise(const Stmt& stmt, const ThreadRange& group) {
    if (stmt.kind() == NodeKind::Seq) return summarise_block(stmt, {}, group);
    if (const auto* branch = stmt.as<If>()) return summarise_branch(stmt, *branch, group);
    if (const auto* repeat = stmt.as<While>()) return summarise_loop(stmt, repeat->body, repeat->condition, group);
    if (const auto* serial = stmt.as<For>()) {
      const bool start_reads_memory = !is_arithmetic(serial->min);
      return summarise_loop(stmt, serial->body, start_reads_memory ? serial->min + serial->extent : serial->extent,
                            group);
    }
    const auto* applied = stmt.as<Evaluate>() != nullptr ? stmt.as<Evaluate>()->value.as<Call>() : nullptr;
    if (applied != nullptr && applied->op->effect == Effect::Barrier) {
      // On some targets a barrier for shared memory orders nothing else.
      const auto* named_scope = !applied->op->args.empty() ? applied->args[0].as<StringImm>() : nullptr;
      const bool orders_scope = !global_ || named_scope == nullptr || named_scope->value == name_of(scope_);
      return {.stmt = stmt,
              .always_syncs = orders_scope && barrier_argument(*applied, 1).value_or(group.count) == group.count};
    }
    return as_unit(stmt, group);
  }

  const Stmt& body_;
  Uniformity uniformity_;
  Var thread_;
  ThreadRange block_;
  Scope scope_;
  PassContext& context_;
  std::optional<GlobalUse> global_;  ///< if that is the scope
  Hazards awaited_;                  ///< the asynchronous accesses that a wait completes
  Hazards stored_;                   ///< the tensor stores, which have a wait of their own
  std::set<int64_t> used_ids_;
  std::vector<std::pair<ThreadRange, int64_t>> named_;
};

PrimFunc synchronise(const PrimFunc& func, Scope scope, PassContext& context) {
  Vars thread_vars;
  int64_t threads = 1;
  for_each<LaunchThread>(func->body, [&](const LaunchThread& index, const Object&) {
    if (!index.tag.starts_with("threadIdx") || constant_of(index.extent) == 1) return;
    thread_vars.push_back(index.var);
    threads *= constant_of(index.extent).value_or(2);
  });
  if (!thread_vars.empty())
    return with_body(func, BarrierPlacer(func->body, thread_vars, threads, scope, context).place());
  return with_body(func, rewrite_bottom_up<Launch>(func->body, [&](const Launch& launch, const Stmt& unchanged) {
                     return map_child_stmts(unchanged, [&](const Stmt& body) {
                       return BarrierPlacer(body, {launch.thread_var}, launch.threads, scope, context).place();
                     });
                   }));
}

}  // namespace

/// Each barrier goes as late and as far out as it can: before the first statement that may touch bytes which another
/// thread has touched since the last barrier, one of the two writing.
Pass passes::thread_sync(const std::string& scope) {
  const std::optional<Scope> parsed = parse_scope(scope);
  if (!parsed || (!is_shared(*parsed) && *parsed != Scope::TensorMemory))
    throw UsageError(fmt::format("ThreadSync takes 'shared', 'shared.dyn' or 'shared.tmem', not '{}'", scope));
  return {.name = "ThreadSync",
          .summary = "adds the barriers that shared memory needs",
          .skippable = true,
          .run = on_each_function(
              [parsed](const PrimFunc& func, PassContext& context) { return synchronise(func, *parsed, context); })};
}

/// The same for tensors, which a block's tile ops use in program order. Two accesses that single threads make are
/// ordered only if a tile op stands between them. It runs while indices still have their axes.
Pass passes::order_global_accesses() {
  return {.name = "OrderGlobalAccesses",
          .summary = "adds the barriers that global memory needs",
          .needs = {Form::Thread},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.enabled("tl.disable_thread_storage_sync") ? func : synchronise(func, Scope::Global, context);
          })};
}

Pass passes::mark_synced() {
  return {.name = "MarkSynced",
          .summary = "ends implicit order: from here on only written barriers order threads",
          .needs = {Form::Thread},
          .gives = Form::Synced,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            PrimFuncNode result = *func;
            result.form = Form::Synced;
            result.body = rewrite_bottom_up<Unordered>(
                func->body, [](const Unordered& block, const Stmt&) { return with_fresh_definitions(block.body); });
            return PrimFunc(std::move(result), func.span());
          })};
}

}  // namespace tilec
