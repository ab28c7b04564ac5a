#pragma once

#include <string>

#include "tilec/ir/expr.h"
#include "tilec/ir/target.h"

namespace tilec::cuda {

/// The op that does the same to one 16-bit float, or nothing. With "x2" after it, it takes pairs.
inline std::string instruction_for(BinaryOp op, DType dtype, const Target& target) {
  constexpr const char* kVerbs[] = {"add_", "sub_", "mul_"};
  const bool has_type = dtype == DType::Float16 || (dtype == DType::BFloat16 && target.has("bf16x2"));
  return has_type && op <= BinaryOp::Mul ? kVerbs[static_cast<int>(op)] + std::string(name_of(dtype)) : "";
}

}  // namespace tilec::cuda
