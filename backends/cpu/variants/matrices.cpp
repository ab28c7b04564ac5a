#include "backends/cpu/variants/matrices.h"

#include "backends/cpu/ops/block_transpose.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/arith/simplify.h"

namespace tilec::cpu {
namespace {

/// Element by element, for a part of `dst`.
Stmt pack_elements(const Region& dst, const Region& src, bool transposes, bool paired, int64_t first_row, int64_t rows,
                   int64_t first_column, int64_t columns) {
  if (rows == 0 || columns == 0) return seq({});
  return parallel_loop({rows, columns}, [&](const Exprs& at) {
    const Expr row = at[0] + first_row;
    const Expr column = at[1] + first_column;
    const auto element = [&](const Expr& step) {
      const Exprs place = transposes ? matrix_element(src, column, step) : matrix_element(src, step, column);
      const Buffer& buffer = src->buffer;
      return if_then_else(is_inside(src, place), load(buffer, place),
                          buffer->padding ? buffer->padding : make_int(buffer->dtype, 0));
    };
    const auto half = [&](int64_t n) {
      return cast(DType::UInt32,
                  reinterpret(DType::UInt16, cast(pair_type_of(src->buffer->dtype), element(row * 2 + n))));
    };
    return store(dst->buffer, matrix_element(dst, row, column),
                 paired ? half(0) | half(1) << make_int(DType::UInt32, 16) : element(row));
  });
}

Stmt transpose_squares(const Region& dst, const Region& src, bool paired, int64_t side) {
  const int64_t rows = rows_of(dst) / side * side;
  const int64_t columns = columns_of(dst) / side * side;
  const Stmt squares = in_runs("line", columns, side, [&](const Expr& column, int64_t /*side*/) {
    return in_runs("square", rows, side, [&](const Expr& row, int64_t /*side*/) {
      return BlockTranspose{.dst = address_in(dst, row, column),
                            .src = address_in(src, column, row * (paired ? 2 : 1)),
                            .side = side,
                            .paired = paired,
                            .dst_stride = row_stride_of(dst),
                            .src_stride = row_stride_of(src)}
          .to_statement();
    });
  });
  return seq({squares, pack_elements(dst, src, true, paired, rows, rows_of(dst) - rows, 0, columns),
              pack_elements(dst, src, true, paired, 0, rows_of(dst), columns, columns_of(dst) - columns)});
}

}  // namespace

Expr row_stride_of(const Region& matrix) {
  const Buffer& buffer = matrix->buffer;
  if (!buffer->shared_layout.is_row_major()) return buffer->shared_layout.panel;
  return strides_of(buffer)[buffer->shape.size() - 2];
}

Expr address_in(const Region& matrix, const Expr& row, const Expr& column) {
  return address(matrix->buffer, matrix_element(matrix, row, column));
}

Region part_of(const Region& matrix, const Expr& row, const Expr& column, int64_t rows, int64_t columns) {
  Exprs extents = matrix->extents;
  extents[extents.size() - 2] = rows;
  extents.back() = columns;
  return Region({matrix->buffer, matrix_element(matrix, row, column), extents}, matrix.span());
}

Stmt in_runs(const std::string& name, int64_t extent, int64_t step, FunctionRef<Stmt(const Expr&, int64_t)> body) {
  const int64_t runs = extent / step;
  Stmts steps;
  if (runs > 0)
    steps.push_back(loop(name, runs, LoopKind::Serial, [&](const Expr& n) { return body(n * step, step); }));
  if (extent % step > 0) steps.push_back(body(runs * step, extent % step));
  return seq(steps);
}

Expr lies_in_rows(const Region& matrix, const Site& site) {
  const Buffer& buffer = matrix->buffer;
  if (buffer->dtype == DType::Bool || !buffer->shared_layout.is_row_major()) return make_bool(false);
  const Exprs last = matrix_element(matrix, rows_of(matrix) - 1, columns_of(matrix) - 1);
  const Expr holds = logical_and(logical_and(in_bounds(buffer, matrix->mins), in_bounds(buffer, last)),
                                 equal(strides_of(buffer).back(), 1));
  return site.facts != nullptr ? simplify(holds, *site.facts) : holds;
}

Stmt in_place_or_copied(const Region& matrix, const Expr& stays, DType dtype, FunctionRef<Stmt(const Region&)> use) {
  if (constant_of(stays) == 1) return use(matrix);
  const Buffer copy =
      temporary(matrix->buffer->name + "_dense", {rows_of(matrix), columns_of(matrix)}, dtype, Scope::Local);
  const Stmt copied = Unordered{seq({Alloc{copy}, Copy{matrix, whole(copy)}, use(whole(copy))})};
  return constant_of(stays) == 0 ? copied : If{stays, use(matrix), copied};
}

Stmt pack_matrix(const Region& dst, const Region& src, bool transposes, bool paired, const Site& site) {
  const int64_t side = site.target().vector_bytes / std::max(bytes_of(dst->buffer->dtype), 4);
  if (!transposes || rows_of(dst) < side || columns_of(dst) < side || src->buffer->dtype == DType::Bool)
    return pack_elements(dst, src, transposes, paired, 0, rows_of(dst), 0, columns_of(dst));
  return in_place_or_copied(src, lies_in_rows(src, site), src->buffer->dtype,
                            [&](const Region& rows) { return transpose_squares(dst, rows, paired, side); });
}

}  // namespace tilec::cpu
