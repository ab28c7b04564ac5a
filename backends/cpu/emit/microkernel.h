#pragma once

#include "backends/cpu/emit/code.h"
#include "backends/cpu/ops/block_product.h"

namespace tilec::cpu {

/// The evaluated operands of a BlockProduct.
struct ProductOperands {
  DType dtype;
  Value c;
  Value a;
  Value b;
  Value clear;
};

/// A loop over the depth that keeps all of the block's sums in vectors of `vector_bytes`.
void emit_block_product(const BlockProduct& product, const ProductOperands& operands, int64_t vector_bytes);

}  // namespace tilec::cpu
