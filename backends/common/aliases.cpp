#include "backends/common/aliases.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Calls `on_barrier` and `on_access` in the order of the text.
void scan(const Stmt& body, FunctionRef<void(const Call&)> on_barrier, FunctionRef<void(const Access&)> on_access,
          FunctionRef<void(const Object&)> on_loop) {
  walk(body, [&](const Object& node) {
    const NodeKind kind = node.kind();
    if (kind == NodeKind::For || kind == NodeKind::While) on_loop(node);
    if (kind == NodeKind::Seq || kind == NodeKind::If || kind == NodeKind::For || kind == NodeKind::While) return true;
    const Call* applied = kind == NodeKind::Evaluate ? node.as<Evaluate>()->value.as<Call>() : nullptr;
    if (applied != nullptr && applied->op->effect == Effect::Barrier) on_barrier(*applied);
    for (const Access& access : accesses_of(node)) on_access(access);
    return false;
  });
}

bool are_punned(const Buffer& a, const Buffer& b) {
  if (!a->data.same_as(b->data) || a->dtype == b->dtype) return false;
  return !is_shared(a->scope) ||
         (a->byte_offset < b->byte_offset + bytes_of(b) && b->byte_offset < a->byte_offset + bytes_of(a));
}

}  // namespace

bool orders_global_memory(const Call& applied) {
  if (applied.op->name != "tvm_storage_sync") return applied.op->effect == Effect::Barrier;
  const auto* scope = applied.args[0].as<StringImm>();
  return scope != nullptr && scope->value == name_of(Scope::Global);
}

std::unordered_set<const Node*> written_before_barriers(const Stmt& body) {
  std::unordered_set<const Node*> written;
  std::unordered_set<const Node*> found;
  const auto note = [&](const Access& access) {
    const bool is_issued = access.op != nullptr && access.op->effect == Effect::Issue;
    if (access.writes && !is_issued) written.insert(access.storage());
  };
  const auto on_barrier = [&](const Call& applied) {
    if (orders_global_memory(applied)) found.merge(written);
  };
  const auto on_loop = [&](const Object& loop) {
    const auto orders = [](const Object& node) {
      return node.as<Call>() != nullptr && orders_global_memory(*node.as<Call>());
    };
    if (contains(loop, orders)) std::ranges::for_each(accesses_of(loop), note);
  };
  scan(body, on_barrier, note, on_loop);
  return found;
}

std::unordered_set<const Node*> punned_buffers(const Stmt& body) {
  std::unordered_map<const Node*, std::vector<Buffer>> used;  // by storage
  std::unordered_set<const Node*> found;
  const auto on_barrier = [&](const Call&) {
    std::erase_if(used, [](const auto& entry) { return is_shared(entry.second.front()->scope); });
  };
  const auto note = [&](const Access& access) {
    if (access.op != nullptr && !access.op->is_narrow) return;  // other ops do not go through a typed pointer
    std::vector<Buffer>& others = used[access.storage()];
    if (std::ranges::any_of(others, [&](const Buffer& other) { return other.same_as(access.buffer); })) return;
    for (const Buffer& other : others) {
      if (are_punned(other, access.buffer)) found.insert({other.get(), access.buffer.get()});
    }
    others.push_back(access.buffer);
  };
  scan(body, on_barrier, note, [](const Object&) {});
  return found;
}

}  // namespace tilec
