#include "src/analysis/scoped_rewriter.h"

#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {

PrimFunc ScopedRewriter::run(const PrimFunc& func) {
  const Facts::Scope scope(facts_);
  for (const auto& [param, buffer] : func->buffer_map) {
    for (const Exprs* sizes : {&buffer->shape, &buffer->strides}) {
      for (const Expr& size : *sizes) {
        if (const Var var = downcast<Var>(size)) facts_.bind(var, {0, Interval::of(var.dtype()).hi});
      }
    }
  }
  return with_body(func, rewrite(func->body));
}

const Uniformity& ScopedRewriter::uniformity() {
  if (!uniformity_) uniformity_.emplace(*launch_);
  return *uniformity_;
}

void ScopedRewriter::follow_branches() {
  Arm outer{.group = ThreadRange{0, launch_->threads}};
  for (Arm& arm : arms_) {
    if (!arm.group) {
      const Branching branching = uniformity().branch(arm.condition, *outer.group);
      const auto& threads = arm.taken ? branching.then_threads : branching.else_threads;
      arm.group = threads.value_or(*outer.group);
      arm.diverges = outer.diverges || !threads;
    }
    outer = arm;
  }
}

ThreadRange ScopedRewriter::group() {
  if (launch_ == nullptr) return {0, 1};
  follow_branches();
  return arms_.empty() ? ThreadRange{0, launch_->threads} : *arms_.back().group;
}

bool ScopedRewriter::may_diverge() {
  if (launch_ == nullptr) return false;
  follow_branches();
  return !arms_.empty() && arms_.back().diverges;
}

void ScopedRewriter::learn(const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) facts_.bind_value(let->var, let->value);
  if (const auto* assumption = stmt.as<Assume>()) facts_.assume(assumption->condition);
  if (const auto* thread = stmt.as<LaunchThread>()) facts_.bind_loop(thread->var, 0, thread->extent);
}

Stmt ScopedRewriter::rewrite_sequence(const Stmt& stmt) {
  const Facts::Scope scope(facts_);
  return map_child_stmts(stmt, [&](const Stmt& item) {
    Stmt rewritten = rewrite(item);
    for (const Stmt& part : statements_of(rewritten)) learn(part);
    return rewritten;
  });
}

Stmt ScopedRewriter::rewrite_branch(const Stmt& stmt, const If& branch) {
  const auto rewrite_arm = [&](const Stmt& arm, bool taken) {
    if (!arm) return arm;
    const Facts::Scope scope(facts_);
    facts_.assume(taken ? branch.condition : logical_not(branch.condition));
    arms_.push_back({branch.condition, taken});
    Stmt rewritten = rewrite(arm);
    arms_.pop_back();
    return rewritten;
  };
  const If result{branch.condition, rewrite_arm(branch.then_case, true), rewrite_arm(branch.else_case, false)};
  const bool is_same = result.then_case.same_as(branch.then_case) && result.else_case.same_as(branch.else_case);
  return is_same ? stmt : Stmt(result, stmt.span());
}

Stmt ScopedRewriter::rewrite_launch(const Stmt& stmt, const Launch& launch) {
  for (size_t i = 0; i < launch.grid.size(); ++i) facts_.bind_loop(launch.block_vars[i], 0, launch.grid[i]);
  facts_.bind(launch.thread_var, {0, launch.threads - 1});
  std::vector<Arm> host_arms = std::exchange(arms_, {});
  launch_ = &launch;
  Stmt rewritten = map_child_stmts(stmt, [&](const Stmt& body) { return rewrite(body); });
  launch_ = nullptr;
  uniformity_.reset();
  arms_ = std::move(host_arms);
  return rewritten;
}

Stmt ScopedRewriter::rewrite_children(const Stmt& stmt) {
  if (stmt.kind() == NodeKind::Seq) return rewrite_sequence(stmt);
  if (const auto* branch = stmt.as<If>()) return rewrite_branch(stmt, *branch);
  const Facts::Scope scope(facts_);
  if (const auto* launch = stmt.as<Launch>()) return rewrite_launch(stmt, *launch);

  const size_t outer_arms = arms_.size();
  if (const auto* loop = stmt.as<For>()) {
    facts_.bind_loop(loop->var, loop->min, loop->extent);
    if (!constant_of(loop->extent)) arms_.push_back({loop->var < loop->extent, true});
  } else if (const auto* repeat = stmt.as<While>()) {
    arms_.push_back({repeat->condition, true});
  } else if (const auto* parallel = stmt.as<Parallel>()) {
    for (size_t i = 0; i < parallel->vars.size(); ++i) facts_.bind_loop(parallel->vars[i], 0, parallel->extents[i]);
  }
  Stmt rewritten = map_child_stmts(stmt, [&](const Stmt& body) { return rewrite(body); });
  arms_.resize(outer_arms);
  return rewritten;
}

}  // namespace tilec
