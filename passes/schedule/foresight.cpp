#include "passes/schedule/foresight.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Stmt as_serial(const Stmt& stmt) {
  if (stmt.kind() != NodeKind::For || stmt.as<For>()->kind != LoopKind::Pipelined) return stmt;
  For plain = *stmt.as<For>();
  plain.kind = LoopKind::Serial;
  plain.num_stages = 0;
  return {std::move(plain), stmt.span()};
}

}  // namespace

Foresight::Foresight(const For& loop) : iteration_(loop.var) {
  for (const Access& access : accesses_of(loop.body)) {
    if (access.writes) unknown_.insert(access.storage());
  }
  for_each<Alloc>(loop.body, [&](const Alloc& alloc, const Object&) { unknown_.insert(alloc.buffer->data.get()); });
  settle(loop.body);
}

Foresight::Foresight(const Launch& launch) : unknown_{launch.thread_var.get()} {
  for (const Access& access : accesses_of(launch.body)) {
    const Scope scope = access.buffer->scope;
    if (is_shared(scope) || (access.writes && scope == Scope::Global)) unknown_.insert(access.storage());
  }
  settle(launch.body);
}

void Foresight::settle(const Stmt& body) {
  for (size_t known = SIZE_MAX; known != unknown_.size();) {
    known = unknown_.size();
    reached_.clear();
    is_lost_ = false;
    scan(body, true);
  }
}

bool Foresight::follows_iteration(const Object& operand) const { return iteration_ && mentions(operand, iteration_); }

bool Foresight::knows(const Object& operand) const {
  return !contains(operand, [&](const Object& node) {
    const auto* buffer = node.as<BufferNode>();
    const auto* applied = node.as<Call>();
    if (buffer != nullptr && (buffer->scope == Scope::Fragment || unknown_.contains(buffer->data.get()))) return true;
    return unknown_.contains(node.get()) || (applied != nullptr && applied->op->effect != Effect::Pure);
  });
}

bool Foresight::can_repeat(const Stmt& stmt) const {
  if (const auto* view = stmt.as<View>()) return view->buffer->scope == Scope::Global && knows(view->buffer);
  return (stmt.kind() == NodeKind::Let || stmt.kind() == NodeKind::Assume) && knows(stmt);
}

void Foresight::scan(const Stmt& stmt, bool is_reached) {
  if (!stmt) return;
  is_reached = is_reached && !is_lost_;
  if (is_reached) reached_.insert(stmt.get());
  if (const auto* block = stmt.as<Seq>()) {
    for (const Stmt& item : block->seq) scan(item, is_reached);
  } else if (const auto* branch = stmt.as<If>()) {
    for (const Stmt& arm : {branch->then_case, branch->else_case}) scan(arm, is_reached && knows(branch->condition));
  } else if (const auto* serial = stmt.as<For>()) {
    scan_loop(stmt, serial->body, is_reached && knows(serial->min) && knows(serial->extent));
  } else if (const auto* repeat = stmt.as<While>()) {
    scan_loop(stmt, repeat->body, is_reached && knows(repeat->condition));
  } else if (const auto* jump = stmt.as<Jump>()) {
    if (!is_reached && innermost_loop_ != nullptr) unknown_.insert(innermost_loop_);
    is_lost_ = is_lost_ || (!is_reached && jump->kind == JumpKind::Return);
  } else if (const auto* view = stmt.as<View>()) {
    const BufferNode& buffer = *view->buffer;
    const auto is_known = [&](const Expr& size) { return knows(size); };
    if (buffer.scope == Scope::Local) unknown_.insert(buffer.data.get());
    if (!std::ranges::all_of(buffer.shape, is_known) || !std::ranges::all_of(buffer.strides, is_known))
      unknown_.insert(view->buffer.get());
  } else if (!is_reached || !knows(stmt) || (stmt.kind() != NodeKind::Let && stmt.kind() != NodeKind::Store)) {
    is_lost_ = is_lost_ || jumps_out(stmt);
    if (const auto* let = stmt.as<Let>()) unknown_.insert(let->var.get());
    if (const auto* atomic = stmt.as<Atomic>(); atomic != nullptr && atomic->result)
      unknown_.insert(atomic->result.get());
    for (const Access& access : accesses_of(stmt)) {
      if (access.writes) unknown_.insert(access.storage());
    }
  }
}

void Foresight::scan_loop(const Stmt& stmt, const Stmt& body, bool is_reached) {
  const Node* outer = std::exchange(innermost_loop_, stmt.get());
  scan(body, is_reached && !unknown_.contains(stmt.get()));
  innermost_loop_ = outer;
}

Stmt Foresight::slice(const Stmt& body, FunctionRef<Stmt(const Stmt&)> pick) const {
  Nodes locals;
  while (true) {
    bool is_needed = false;
    Stmt kept = slice(body, pick, locals, is_needed);
    const size_t known = locals.size();
    for (const Access& access : accesses_of(kept)) {
      if (access.buffer->scope == Scope::Local && knows(access.buffer)) locals.insert(access.storage());
    }
    if (locals.size() == known) return is_needed ? kept : seq({});
  }
}

Stmt Foresight::slice(const Stmt& block, FunctionRef<Stmt(const Stmt&)> pick, const Nodes& locals,
                      bool& is_needed) const {
  Stmts kept;
  for (const Stmt& item : statements_of(block)) {
    if (!reaches(item)) continue;
    const auto* alloc = item.as<Alloc>();
    const auto* write = item.as<Store>();
    const auto* jump = item.as<Jump>();
    const NodeKind kind = item.kind();
    if (const Stmt picked = pick(item)) {
      kept.push_back(picked);
      is_needed = true;
    } else if (kind == NodeKind::If || kind == NodeKind::For || kind == NodeKind::While) {
      bool is_needed_inside = false;
      const Stmt inside =
          map_child_stmts(item, [&](const Stmt& body) { return slice(body, pick, locals, is_needed_inside); });
      if (is_needed_inside || jumps_out(inside)) kept.push_back(as_serial(inside));
      is_needed = is_needed || is_needed_inside;
    } else if (write != nullptr && locals.contains(write->buffer->data.get())) {
      kept.push_back(item);
      is_needed = true;
    } else if (jump != nullptr || can_repeat(item) ||
               (alloc != nullptr && locals.contains(alloc->buffer->data.get()))) {
      kept.push_back(item);
    }
  }
  return seq(kept);
}

}  // namespace tilec
