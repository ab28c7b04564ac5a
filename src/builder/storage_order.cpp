// A layout on a global tensor or a shared tile, which moves its elements.

#include <bit>

#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/builder/state.h"
#include "tilec/ir/printer.h"

namespace tilec::T {
namespace {

/// An upper bound of an index made of nonnegative terms, given the greatest value of each variable.
Expr greatest(const Expr& index, const Substitution& greatest_values, const Span& span) {
  const auto varies = [&](const Object& node) { return greatest_values.contains(node.get()); };
  if (varies(index)) return downcast<Expr>(greatest_values.at(index.get()));
  if (!contains(index, varies) && constant_of(index).value_or(0) >= 0) return index;
  if (const auto* step = index.as<Binary>()) {
    Expr a = greatest(step->a, greatest_values, span);
    const Expr b = greatest(step->b, greatest_values, span);
    const bool is_fixed = !contains(step->b, varies);
    if (step->op == BinaryOp::Add || step->op == BinaryOp::Mul || step->op == BinaryOp::Shl)
      return binary(step->op, a, b);
    if ((step->op == BinaryOp::FloorDiv || step->op == BinaryOp::Shr) && is_fixed) return binary(step->op, a, b);
    if (step->op == BinaryOp::Sub) return is_fixed ? a - b : a;
    if (step->op == BinaryOp::FloorMod) return constant_of(a) ? minimum(a, b - 1) : b - 1;
    if (step->op == BinaryOp::BitAnd) return minimum(a, b);
    if ((step->op == BinaryOp::BitXor || step->op == BinaryOp::BitOr) && constant_of(a) && constant_of(b)) {
      return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*constant_of(a) | *constant_of(b)) + 1) - 1);
    }
  }
  throw error(span, "cannot find the range of the storage index {}", to_script(index));
}

}  // namespace

std::optional<Placement> placement_of(const Buffer& tile, const Vars& indices, const Exprs& stored_at) {
  constexpr int64_t kMostPlaces = int64_t{1} << 20;
  const std::vector<int64_t> shape = constant_extents(tile->shape);
  if (indices.size() != shape.size() || stored_at.empty() || constant_of(product(tile->shape)) > kMostPlaces)
    return std::nullopt;
  Placement placement{.extents = std::vector<int64_t>(stored_at.size())};
  std::vector<int64_t> places;
  std::vector<int64_t> index(shape.size());
  for (size_t axis = 1; axis > 0;) {
    for (size_t n = 0; n < stored_at.size(); ++n) {
      const int64_t at = places.emplace_back(evaluate(stored_at[n], indices, index).value_or(-1));
      if (at < 0 || at >= kMostPlaces) return std::nullopt;
      placement.extents[n] = std::max(placement.extents[n], at + 1);
    }
    for (axis = index.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1];) index[--axis] = 0;
  }
  double size = 1;
  for (const int64_t extent : placement.extents) size *= static_cast<double>(extent);
  if (size > kMostPlaces) return std::nullopt;
  for (size_t first = 0; first < places.size(); first += stored_at.size())
    placement.offsets.push_back(
        SharedLayout().offset(placement.extents, std::span(places).subspan(first, stored_at.size())));
  return placement;
}

void Builder::set_storage_order(const Buffer& tensor, const Vars& indices, const Exprs& stored_at) {
  const auto placement = is_shared(tensor->scope) ? placement_of(tensor, indices, stored_at) : std::nullopt;
  if ((tensor->scope != Scope::Global && !placement) || !tensor->strides.empty() ||
      indices.size() != tensor->shape.size()) {
    throw error(span(), "a layout of {} axes does not fit '{}' {}", indices.size(), tensor->name,
                show_shape(tensor->shape));
  }
  Substitution greatest_values;
  for (size_t axis = 0; axis < indices.size(); ++axis) greatest_values[indices[axis].get()] = tensor->shape[axis] - 1;
  const Expr size = product(tensor->shape);
  Expr offset = make_int(size.dtype(), 0);
  Exprs extents;
  for (const Expr& index : stored_at) {
    extents.push_back(placement ? Expr(placement->extents[extents.size()])
                                : greatest(index, greatest_values, span()) + 1);
    offset = offset * extents.back() + index;
  }
  if (!placement && constant_of(not_equal(product(extents), size)) == 1) {
    throw error(span(), "this layout stores '{}' {} as {}, which is another size", tensor->name,
                show_shape(tensor->shape), show_shape(extents));
  }
  const auto is_same = [&](const StorageOrder& order) { return order.tensor.same_as(tensor); };
  const auto earlier = std::ranges::find_if(state_->storage_orders, is_same);
  if (earlier == state_->storage_orders.end())
    return state_->storage_orders.push_back(
        {tensor, indices, offset, placement ? Expr(*constant_of(product(extents))) : size});
  Substitution renaming;
  for (size_t axis = 0; axis < indices.size(); ++axis) renaming[indices[axis].get()] = earlier->indices[axis];
  if (constant_of(difference(substitute(offset, renaming), earlier->offset)) != 0) {
    throw error(span(), "'{}' already has another layout in this function", tensor->name);
  }
}

Stmt apply_storage_order(const Stmt& body, const StorageOrder& order) {
  BufferNode fields = *order.tensor;
  const bool is_global = fields.scope == Scope::Global;
  if (is_global) fields.name += "_stored";
  fields.shape = {order.size};
  const Buffer flat(std::move(fields), order.tensor.span());
  const auto redirect = [&]<class Access>(const Access* access, const Object& node) -> Object {
    if (access == nullptr || !access->buffer.same_as(order.tensor)) return node;
    Substitution values;
    for (size_t axis = 0; axis < order.indices.size(); ++axis)
      values[order.indices[axis].get()] = cast(DType::Int32, access->indices[axis]);
    Access moved = *access;
    moved.buffer = flat;
    const Expr offset = substitute(order.offset, values);
    moved.indices = {is_global ? if_then_else(is_inside(order.tensor, access->indices), offset, -1) : offset};
    return std::conditional_t<is_expr(Access::kKind), Expr, Stmt>(std::move(moved), node.span());
  };
  const Object expanded = rewrite_objects(body, [&](const Object& node) {
    return is_tile_op(node.kind()) && mentions(node, order.tensor) ? as_parallel_loop(node) : node;
  });
  const Object moved = rewrite_objects(expanded, [&](const Object& node) {
    switch (node.kind()) {
      case NodeKind::Load: return redirect(node.as<Load>(), node);
      case NodeKind::Address: return redirect(node.as<Address>(), node);
      case NodeKind::Store: return redirect(node.as<Store>(), node);
      default: return redirect(node.as<Atomic>(), node);
    }
  });
  if (!is_global) return substitute(downcast<Stmt>(moved), order.tensor, flat);
  // The view comes first, or else right after the statement that makes the tensor.
  Stmts stmts = statements_of(downcast<Stmt>(moved));
  const auto made = std::ranges::find_if(stmts, [&](const Stmt& stmt) {
    return (stmt.as<Alloc>() != nullptr || stmt.as<View>() != nullptr) && mentions(stmt, order.tensor);
  });
  stmts.emplace(made == stmts.end() ? stmts.begin() : made + 1, View{flat}, order.tensor.span());
  return seq(stmts);
}

}  // namespace tilec::T
