#pragma once

#include "tilec/dispatch/dispatcher.h"
#include "tilec/support/function_ref.h"

// How the warps of a group share the result of a gemm.

namespace tilec {

struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;

  explicit GemmShape(const Gemm& gemm);
  /// With the result rounded up to whole tiles.
  GemmShape padded_to(int64_t rows, int64_t columns) const;
};

/// Warps beyond `rows * columns` repeat the work of the others.
struct WarpSplit {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t warps = 1;
  int64_t first_thread = 0;
};

struct WarpTile {
  int64_t rows;
  int64_t columns;
  int64_t row_unit = 1;  ///< the number of warps along the rows is a multiple of this
};

/// The split into whole tiles under which the accumulator has the layout that it has already, or else the one that
/// keeps most warps busy and best follows the policy.
WarpSplit split_warps(const Gemm& gemm, const Site& site, const WarpTile& tile,
                      FunctionRef<FragmentLayout(const WarpSplit&)> accumulator);

}  // namespace tilec
