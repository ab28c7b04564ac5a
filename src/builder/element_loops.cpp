// Tile ops written out as parallel loops, for buffers whose elements do not lie where their indices say.

#include "src/builder/state.h"
#include "src/ir/rearrangements.h"

namespace tilec::T {
namespace {

/// A parallel loop over `dst` in which `write` makes the statement for one element.
Stmt elementwise(const Object& op, const Region& dst, FunctionRef<Stmt(const Exprs&, const Exprs&)> write) {
  Parallel loop;
  for (const Expr& extent : without_ones(dst->extents)) {
    loop.extents.push_back(cast(DType::Int32, extent));
    loop.vars.emplace_back("i");
  }
  const Exprs position(loop.vars.begin(), loop.vars.end());
  const Exprs indices = element_of(dst, position);
  loop.body = write(indices, position);
  if (const Expr guard = guard_of(dst, indices); constant_of(guard) != 1) loop.body = If{guard, loop.body};
  if (loop.vars.empty()) loop = {.extents = {1}, .vars = {Var("i")}, .body = loop.body};
  return with_default_span(std::move(loop), op.span());
}

Expr read(const Region& src, const Exprs& position, DType dtype) {
  const Exprs indices = element_of(src, position);
  const Expr value = cast(dtype, Load{src->buffer, indices});
  const Expr& padding = src->buffer->padding;
  return if_then_else(guard_of(src, indices), value, padding ? cast(dtype, padding) : make_int(dtype, 0));
}

}  // namespace

Stmt as_masked_loop(const Stmt& copy, const Exprs& limits) {
  const Region& src = copy.as<Copy>()->src;
  const Region& dst = copy.as<Copy>()->dst;
  return elementwise(copy, dst, [&](const Exprs& indices, const Exprs& position) -> Stmt {
    const Expr value = masked(read(src, position, src->buffer->dtype), src->buffer, position, limits);
    return Store{dst->buffer, cast(dst->buffer->dtype, value), indices};
  });
}

Expr masked(const Expr& value, const Buffer& source, const Exprs& position, const Exprs& limits) {
  Expr is_wanted = make_bool(true);
  for (size_t axis = 0; axis < limits.size(); ++axis) {
    if (limits[axis]) is_wanted = logical_and(is_wanted, position[axis] < limits[axis]);
  }
  return if_then_else(is_wanted, value, source->padding ? source->padding : make_int(source->dtype, 0));
}

Object as_parallel_loop(const Object& node) {
  if (is_rearrangement(node.kind())) return as_element_loop(downcast<Stmt>(node));
  if (const auto* op = node.as<Copy>()) {
    return elementwise(node, op->dst, [&](const Exprs& indices, const Exprs& position) -> Stmt {
      return Store{op->dst->buffer, read(op->src, position, op->dst->buffer->dtype), indices};
    });
  }
  if (const auto* op = node.as<TileAtomic>()) {
    return elementwise(node, op->dst, [&](const Exprs& indices, const Exprs& position) -> Stmt {
      return Atomic{op->op, op->dst->buffer, read(op->src, position, op->dst->buffer->dtype), indices, op->order};
    });
  }
  if (const auto* op = node.as<Fill>()) {
    return elementwise(node, op->dst, [&](const Exprs& indices, const Exprs&) -> Stmt {
      return Store{op->dst->buffer, op->value, indices};
    });
  }
  return node;
}

}  // namespace tilec::T
