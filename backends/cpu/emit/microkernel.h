#pragma once

#include <map>

#include "backends/cpu/emit/expressions.h"
#include "backends/cpu/ops/block_product.h"
#include "backends/cpu/ops/block_transpose.h"

namespace tilec::cpu {

/// Block products, each shape of which is one function of the module, however often it is called.
class Microkernels {
 public:
  Microkernels(Code& code, const Architecture& architecture) : code_(code), architecture_(architecture) {}

  void emit_call(const BlockProduct& product, ExpressionEmitter& expressions);
  /// Defines those that were called. No other function may be open.
  void emit_definitions() const;

 private:
  Code& code_;
  const Architecture& architecture_;
  std::map<std::string, BlockProduct> called_;
};

void emit_block_transpose(const BlockTranspose& transpose, ExpressionEmitter& expressions,
                          const Architecture& architecture);

}  // namespace tilec::cpu
