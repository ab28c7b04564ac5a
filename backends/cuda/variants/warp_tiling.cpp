#include "backends/cuda/variants/warp_tiling.h"

#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/ir/sparsity.h"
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

Expr WarpTiling::metadata_word(const Gemm& gemm, const Expr& thread, const Expr& strip, const Expr& step) const {
  const Expr lane = floormod(thread, kWarpSize);
  const Buffer& words = gemm.metadata->buffer;
  const int64_t word_bits = bits_of(words->dtype);
  const int64_t piece_bits = std::min<int64_t>(word_bits, 16);
  const int64_t step_bits = kDepthBytes / bytes_of(gemm.a->buffer->dtype) * metadata_bits(gemm.a->buffer->dtype);
  const Expr top_row =
      (strip * rows + floormod(floordiv(thread - first_thread, kWarpSize), rows)) * kTileRows + floordiv(lane, 4);
  Expr result = make_int(DType::UInt32, 0);
  for (int64_t at = 0; at < 32; at += piece_bits) {
    const Expr row = top_row + (step_bits == 64 ? floormod(lane, 2) : Expr(at / 16)) * 8;
    const Expr bit = step * step_bits +
                     (step_bits == 64 ? floormod(floordiv(lane, 2), 2) * 32 + at : floormod(lane, 2) * 16 + at % 16);
    const Expr word = load(words, matrix_element(gemm.metadata, row, floordiv(bit, word_bits)));
    const Expr piece = cast(DType::UInt32, word >> floormod(bit, word_bits)) & ((1 << piece_bits) - 1);
    result = result | piece << at;
  }
  return result;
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
