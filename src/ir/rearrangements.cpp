#include "src/ir/rearrangements.h"

#include "tilec/ir/operators.h"

namespace tilec {
namespace {

Exprs element_in_matrix(const Region& matrix, const Expr& row, const Expr& column) {
  Exprs indices = matrix->mins;
  indices[indices.size() - 2] = indices[indices.size() - 2] + row;
  indices.back() = indices.back() + column;
  return indices;
}

Expr patch_element(const Im2col& op, const Parallel& loop, const Span& span) {
  const Buffer& image = op.src->buffer;
  const auto output_size = [&](const Expr& input) {
    return floordiv(input + 2 * op.pad - (op.kernel - 1) * op.dilation - 1, op.stride) + 1;
  };
  const Expr height = output_size(image->shape[1]);
  const Expr width = output_size(image->shape[2]);
  const Expr& channels = image->shape[3];
  const Expr pixel = op.row_step * loop.extents[0] + loop.vars[0];
  const Expr column = op.column_step * loop.extents[1] + loop.vars[1];
  const Expr tap = floordiv(column, channels);
  const Expr y = floormod(floordiv(pixel, width), height) * op.stride + floordiv(tap, op.kernel) * op.dilation;
  const Expr x = floormod(pixel, width) * op.stride + floormod(tap, op.kernel) * op.dilation;
  // Here a negative index is padding.
  Expr value(Load{image, {floordiv(pixel, height * width), y - op.pad, x - op.pad, floormod(column, channels)}}, span);
  const Expr columns = op.kernel * op.kernel * channels;
  if (constant_of(floormod(columns, loop.extents[1])) == 0) return value;
  return if_then_else(column < columns, value, make_int(image->dtype, 0));
}

}  // namespace

std::pair<Region, Region> sides_of_rearrangement(const Object& op) {
  if (const auto* turn = op.as<Transpose>()) return {turn->src, turn->dst};
  return {op.as<Im2col>()->src, op.as<Im2col>()->dst};
}

Stmt as_element_loop(const Stmt& rearrangement) {
  const Span& span = rearrangement.span();
  const auto [src, dst] = sides_of_rearrangement(rearrangement);
  const auto* patches = rearrangement.as<Im2col>();
  const Exprs& extents = (patches != nullptr ? dst : src)->extents;
  const Var i("i", DType::Int32, span);
  const Var j("j", DType::Int32, span);
  Parallel loop{{cast(DType::Int32, extents[extents.size() - 2]), cast(DType::Int32, extents.back())}, {i, j}};
  const Expr value = patches != nullptr ? patch_element(*patches, loop, span)
                                        : Expr(Load{src->buffer, element_in_matrix(src, i, j)}, span);
  const Exprs place = patches != nullptr ? element_in_matrix(dst, i, j) : element_in_matrix(dst, j, i);
  loop.body = Stmt(Store{dst->buffer, cast(dst->buffer->dtype, value, span), place}, span);
  return {std::move(loop), span};
}

}  // namespace tilec
