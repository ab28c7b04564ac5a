#pragma once

#include "backends/cuda/ops/intrinsics.h"

namespace tilec::cuda {

/// How an operand of wgmma lies at its address. In the IR it is a call of `wgmma_descriptor`, with these fields.
struct WgmmaDescriptor {
  bool transposed = false;  ///< otherwise its depth is along its rows
  int64_t swizzle = 0;      ///< in bytes; 16 is none, and 0 stands for an operand in registers
  int64_t leading = 0;      ///< the bytes between the panels of a transposed operand
  int64_t stride = 0;       ///< the bytes between groups of 8 rows
  Expr offset = 0;          ///< the bytes to add to the address, which may vary

  bool is_in_registers() const { return swizzle == 0; }
  Expr as_expr() const;
  /// Throws a Diagnostic if it is no descriptor, or one that the hardware cannot have.
  static WgmmaDescriptor of(const Expr& expr);
  /// From what the interpreter makes of that call.
  static WgmmaDescriptor of(Scalar value);
};

Intrinsic wgmma_descriptor_intrinsic();

}  // namespace tilec::cuda
