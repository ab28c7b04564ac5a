#include "passes/schedule/slots.h"

#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Exprs prefixed(const Expr& first, Exprs rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

}  // namespace

Buffer with_slots(const Buffer& tile, int64_t slots) {
  BufferNode fields = *tile;
  fields.data = Var(tile->name, DType::Handle, tile.span());
  fields.shape = prefixed(slots, fields.shape);
  fields.unordered = false;  // the user's barriers know nothing of the slots
  return Buffer(std::move(fields), tile.span());
}

Stmt in_slot(const Stmt& stmt, const Buffer& tile, const Buffer& slotted, const Expr& slot) {
  const auto uses_tile = [&](const auto* access) { return access != nullptr && access->buffer.same_as(tile); };
  const auto redirect = [&](const Object& node) -> Object {
    if (const auto* read = node.as<Load>(); uses_tile(read))
      return Expr(Load{slotted, prefixed(slot, read->indices)}, node.span());
    if (const auto* write = node.as<Store>(); uses_tile(write))
      return Stmt(Store{slotted, write->value, prefixed(slot, write->indices)}, node.span());
    if (const auto* place = node.as<Address>(); uses_tile(place))
      return Expr(Address{slotted, prefixed(slot, place->indices)}, node.span());
    if (const auto* region = node.as<RegionNode>(); uses_tile(region))
      return Region({slotted, prefixed(slot, region->mins), prefixed(1, region->extents)}, node.span());
    return node;
  };
  return Stmt(rewrite_objects(stmt, redirect).get());
}

Expr slot_for(const Expr& count, int64_t slots) {
  return cast(DType::Int32, floormod(count, make_int(count.dtype(), slots)));
}

Expr parity_for(const Expr& count, int64_t slots) {
  return cast(DType::Int32, floordiv(count, make_int(count.dtype(), slots))) & 1;
}

}  // namespace tilec
