#pragma once

#include <optional>

#include "tilec/ir/op.h"
#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// A gemm micro-kernel: c += a @ b on a block of `c` small enough for the vector registers. `c` has 32 or 64 bits and
/// contiguous rows, and the others' elements are converted to its type. Strides count elements.
///
/// It is written `T.cpu_block_product(c, a, b, clear, rows, columns, depth, c_stride, a_row_stride, a_depth_stride,
/// b_stride)`, or with the name of another form.
struct BlockProduct {
  enum class Form : uint8_t {
    Outer,  ///< `cpu_block_product`: each row of `b` is contiguous, and is one step of the depth
    Pairs,  ///< `cpu_block_pairs`: so, but its uint32 words each hold two steps, of the 16-bit type of `a`
    Dots,   ///< `cpu_block_dots`: each row of `b` is a column of the product
  };

  Form form = Form::Outer;
  Expr c;  ///< the Address of the first element, as are the next two
  Expr a;
  Expr b;
  Expr clear;  ///< whether to start from zero instead of reading `c`
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t c_stride = 0;
  Expr a_row_stride;
  Expr a_depth_stride;  ///< 1 in all but the outer form
  Expr b_stride;

  /// Nothing for any other expression.
  static std::optional<BlockProduct> from(const Object& expr);
  Stmt to_statement() const;
};

std::vector<Op> block_product_ops();

}  // namespace tilec::cpu
