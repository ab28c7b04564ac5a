#pragma once

#include "tilec/ir/op.h"
#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// The gemm micro-kernel: c += a @ b on a block of `c` small enough for the vector registers. All three have one type,
/// of 32 or 64 bits. Rows of `b` and `c` are contiguous, and strides count elements.
///
/// It is written `T.cpu_block_product(c, a, b, clear, rows, columns, depth, c_stride, a_row_stride, a_depth_stride,
/// b_stride)`, where all that follow `clear` are constants.
struct BlockProduct {
  static constexpr const char* kName = "cpu_block_product";

  Expr c;  ///< the Address of the first element, as are the next two
  Expr a;
  Expr b;
  Expr clear;  ///< whether to start from zero instead of reading `c`
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t c_stride = 0;
  int64_t a_row_stride = 0;
  int64_t a_depth_stride = 0;
  int64_t b_stride = 0;

  static BlockProduct from_arguments(std::span<const Expr> args);
  Stmt to_statement() const;
};

Op block_product_op();

}  // namespace tilec::cpu
