#include "backends/cuda/variants/warp_tiling.h"

#include "src/support/errors.h"

namespace tilec::cuda {

FragmentLayout WarpTiling::accumulator(const GemmShape& shape) const {
  const GemmShape padded = shape.padded_to(kTileRows, kTileColumns);
  const int64_t width = padded.n / columns;
  return {{shape.m, shape.n},
          {{1, 4, 2}, {0, 8, 1}, {0, rows, kTileRows}, {1, columns, width}, {.radix = warps / (rows * columns)}},
          {{1, 2, 1},
           {0, 2, 8},
           {1, width / kTileColumns, kTileColumns},
           {0, padded.m / (kTileRows * rows), kTileRows * rows}},
          first_thread};
}

FragmentLayout WarpTiling::operand_a(const GemmShape& shape, DType dtype) const {
  const int64_t packed = 4 / bytes_of(dtype);
  return {{shape.m, shape.k},
          {{1, 4, packed}, {0, 8, 1}, {0, rows, kTileRows}, {.radix = warps / rows}},
          {{1, packed, 1},
           {0, 2, 8},
           {1, shape.k / (4 * packed), 4 * packed},
           {0, shape.padded_to(kTileRows, kTileColumns).m / (kTileRows * rows), kTileRows * rows}},
          first_thread};
}

WarpTiling choose_tiling(const Gemm& gemm, const Site& site, int64_t row_unit) {
  const auto accumulator = [&](const WarpSplit& split) { return WarpTiling{split}.accumulator(GemmShape(gemm)); };
  return {split_warps(gemm, site, {kTileRows, kTileColumns, row_unit}, accumulator)};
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
