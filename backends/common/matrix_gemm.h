#pragma once

#include <functional>

#include "backends/common/warp_split.h"

// A gemm on any matrix unit that multiplies square tiles held in the registers of one warp.

namespace tilec {

/// One step along the depth. The layouts are over the lanes of a warp, with registers in the instructions' order.
struct MatrixStep {
  DType a_type;
  DType b_type;
  DType c_type;
  FragmentLayout a;  ///< rows by depth
  FragmentLayout b;  ///< columns by depth
  FragmentLayout c;  ///< rows by columns
  /// The instructions of a step, which take equal shares of the registers of `a` and `b`.
  int64_t instructions = 1;
  /// c += a @ b, given the addresses of the first registers.
  std::function<Stmt(const Expr& c, const Expr& a, const Expr& b)> multiply;

  /// How a fragment holds A, if not as `a`, and how the registers of `a` are `put` together from a lane's `own`.
  std::optional<FragmentLayout> held_a;
  Stmt (*gather_a)(const Expr& lane, FunctionRef<Expr(const Expr& reg)> own,
                   FunctionRef<Stmt(const Expr& reg, const Expr& value)> put) = nullptr;

  int64_t tile() const { return c.shape()[0]; }
  int64_t depth() const { return a.shape()[1]; }
};

/// The steps for a gemm's types, the best first. Their `c` must not depend on where the operands are, or how they lie.
using FindMatrixSteps = std::vector<MatrixStep> (*)(const Gemm& gemm, const Site& site);

/// The variant for targets of that kind that have `feature`. Of the steps that divide a gemm, it takes the first that
/// gives the accumulator the layout which it has already, or else the first.
Variant matrix_gemm(const std::string& target_kind, const std::string& name, const std::string& feature,
                    FindMatrixSteps find_steps);

/// The narrowest of float16, bfloat16 and float32 that holds every value of both operands, if the gemm is one of floats
/// that float32 can accumulate.
std::optional<DType> exact_operand_type(const Gemm& gemm);

}  // namespace tilec
