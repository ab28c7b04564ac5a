#include "backends/cuda/variants/warp_tiling.h"

#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

int64_t extent_from_end(const Region& region, size_t place) {
  return *constant_of(region->extents[region->extents.size() - place]);
}

bool is_float8(DType dtype) { return dtype == DType::Float8E4M3 || dtype == DType::Float8E5M2; }

}  // namespace

GemmShape::GemmShape(const Gemm& gemm)
    : m(extent_from_end(gemm.c, 2)),
      n(extent_from_end(gemm.c, 1)),
      k(extent_from_end(gemm.a, gemm.transpose_a ? 2 : 1)) {}

FragmentLayout WarpTiling::accumulator(const GemmShape& shape) const {
  const int64_t width = shape.n / columns;
  return {{shape.m, shape.n},
          {{1, 4, 2}, {0, 8, 1}, {0, rows, kTileRows}, {1, columns, width}, {.radix = warps / (rows * columns)}},
          {{1, 2, 1},
           {0, 2, 8},
           {1, width / kTileColumns, kTileColumns},
           {0, shape.m / (kTileRows * rows), kTileRows * rows}},
          first_thread};
}

FragmentLayout WarpTiling::operand_a(const GemmShape& shape, DType dtype) const {
  const int64_t packed = 4 / bytes_of(dtype);
  return {{shape.m, shape.k},
          {{1, 4, packed}, {0, 8, 1}, {0, rows, kTileRows}, {.radix = warps / rows}},
          {{1, packed, 1},
           {0, 2, 8},
           {1, shape.k / (4 * packed), 4 * packed},
           {0, shape.m / (kTileRows * rows), kTileRows * rows}},
          first_thread};
}

WarpTiling choose_tiling(const Gemm& gemm, const Site& site, int64_t row_unit) {
  const GemmShape shape(gemm);
  const int64_t warps = site.thread_count / kWarpSize;
  std::optional<std::pair<int64_t, int64_t>> best_cost;
  WarpTiling best;
  for (int64_t rows = row_unit; rows <= warps; rows += row_unit) {
    for (int64_t columns = 1; rows * columns <= warps; ++columns) {
      if (warps % (rows * columns) != 0 || shape.m % (kTileRows * rows) != 0 || shape.n % (kTileColumns * columns) != 0)
        continue;
      const WarpTiling tiling{rows, columns, warps, site.first_thread};
      if (gemm.c->buffer->layout == tiling.accumulator(shape)) return tiling;
      int64_t preference = shape.m / rows + shape.n / columns;  // what a warp loads for each step
      if (gemm.policy == WarpPolicy::FullRow) preference = -rows;
      if (gemm.policy == WarpPolicy::FullCol) preference = -columns;
      const std::pair cost(-rows * columns, preference);
      if (!best_cost || cost <= *best_cost) std::tie(best_cost, best) = std::tie(cost, tiling);
    }
  }
  return best;
}

Verdict has_tensor_core_types(const Gemm& gemm, const Site& site) {
  const DType a = gemm.a->buffer->dtype;
  const DType b = gemm.b->buffer->dtype;
  const DType c = gemm.c->buffer->dtype;
  const bool is_wide_float = a == b && (a == DType::Float16 || a == DType::BFloat16 || a == DType::Float32);
  const bool is_byte_float = is_float8(a) && is_float8(b) && site.target().has("fp8");
  if (c == DType::Float32 && (is_wide_float || is_byte_float)) return Verdict::yes();
  if (c == DType::Float16 && a == c && b == c) return Verdict::yes();
  if (c == DType::Int32 && is_int(a) && is_int(b) && bits_of(a) == 8 && bits_of(b) == 8) return Verdict::yes();
  return Verdict::no(
      fmt::format("{} has no instruction for {} x {} into {}", site.target().arch, name_of(a), name_of(b), name_of(c)));
}

}  // namespace tilec::cuda
