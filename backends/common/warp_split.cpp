#include "backends/common/warp_split.h"

namespace tilec {
namespace {

int64_t extent_from_end(const Region& region, size_t place) {
  return *constant_of(region->extents[region->extents.size() - place]);
}

}  // namespace

GemmShape::GemmShape(const Gemm& gemm)
    : m(extent_from_end(gemm.c, 2)),
      n(extent_from_end(gemm.c, 1)),
      k(extent_from_end(gemm.a, gemm.transpose_a ? 2 : 1)) {}

GemmShape GemmShape::padded_to(int64_t rows, int64_t columns) const {
  GemmShape padded = *this;
  padded.m = (m + rows - 1) / rows * rows;
  padded.n = (n + columns - 1) / columns * columns;
  return padded;
}

WarpSplit split_warps(const Gemm& gemm, const Site& site, const WarpTile& tile,
                      FunctionRef<FragmentLayout(const WarpSplit&)> accumulator) {
  const GemmShape shape = GemmShape(gemm).padded_to(tile.rows, tile.columns);
  const int64_t warps = site.thread_count / site.target().warp_size;
  std::optional<std::pair<int64_t, int64_t>> best_cost;
  WarpSplit best;
  for (int64_t rows = tile.row_unit; rows <= warps; rows += tile.row_unit) {
    for (int64_t columns = 1; rows * columns <= warps; ++columns) {
      if (warps % (rows * columns) != 0 || shape.m % (tile.rows * rows) != 0 || shape.n % (tile.columns * columns) != 0)
        continue;
      const WarpSplit split{rows, columns, warps, site.first_thread};
      if (gemm.c->buffer->layout == accumulator(split)) return split;
      int64_t preference = shape.m / rows + shape.n / columns;  // what a warp loads for each step
      if (gemm.policy == WarpPolicy::FullRow) preference = -rows;
      if (gemm.policy == WarpPolicy::FullCol) preference = -columns;
      const std::pair cost(-rows * columns, preference);
      if (!best_cost || cost <= *best_cost) std::tie(best_cost, best) = std::tie(cost, split);
    }
  }
  return best;
}

}  // namespace tilec
