#pragma once

#include <optional>

#include "tilec/ir/op.h"
#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// Transposes a square through the vector registers, converting to the type of `dst`. Rows of both are contiguous.
/// If it is `paired`, the rows of `src` are twice as long, and each uint32 of `dst` takes two neighbours, as
/// `pair_type_of` their type.
///
/// It is written `T.cpu_block_transpose(dst, src, side, paired, dst_stride, src_stride)`.
struct BlockTranspose {
  static constexpr const char* kName = "cpu_block_transpose";

  Expr dst;  ///< the Address of the first element, as is the next
  Expr src;
  int64_t side = 0;  ///< a power of two
  bool paired = false;
  Expr dst_stride;
  Expr src_stride;

  /// Nothing for any other expression.
  static std::optional<BlockTranspose> from(const Object& expr);
  Stmt to_statement() const;
};

constexpr DType pair_type_of(DType dtype) { return is_float(dtype) ? DType::BFloat16 : DType::Int16; }

Op block_transpose_op();

}  // namespace tilec::cpu
