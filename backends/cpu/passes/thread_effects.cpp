#include "backends/cpu/passes/thread_effects.h"

#include <array>

#include "src/analysis/accesses.h"
#include "src/ir/shuffles.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

bool has_local_region(const Stmt& tile_op) {
  return contains(tile_op, [](const Object& node) {
    const auto* region = node.as<RegionNode>();
    return region != nullptr && region->buffer->scope == Scope::Local;
  });
}

/// Whether threads must be at the same place for the node: a barrier, a shuffle or work that they share.
bool needs_company(const Object& node, const Uniformity& uniformity) {
  return is_barrier(node) || is_shuffle(node) ||
         (is_tile_op(node.kind()) && !is_per_thread(Stmt(node.get()), uniformity));
}

}  // namespace

std::unordered_set<const Node*> definitions_in(const Stmt& stmt) {
  std::unordered_set<const Node*> defined;
  walk(stmt, [&](const Object& node) {
    if (const auto* let = node.as<Let>()) defined.insert(let->var.get());
    if (const auto* atomic = node.as<Atomic>()) defined.insert(atomic->result.get());
    if (const auto* serial = node.as<For>()) defined.insert(serial->var.get());
    if (const auto* alloc = node.as<Alloc>()) defined.insert(alloc->buffer->data.get());
    if (const auto* parallel = node.as<Parallel>()) {
      for (const Var& var : parallel->vars) defined.insert(var.get());
    }
    return is_stmt(node.kind());
  });
  return defined;
}

std::unordered_set<const Node*> exposed_storages(const Stmt& body) {
  std::unordered_set<const Node*> exposed;
  walk(body, [&](const Object& node) {
    if (const auto* view = node.as<View>()) exposed.insert(view->buffer->data.get());
    if (const auto* place = node.as<Address>()) exposed.insert(place->buffer->data.get());
    return true;
  });
  return exposed;
}

bool is_barrier(const Object& stmt) {
  const auto* step = stmt.as<Evaluate>();
  return step != nullptr &&
         (is_call_with(step->value, Trait::MeetsBlock) || is_call_with(step->value, Trait::MeetsWarp));
}

bool has_return(const Stmt& body) {
  return contains(body, [](const Object& node) {
    const auto* jump = node.as<Jump>();
    return jump != nullptr && jump->kind == JumpKind::Return;
  });
}

bool is_per_thread(const Stmt& tile_op, const Uniformity& uniformity) {
  if (tile_op.kind() == NodeKind::Parallel) return false;
  const bool is_atomic = tile_op.kind() == NodeKind::TileAtomic;
  if (has_local_region(tile_op)) return is_atomic || !uniformity.is_uniform(tile_op);
  if (uniformity.is_uniform(tile_op)) return false;
  // If the operands turn out equal, repeating a copy or a fill does no harm.
  if (tile_op.kind() == NodeKind::Copy || tile_op.kind() == NodeKind::Fill) return true;
  return contains(tile_op, [&](const Object& node) {
    return node.kind() == NodeKind::VarNode && uniformity.follows_thread_number(Expr(node.get()));
  });
}

bool runs_once(const Stmt& stmt, const Uniformity& uniformity) {
  return uniformity.is_uniform(stmt) && !contains(stmt, [&](const Object& node) {
           return node.kind() == NodeKind::Atomic ||
                  (is_tile_op(node.kind()) && is_per_thread(Stmt(node.get()), uniformity));
         });
}

bool is_private(const Stmt& stmt, const Uniformity& uniformity) {
  if (jumps_out(stmt) || contains(stmt, [&](const Object& node) { return needs_company(node, uniformity); }))
    return false;
  const std::unordered_set<const Node*> defined = definitions_in(stmt);
  return std::ranges::none_of(accesses_of(stmt), [&](const Access& access) {
    if (!access.writes || access.buffer->scope == Scope::Global) return false;
    if (access.buffer->scope != Scope::Local) return stmt.kind() != NodeKind::Unordered;
    return uniformity.is_uniform(access.buffer) && !defined.contains(access.storage());  // all threads share one copy
  });
}

bool has_varying_header(const Object& stmt, const Uniformity& uniformity) {
  if (const auto* branch = stmt.as<If>()) return !uniformity.is_uniform(branch->condition);
  if (const auto* repeat = stmt.as<While>()) return !uniformity.is_uniform(repeat->condition);
  const auto* serial = stmt.as<For>();
  return serial != nullptr && (!uniformity.is_uniform(serial->min) || !uniformity.is_uniform(serial->extent));
}

bool jumps_apart(const Stmt& body, const Uniformity& uniformity) {
  return contains(
      body, [&](const Object& node) { return has_varying_header(node, uniformity) && jumps_out(Stmt(node.get())); });
}

}  // namespace tilec::cpu
