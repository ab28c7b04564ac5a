#pragma once

#include "backends/common/matrix_model.h"
#include "tilec/ir/expr.h"
#include "tilec/ir/target.h"

// The products of AMD's matrix cores, and where their elements lie.

namespace tilec::rocm {

enum class Family : uint8_t { Cdna, Rdna3, Rdna4 };

/// `size` x `depth` by `depth` x `size`, for one pair of types. Its shape is as in the name of Clang's built-in.
struct MatrixInstruction {
  std::string_view op;  ///< "tvm_mfma", "tvm_rdna_wmma" or "mfma_scaled"
  std::string shape;
  std::string_view feature;
  Family family;
  DType a;  ///< in a scaled product, uint8 holds two float4
  DType b;
  int size;
  int depth;

  bool is_wmma() const { return family != Family::Cdna; }
  bool is_scaled() const { return op == "mfma_scaled"; }
  int lanes() const { return is_wmma() ? 32 : 64; }
  DType accumulator() const { return is_float(a) || is_scaled() ? DType::Float32 : DType::Int32; }
  /// The elements that one lane holds.
  int operand_count() const { return family == Family::Rdna3 ? depth : size * depth / lanes(); }
  int accumulator_count() const { return size * size / lanes(); }

  /// The row and depth of a lane's element of A, or the column and depth of one of B, whose type is `dtype`.
  MatrixPlace operand_place(DType dtype, int lane, int element) const;
  MatrixPlace result_place(int lane, int element) const;
};

/// For each pair of types, the deeper instructions come first.
const std::vector<MatrixInstruction>& matrix_instructions();

/// One of that shape, for any types or for these. Throws a Diagnostic, to follow the op's name, if there is none.
const MatrixInstruction& instruction_named(std::string_view op, std::string_view shape);
const MatrixInstruction& instruction_named(std::string_view op, std::string_view shape, DType a, DType b);

/// Those without scales that the target has for the types.
std::vector<const MatrixInstruction*> instructions_for(const Target& target, DType a, DType b);

}  // namespace tilec::rocm
