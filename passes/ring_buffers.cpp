#include "passes/ring_buffers.h"

#include "passes/arena.h"
#include "passes/passes.h"

namespace tilec {
namespace {

Exprs prefixed(const Expr& first, Exprs rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

int64_t largest_arena(const Object& root) {
  int64_t bytes = 0;
  for_each<Launch>(root,
                   [&](const Launch& launch, const Object&) { bytes = std::max(bytes, plan_arena(launch).bytes); });
  return bytes;
}

}  // namespace

RingBuffers::RingBuffers(const std::vector<Buffer>& buffers, int64_t stages) {
  for (const Buffer& single : buffers) {
    BufferNode ring = *single;
    ring.data = Var(single->name, DType::Handle, single.span());
    ring.shape = prefixed(stages, ring.shape);
    ring.unordered = false;  // the user's barriers know nothing of the slots
    rings_.emplace_back(single, Buffer(std::move(ring), single.span()));
  }
}

Stmt RingBuffers::allocations() const {
  Stmts allocations;
  for (const auto& [single, ring] : rings_) allocations.emplace_back(Alloc{ring}, ring.span());
  return seq(allocations);
}

Expr RingBuffers::start_of(const Buffer& single) const {
  const Buffer& ring =
      std::ranges::find(rings_, single.get(), [](const auto& pair) { return pair.first.get(); })->second;
  return Address{ring, Exprs(ring->shape.size(), Expr(0))};
}

Stmt RingBuffers::in_slot(const Stmt& stmt, const Expr& slot) const {
  const auto redirect = [&](const Object& node) -> Object {
    for (const auto& [single, ring] : rings_) {
      const auto uses = [&, &single = single](const auto* access) {
        return access != nullptr && access->buffer.same_as(single);
      };
      if (const auto* read = node.as<Load>(); uses(read))
        return Expr(Load{ring, prefixed(slot, read->indices)}, node.span());
      if (const auto* place = node.as<Address>(); uses(place))
        return Expr(Address{ring, prefixed(slot, place->indices)}, node.span());
      if (const auto* region = node.as<RegionNode>(); uses(region)) {
        return Region({ring, prefixed(slot, region->mins), prefixed(1, region->extents)}, node.span());
      }
    }
    return node;
  };
  return Stmt(rewrite_objects(stmt, redirect).get());
}

Stmt without_statements(const Stmt& body, const Stmts& removed) {
  Substitution nothing;
  for (const Stmt& stmt : removed) nothing[stmt.get()] = seq({});
  return substitute(body, nothing);
}

bool keeps_occupancy(const PrimFunc& before, const PrimFunc& after, const PassContext& context) {
  const auto blocks = [&](const PrimFunc& func) {
    return std::min<int64_t>(resident_blocks(largest_arena(func), context.target), 2);
  };
  return blocks(after) >= blocks(before) && fits_shared_memory(after, context);
}

bool fits_shared_memory(const PrimFunc& func, const PassContext& context) {
  const int64_t limit = context.target.max_shared_bytes;
  if (limit == 0) return true;
  if (largest_arena(func) > limit) return false;
  // Only the lowering of a reduction adds scratch memory.
  if (!contains(func, [](const Object& node) { return node.kind() == NodeKind::Reduce; })) return true;
  PassContext trial = context;
  return largest_arena(passes::lower_tile_ops().run(make_module(func), trial)) <= limit;
}

}  // namespace tilec
