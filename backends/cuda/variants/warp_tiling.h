#pragma once

#include "backends/common/warp_split.h"

// How the tensor cores' register layouts extend over the warps of a group.

namespace tilec::cuda {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kTileRows = 16;
constexpr int64_t kTileColumns = 8;
/// Every matrix instruction takes this many bytes of each row of A.
constexpr int64_t kDepthBytes = 32;

/// Warps take 16-row strips in turn, and one block of columns each. A result that is not whole tiles is padded.
struct WarpTiling : WarpSplit {
  /// Registers run through one 16x8 tile, then along the columns, then down the strips.
  FragmentLayout accumulator(const GemmShape& shape) const;
  /// Registers run through one instruction's operand, then along the depth, then down the strips.
  FragmentLayout operand_a(const GemmShape& shape, DType dtype) const;
  /// A thread's metadata for one strip and step of a sparse gemm, put together from bytes or halves of the rows.
  Expr metadata_word(const Gemm& gemm, const Expr& thread, const Expr& strip, const Expr& step) const;
};

/// The tiling that the accumulator already has, or else the one that keeps most warps busy and best follows the
/// policy. The number of warps along the rows is a multiple of `row_unit`.
WarpTiling choose_tiling(const Gemm& gemm, const Site& site, int64_t row_unit = 1);

inline bool is_float8(DType dtype) { return dtype == DType::Float8E4M3 || dtype == DType::Float8E5M2; }

/// Whether the tensor cores have an instruction for the gemm's types.
Verdict has_tensor_core_types(const Gemm& gemm, const Site& site);

}  // namespace tilec::cuda
