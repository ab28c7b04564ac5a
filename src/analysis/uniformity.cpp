#include "src/analysis/uniformity.h"

#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int kLargestDefinition = 64;

int size_of(const Expr& expr) {
  int size = 0;
  walk(expr, [&](const Object&) { return ++size <= kLargestDefinition; });
  return size;
}

/// The range that `threads` form, if they leave no gap.
std::optional<ThreadRange> as_range(const std::vector<int64_t>& threads) {
  const auto count = static_cast<int64_t>(threads.size());
  if (count == 0) return ThreadRange{};
  if (threads.back() - threads.front() + 1 != count) return std::nullopt;
  return ThreadRange{threads.front(), count};
}

}  // namespace

Uniformity::Uniformity(const Launch& launch) : Uniformity(launch.body, {launch.thread_var}) {}

Uniformity::Uniformity(const Stmt& body, Vars thread_vars) : thread_vars_(std::move(thread_vars)) {
  for (const Var& var : thread_vars_) mark(var);
  for (size_t known = 0; known != varying_.size();) {
    known = varying_.size();
    scan(body, 0);
  }
}

void Uniformity::mark(const Object& node) { varying_.insert(node.get()); }

bool Uniformity::is_uniform(const Object& expr) const {
  return !contains(expr, [&](const Object& node) {
    if (const auto* buffer = node.as<BufferNode>()) return varying_.contains(buffer->data.get());
    if (const auto* applied = node.as<Call>()) return applied->op->effect != Effect::Pure;
    return varying_.contains(node.get());
  });
}

void Uniformity::scan_loop(const Stmt& body, int splits) {
  const bool outer = std::exchange(jumps_apart_, false);
  const int outer_splits = std::exchange(splits_at_loop_, splits);
  scan(body, splits);
  if (jumps_apart_) scan(body, splits + 1);
  jumps_apart_ = outer;
  splits_at_loop_ = outer_splits;
}

void Uniformity::scan(const Stmt& stmt, int splits) {
  const auto mark_if_local = [&](const Buffer& buffer) {
    if (buffer->scope == Scope::Local) mark(buffer->data);
  };
  if (const auto* let = stmt.as<Let>()) {
    if (is_uniform(let->value)) return;
    mark(let->var);
    if (const Expr value = expand(let->value); size_of(value) <= kLargestDefinition)
      definitions_[let->var.get()] = value;
  } else if (const auto* store = stmt.as<Store>()) {
    if (splits > splits_at_allocation_[store->buffer->data.get()] || !is_uniform(stmt)) mark_if_local(store->buffer);
  } else if (const auto* alloc = stmt.as<Alloc>()) {
    splits_at_allocation_[alloc->buffer->data.get()] = splits;
  } else if (const auto* atomic = stmt.as<Atomic>()) {
    mark_if_local(atomic->buffer);
    if (atomic->result) mark(atomic->result);
  } else if (stmt.kind() == NodeKind::Evaluate) {
    for_each<Address>(stmt, [&](const Address& address, const Object&) { mark_if_local(address.buffer); });
  } else if (const auto* jump = stmt.as<Jump>()) {
    jumps_apart_ = jumps_apart_ || (splits > splits_at_loop_ && jump->kind != JumpKind::Return);
  } else if (const auto* branch = stmt.as<If>()) {
    for (const Stmt& arm : {branch->then_case, branch->else_case}) {
      if (arm) scan(arm, splits + (is_uniform(branch->condition) ? 0 : 1));
    }
  } else if (const auto* loop = stmt.as<For>()) {
    if (!is_uniform(loop->min)) mark(loop->var);
    scan_loop(loop->body, splits + (is_uniform(loop->min) && is_uniform(loop->extent) ? 0 : 1));
  } else if (const auto* repeat = stmt.as<While>()) {
    scan_loop(repeat->body, splits + (is_uniform(repeat->condition) ? 0 : 1));
  } else if (const auto* parallel = stmt.as<Parallel>()) {
    for (const Var& var : parallel->vars) mark(var);
    scan(parallel->body, splits + 1);
  } else if (is_tile_op(stmt.kind())) {
    for (const Access& access : accesses_of(stmt)) {
      const bool may_differ = splits > splits_at_allocation_[access.storage()] || !is_uniform(stmt);
      if (access.writes && may_differ) mark_if_local(access.buffer);
    }
  } else {
    for_each_child(stmt, [&](const Object& child) {
      if (is_stmt(child.kind())) scan(Stmt(child.get()), splits);
    });
  }
}

Expr Uniformity::expand(const Expr& expr) const {
  return rewrite_bottom_up<VarNode>(expr, [&](const VarNode&, const Expr& var) {
    const auto found = definitions_.find(var.get());
    return found != definitions_.end() ? found->second : var;
  });
}

bool Uniformity::follows_thread_number(const Expr& expr) const {
  bool found = false;
  walk(expand(expr), [&](const Object& node) {
    for (const Var& var : thread_vars_) found = found || node.same_as(var);
    return node.kind() != NodeKind::Load && node.kind() != NodeKind::Call;
  });
  return found;
}

Branching Uniformity::branch(const Expr& condition, const ThreadRange& group) const {
  if (is_uniform(condition)) return {group, group};
  if (const auto* both = condition.as<Binary>(); both != nullptr && both->op == BinaryOp::And) {
    if (is_uniform(both->a)) return {branch(both->b, group).then_threads, std::nullopt};
    if (is_uniform(both->b)) return {branch(both->a, group).then_threads, std::nullopt};
  }
  if (thread_vars_.size() != 1) return {};
  const Expr test = expand(condition);
  std::vector<int64_t> taken;
  std::vector<int64_t> not_taken;
  for (int64_t thread = group.first; thread < group.end(); ++thread) {
    const auto value = evaluate(test, thread_vars_, {&thread, 1});
    if (!value) return {};
    (*value != 0 ? taken : not_taken).push_back(thread);
  }
  return {as_range(taken), as_range(not_taken)};
}

}  // namespace tilec
