#include "passes/elementwise.h"

#include "passes/build.h"

namespace tilec {
namespace {

/// The loop over `dst` that runs what `write` makes of a position and the element of `dst` there.
Parallel over(const Region& dst, const std::optional<FragmentLayout>& layout,
              FunctionRef<Stmt(const Exprs&, const Exprs&)> write) {
  Parallel result = parallel_loop(spanned_extents(dst), [&](const Exprs& position) {
    const Exprs element = element_of(dst, position);
    return only_if(is_inside(dst, element), write(position, element));
  });
  for (Expr& extent : result.extents) extent = cast(DType::Int32, extent);
  result.loop_layout = layout;
  return result;
}

template <class N>
Stmt set_layout(const Stmt& op, const std::optional<FragmentLayout>& layout) {
  N fields = *op.as<N>();
  fields.loop_layout = layout;
  return {std::move(fields), op.span()};
}

}  // namespace

Exprs spanned_extents(const Region& region) {
  Exprs extents = region->extents;
  std::erase_if(extents, [](const Expr& extent) { return constant_of(extent) == 1; });
  return extents;
}

Exprs element_of(const Region& region, const Exprs& position) {
  Exprs element = region->mins;
  size_t next = 0;
  for (size_t axis = 0; axis < element.size(); ++axis) {
    if (constant_of(region->extents[axis]) != 1) element[axis] = element[axis] + position[next++];
  }
  return element;
}

Expr is_inside(const Region& region, const Exprs& element) {
  const Buffer& buffer = region->buffer;
  Expr inside = make_bool(true);
  if (buffer->scope == Scope::Global) return inside;
  for (size_t axis = 0; axis < element.size(); ++axis) {
    const Expr& min = region->mins[axis];
    if (constant_of(min >= 0) != 1) inside = logical_and(inside, element[axis] >= 0);
    if (constant_of(min + region->extents[axis] <= buffer->shape[axis]) != 1) {
      inside = logical_and(inside, element[axis] < buffer->shape[axis]);
    }
  }
  return inside;
}

Expr read_element(const Region& region, const Exprs& position) {
  const Buffer& buffer = region->buffer;
  const Exprs element = element_of(region, position);
  const Expr padding = buffer->padding ? buffer->padding : make_int(buffer->dtype, 0);
  return if_then_else(is_inside(region, element), load(buffer, element), padding);
}

Exprs matrix_element(const Region& region, const Expr& row, const Expr& column) {
  Exprs element = region->mins;
  element[element.size() - 2] = element[element.size() - 2] + row;
  element.back() = element.back() + column;
  return element;
}

std::optional<Parallel> as_parallel(const Stmt& op) {
  if (const auto* parallel = op.as<Parallel>()) return *parallel;
  if (const auto* copy = op.as<Copy>()) {
    return over(copy->dst, copy->loop_layout, [&](const Exprs& position, const Exprs& element) {
      return store(copy->dst->buffer, element, read_element(copy->src, position));
    });
  }
  if (const auto* fill = op.as<Fill>()) {
    return over(fill->dst, fill->loop_layout, [&](const Exprs& /*position*/, const Exprs& element) {
      return store(fill->dst->buffer, element, fill->value);
    });
  }
  if (const auto* atomic = op.as<TileAtomic>()) {
    const Buffer& dst = atomic->dst->buffer;
    return over(atomic->dst, atomic->loop_layout, [&](const Exprs& position, const Exprs& element) -> Stmt {
      return Atomic{atomic->op, dst, cast(dst->dtype, read_element(atomic->src, position)), element, atomic->order};
    });
  }
  return std::nullopt;
}

Stmt with_loop_layout(const Stmt& op, const std::optional<FragmentLayout>& layout) {
  switch (op.kind()) {
    case NodeKind::Copy: return set_layout<Copy>(op, layout);
    case NodeKind::Fill: return set_layout<Fill>(op, layout);
    case NodeKind::TileAtomic: return set_layout<TileAtomic>(op, layout);
    default: return set_layout<Parallel>(op, layout);
  }
}

}  // namespace tilec
