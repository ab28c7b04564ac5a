// Tile ops written out as parallel loops, for buffers whose elements do not lie where their indices say.

#include "src/ir/builder_state.h"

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

Object as_parallel_loop(const Object& node) {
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
