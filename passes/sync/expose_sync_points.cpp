#include "passes/build.h"
#include "passes/passes.h"
#include "passes/sync/subgroups.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

bool reads_shared(const Object& part) {
  return std::ranges::any_of(accesses_of(part), [](const Access& access) { return is_shared(access.buffer->scope); });
}

bool touches_shared_twice(const Stmt& stmt) {
  std::vector<Access> shared = accesses_of(stmt);
  std::erase_if(shared, [](const Access& access) { return !is_shared(access.buffer->scope); });
  const bool repeats = contains(stmt, [](const Object& node) { return node.kind() == NodeKind::For; });
  return std::ranges::any_of(shared, &Access::writes) && (shared.size() > 1 || repeats);
}

/// Whether a tile op and another statement, or its own next run, use a tensor that one of them writes.
bool returns_to_tensor(const Stmt& stmt) {
  bool has_tile_op = false;
  bool returns = false;
  std::unordered_map<const Node*, bool> is_written;
  const auto note = [&](const Object& step) {
    std::unordered_map<const Node*, bool> own;
    for (const Access& access : accesses_of(step)) {
      if (access.buffer->scope != Scope::Global) continue;
      const auto earlier = is_written.find(access.storage());
      returns = returns || (earlier != is_written.end() && (earlier->second || access.writes));
      own[access.storage()] |= access.writes;
    }
    for (const auto& [storage, writes] : own) is_written[storage] |= writes;
  };
  walk(stmt, [&](const Object& node) {
    const NodeKind kind = node.kind();
    has_tile_op = has_tile_op || kind == NodeKind::Unordered;
    if (kind == NodeKind::For || kind == NodeKind::While) note(node);
    if (kind == NodeKind::Seq || kind == NodeKind::If || kind == NodeKind::For || kind == NodeKind::While) return true;
    note(node);
    return false;
  });
  return has_tile_op && returns;
}

bool may_need_barrier(const Stmt& stmt) { return stmt && (touches_shared_twice(stmt) || returns_to_tensor(stmt)); }

/// Binds each operand that reads shared memory, so that a barrier can follow the reads.
Stmt with_reads_first(const Stmt& stmt) {
  Stmts steps;
  const Stmt rest = map_children(stmt, [&](const Object& operand) -> Object {
    if (!is_expr(operand.kind()) || !reads_shared(operand)) return operand;
    const Var value("loaded", operand.get()->dtype);
    steps.emplace_back(Stmt(Let{Expr(operand.get()), value}, stmt.span()));
    return value;
  });
  steps.push_back(rest);
  return seq(steps);
}

class SyncPointExposer final : public ScopedRewriter {
 public:
  explicit SyncPointExposer(const Target& target) : target_(target) {}

 private:
  Stmt rewrite(const Stmt& original) override {
    if (original.kind() == NodeKind::Unordered || (launch() != nullptr && !may_need_barrier(original))) return original;
    const Stmt stmt = rewrite_children(original);
    if (launch() == nullptr) return stmt;
    if (const auto* write = stmt.as<Store>()) return reads_storage(stmt, write->buffer) ? with_reads_first(stmt) : stmt;
    if (stmt.kind() == NodeKind::Atomic) return with_reads_first(stmt);
    const auto* branch = stmt.as<If>();
    if (branch == nullptr || uniformity().is_uniform(branch->condition)) return stmt;
    if (!is_arithmetic(branch->condition)) return with_reads_first(stmt);

    const Branching threads = uniformity().branch(branch->condition, group());
    const auto lacks_barrier = [&](const Stmt& arm, const std::optional<ThreadRange>& members) {
      return members && members->count > 1 && *members != group() && !has_own_barrier(*members, target_) &&
             may_need_barrier(arm);
    };
    const bool must_split = lacks_barrier(branch->then_case, threads.then_threads) ||
                            lacks_barrier(branch->else_case, threads.else_threads);
    if (!must_split || jumps_out(stmt)) return stmt;
    return seq({distribute(branch->condition, branch->then_case),
                distribute(logical_not(branch->condition), branch->else_case)});
  }

  /// Gives each statement of `block` the condition to itself, so that the whole group passes between them.
  Stmt distribute(const Expr& condition, const Stmt& block) {
    Stmts steps;
    Substitution held;
    for (const Stmt& original : statements_of(block)) {
      const Stmt item = substitute(original, held);
      const auto* let = item.as<Let>();
      const auto* atomic = item.as<Atomic>();
      const Var defined = let != nullptr ? let->var : atomic != nullptr ? atomic->result : Var();
      if (item.kind() == NodeKind::Alloc || item.kind() == NodeKind::View ||
          (let != nullptr && is_arithmetic(let->value))) {
        steps.push_back(item);
      } else if (defined) {
        const Buffer slot = temporary(defined.name(), {}, defined.dtype(), Scope::Local);
        const Stmt keep = with_fresh_definitions(seq({item, store(slot, {}, defined)}));
        steps.push_back(with_default_span(seq({Alloc{slot}, only_if(condition, keep)}), item.span()));
        held[defined.get()] = load(slot, {});
      } else {
        steps.push_back(distribute_into(condition, item));
      }
    }
    return seq(steps);
  }

  Stmt distribute_into(const Expr& condition, const Stmt& item) {
    const auto is_shared_by_all = [&](const Expr& value) {
      return is_arithmetic(value) && uniformity().is_uniform(value);
    };
    const auto* serial = item.as<For>();
    const auto* branch = item.as<If>();
    const bool all_can_enter = serial != nullptr ? is_shared_by_all(serial->min) && is_shared_by_all(serial->extent) &&
                                                       !jumps_out(serial->body)
                                                 : branch != nullptr && is_shared_by_all(branch->condition);
    if (!all_can_enter) return only_if(condition, item);
    return map_child_stmts(item, [&](const Stmt& inner) { return distribute(condition, inner); });
  }

  const Target& target_;
};

}  // namespace

/// Makes room for barriers where implicit order holds but none could stand: between the loads and the store of one
/// statement, and between the statements of a range of threads that has no barrier of its own.
Pass passes::expose_sync_points() {
  return {.name = "ExposeSyncPoints",
          .summary = "splits statements that may need a barrier inside",
          .needs = {Form::Thread},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return SyncPointExposer(context.target).run(func); })};
}

}  // namespace tilec
