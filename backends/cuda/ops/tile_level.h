#pragma once

#include <cstdint>

// The arguments of the ops that name whole tiles, which tile_level.cpp gives a meaning and passes turn into
// instructions.

namespace tilec::cuda {

/// tcgen05_gemm(a, b, c, m, n, k, transpose a, transpose b, by a pair, clear) starts c (+)= a @ b once for its group of
/// threads. In a pair, the first block starts it for both: each has its own `a` and `c`, and half the columns of `b`.
///
/// tcgen05_gemm_blockscaled has the scales of `a` and `b` before those arguments, and after them the depth at which the
/// tiles start and how much of the depth a scale of each covers. mma_gemm_blockscaled has the same, with a fragment as
/// `c` and the scales in shared memory; in place of the pair it says whether they are in chunks. An operand of uint8
/// holds two float4 in each byte there.
enum GemmArgument : uint8_t {
  kGemmA,
  kGemmB,
  kGemmC,
  kGemmM,
  kGemmN,
  kGemmK,
  kTransposeA,
  kTransposeB,
  kByPair,
  kInChunks = kByPair,
  kClear,
  kDepthStart,
  kScaleDepthOfA,
  kScaleDepthOfB,
};
constexpr int kScaleArguments = 2;

/// Scales that cover 16 elements are unsigned float8_e4m3, and all others powers of two.
constexpr int64_t kFinestScaleDepth = 16;

}  // namespace tilec::cuda
