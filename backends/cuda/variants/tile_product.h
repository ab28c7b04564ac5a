#pragma once

#include "backends/cuda/variants/tensor_tiles.h"
#include "tilec/support/function_ref.h"

namespace tilec::cuda {

inline constexpr const char* kTcgen05Variant = "cuda.tcgen05";

/// The statement's fields if it is a gemm that was given to tcgen05, else null.
const Gemm* as_tensor_memory_gemm(const Object& stmt);

/// Keeps those of its operands that are in shared memory up to this point.
Stmt hold_shared_operands(const Gemm& gemm);

/// One of the gemms of "backends/cuda/ops/tile_level.h", with names for its arguments.
struct TileProduct {
  struct Scales {
    Address place;
    int64_t depth;  ///< that one scale covers
  };

  Address a;
  Address b;
  Address c;
  int64_t m;
  int64_t n;
  int64_t k;
  bool transpose_a;
  bool transpose_b;
  bool by_pair = false;
  Expr clear;
  std::vector<Scales> scales;  ///< of `a` and `b`, or none
  Expr depth_start;

  explicit TileProduct(const Call& applied);
  /// A fragment stands for a tile of its shape in tensor memory.
  explicit TileProduct(const Gemm& gemm);

  /// A tcgen05_gemm. It must have no scales.
  Stmt as_op() const;
  /// With scales, an operand of uint8 is packed float4.
  DType type_of(const Address& operand) const;
  /// The elements along the depth that one instruction takes.
  int64_t step_depth() const;
  /// Why no instruction takes its scales, or nothing.
  std::string obstacle_to_scales(const Site& site) const;
};

/// Why tcgen05.mma cannot compute it, or nothing.
std::string obstacle_to_tcgen05(const TileProduct& product, const Site& site);

/// How an instruction names an element of tensor memory.
struct TensorPlace {
  Expr buffer;
  Expr address;
};

/// The instructions, for one thread to run.
Stmt tcgen05_instructions(const TileProduct& product, FunctionRef<TensorPlace(const Address&)> locate);

}  // namespace tilec::cuda
