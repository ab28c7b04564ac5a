#pragma once

#include "backends/common/portable_emitter.h"
#include "tilec/ir/op.h"

namespace tilec::rocm {

/// An instruction: the op with its model, and how it is written in HIP.
struct Intrinsic {
  Op op;
  std::string feature;        ///< that the target must have
  std::string architectures;  ///< that have it, for messages
  std::string (*emit)(const Call& applied, PortableEmitter& out);
};

const std::vector<Intrinsic>& all_intrinsics();

/// A product of 16 x `depth` by `depth` x 16, named as in Clang's built-in and in the first argument of its op.
struct MatrixInstruction {
  std::string_view op;  ///< "tvm_mfma" or "tvm_rdna_wmma"
  std::string_view shape;
  std::string_view feature;
  DType operand;
  DType accumulator;
  int64_t depth;

  bool is_wmma() const { return op == "tvm_rdna_wmma"; }
  int64_t lanes() const { return is_wmma() ? 32 : 64; }
  /// The elements that one lane holds.
  int64_t operand_count() const { return is_wmma() ? depth : depth / 4; }
  int64_t accumulator_count() const { return 256 / lanes(); }
  bool takes(DType dtype) const {
    return dtype == operand || (is_wmma() && operand == DType::Int8 && dtype == DType::UInt8);
  }
};

/// Throws a Diagnostic, to follow the op's name, if there is none.
const MatrixInstruction& instruction_named(std::string_view op, const Expr& shape);
/// Null if the target has none for operands of that type.
const MatrixInstruction* instruction_for(const Target& target, DType operand);

}  // namespace tilec::rocm
