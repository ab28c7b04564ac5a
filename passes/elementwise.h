#pragma once

#include <optional>

#include "tilec/ir/stmt.h"

namespace tilec {

/// The parallel loop that a Copy, Fill or TileAtomic stands for, or a Parallel itself. Nothing for other statements.
std::optional<Parallel> as_parallel(const Stmt& op);

/// The same op with `layout` as its loop layout.
Stmt with_loop_layout(const Stmt& op, const std::optional<FragmentLayout>& layout);

/// The extents that are not the constant 1.
Exprs spanned_extents(const Region& region);
/// The element of `region` at `position`, which has one entry for each spanned extent.
Exprs element_of(const Region& region, const Exprs& position);
/// Whether an element of a region lies in its buffer. Accesses to global memory check that themselves.
Expr is_inside(const Region& region, const Exprs& element);
/// What a copy reads at `position`: the element, or padding.
Expr read_element(const Region& region, const Exprs& position);
/// The element of a gemm operand at a row and column.
Exprs matrix_element(const Region& region, const Expr& row, const Expr& column);

/// A parallel loop over `extents` with the body that `body` makes from its variables.
template <class Body>
Parallel parallel_loop(const Exprs& extents, const Body& body) {
  Parallel loop{.extents = extents};
  for (size_t axis = 0; axis < extents.size(); ++axis) loop.vars.emplace_back(std::string(1, "ijklmn"[axis % 6]));
  loop.body = body(Exprs(loop.vars.begin(), loop.vars.end()));
  return loop;
}

}  // namespace tilec
