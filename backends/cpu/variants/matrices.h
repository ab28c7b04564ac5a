#pragma once

#include "tilec/dispatch/dispatcher.h"
#include "tilec/ir/operators.h"
#include "tilec/support/function_ref.h"

// Regions whose last two axes are a matrix of constant size, as the block ops need them.

namespace tilec::cpu {

inline int64_t rows_of(const Region& matrix) { return *constant_of(matrix->extents[matrix->extents.size() - 2]); }
inline int64_t columns_of(const Region& matrix) { return *constant_of(matrix->extents.back()); }
/// Elements between one row and the next, within a panel if the buffer has panels.
Expr row_stride_of(const Region& matrix);
Expr address_in(const Region& matrix, const Expr& row, const Expr& column);
Region part_of(const Region& matrix, const Expr& row, const Expr& column, int64_t rows, int64_t columns);

/// Calls `body` with the start and size of each run of `step` within `extent`; the last may be shorter.
Stmt in_runs(const std::string& name, int64_t extent, int64_t step, FunctionRef<Stmt(const Expr&, int64_t)> body);

/// A condition under which the matrix lies within its buffer, with contiguous rows. It is a constant if that is known.
Expr lies_in_rows(const Region& matrix, const Site& site);
/// Gives `use` the matrix itself where `stays` holds, and elsewhere a dense copy of type `dtype`.
Stmt in_place_or_copied(const Region& matrix, const Expr& stays, DType dtype, FunctionRef<Stmt(const Region&)> use);

/// Fills `dst`, which is local, with `src` or with its transpose. If it is `paired`, each word of `dst` takes the
/// elements of two rows of that. Panels of `dst` must be as wide as a vector.
Stmt pack_matrix(const Region& dst, const Region& src, bool transposes, bool paired, const Site& site);

}  // namespace tilec::cpu
