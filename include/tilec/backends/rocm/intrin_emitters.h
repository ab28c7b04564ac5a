#pragma once

#include <memory>

#include "tilec/ir/builder.h"

namespace tilec::rocm {

/// A block's product, cut into one tile for each warp. The names are TileLang's.
struct WarpTileOptions {
  DType a_dtype = DType::Float16;
  DType b_dtype = DType::Float16;
  DType accum_dtype = DType::Float32;
  bool a_transposed = false;
  bool b_transposed = false;
  int64_t block_row_warps = 2;
  int64_t block_col_warps = 2;
  int64_t warp_row_tiles = 16;  ///< the rows of one warp's tile
  int64_t warp_col_tiles = 16;
  int64_t chunk = 16;       ///< the depth of the operands in shared memory
  int64_t k_pack = 1;       ///< the instructions along the depth of one step
  bool is_m_first = false;  ///< whether neighbouring warps lie along a row
  Expr thread_var;          ///< null for the thread's number in the block
  std::string arch;         ///< such as "gfx90a"; empty for gfx942 or gfx1100, or a later one if it must be
  /// The instruction's M, N and K. If it is empty they are 16, 16 and the least K that the architecture has.
  std::vector<int64_t> mfma_shape;
  /// Whether an operand has four axes: two that count its tiles of one step, and two within a tile.
  bool a_preshuffle = false;
  bool b_preshuffle = false;
};

/// Emits the loads, matrix instructions and stores of a gemm that is scheduled by hand, on local arrays. A misuse
/// throws a Diagnostic.
class IntrinEmitter {
 public:
  /// The square tiles of a warp, their side, and the elements that a lane gives to one instruction.
  int64_t warp_rows() const;
  int64_t warp_cols() const;
  int64_t micro_size() const;
  int64_t micro_size_k() const;
  int64_t local_size_a() const;
  int64_t local_size_b() const { return local_size_a(); }
  int64_t local_size_out() const;
  int64_t threads() const;

  /// Loads step `ki` of chunk `rk` into an array of `warp_rows() * k_pack * local_size_a()` elements; likewise for B.
  /// `block` counts the blocks of rows or columns before this one in `source`.
  void ldmatrix_a(T::Builder& builder, const Buffer& a, const T::Tile& source, const Expr& ki, const Expr& rk = 0,
                  const Expr& block = 0) const;
  void ldmatrix_b(T::Builder& builder, const Buffer& b, const T::Tile& source, const Expr& ki, const Expr& rk = 0,
                  const Expr& block = 0) const;
  /// Stores the result to a matrix, as block (`pid_m`, `pid_n`) of it, or to four axes of square tiles.
  void stmatrix(T::Builder& builder, const Buffer& c, const T::Tile& destination, const Expr& pid_m = 0,
                const Expr& pid_n = 0) const;

 protected:
  IntrinEmitter(WarpTileOptions options, bool is_wmma);
  void multiply(T::Builder& builder, const Buffer& a, const Buffer& b, const Buffer& c) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// For CDNA, whose warps have 64 lanes.
class MatrixCoreIntrinEmitter : public IntrinEmitter {
 public:
  explicit MatrixCoreIntrinEmitter(WarpTileOptions options) : IntrinEmitter(std::move(options), false) {}
  /// c += a @ b for one step.
  void mfma(T::Builder& builder, const Buffer& a, const Buffer& b, const Buffer& c) const {
    multiply(builder, a, b, c);
  }
};

/// For RDNA, whose warps have 32 lanes.
class WMMAIntrinEmitter : public IntrinEmitter {
 public:
  explicit WMMAIntrinEmitter(WarpTileOptions options) : IntrinEmitter(std::move(options), true) {}
  void wmma(T::Builder& builder, const Buffer& a, const Buffer& b, const Buffer& c) const {
    multiply(builder, a, b, c);
  }
};

}  // namespace tilec::rocm
