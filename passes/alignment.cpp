#include "passes/alignment.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/operators.h"

namespace tilec {

bool is_aligned_run(const Buffer& buffer, const Exprs& indices, int64_t width, const Facts& facts) {
  const int64_t bytes = width * bytes_of(buffer->dtype);
  if (indices.empty() || buffer->byte_offset % bytes != 0) return false;
  if (buffer->scope == Scope::Global && std::max<int64_t>(buffer->alignment, bytes_of(buffer->dtype)) % bytes != 0)
    return false;
  if (const SharedLayout& layout = buffer->shared_layout; !layout.is_row_major()) {
    return (layout.phases > 1 ? layout.chunk : layout.panel) % width == 0 &&
           facts.proves_multiple(indices.back(), width);
  }
  const Exprs strides = strides_of(buffer);
  if (constant_of(strides.back()) != 1) return false;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (!facts.proves_multiple(cast(DType::Int64, indices[axis]) * strides[axis], width)) return false;
  }
  return true;
}

bool is_aligned_in_every_row(const Buffer& buffer, const Expr& column, int64_t width, const Facts& facts) {
  Exprs indices;
  for (const Expr& extent : buffer->shape) indices.push_back(constant_of(extent) == 1 ? Expr(0) : Var("row"));
  if (indices.empty()) return false;
  indices.back() = column;
  return is_aligned_run(buffer, indices, width, facts);
}

}  // namespace tilec
