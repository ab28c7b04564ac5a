#pragma once

#include <functional>
#include <vector>

#include "tilec/ir/machine.h"

// What the models of square matrix instructions share. Each says for itself which register holds which element.

namespace tilec {

struct MatrixPlace {
  int row;
  int column;
};

/// A matrix in `count` registers of each lane, at Address argument `arg`.
struct MatrixOperand {
  int arg;
  int count;
  std::function<MatrixPlace(int lane, int reg)> place;
  std::function<double(MatrixPlace)> scale{};  ///< by which each element is multiplied; may be null
  bool holds_float4 = false;                   ///< two in each byte, the low bits first
};

struct MatrixProduct {
  const char* name;
  int lanes;
  int size;
  int depth;
  MatrixOperand a;
  MatrixOperand b;
  MatrixOperand c;
  int result_arg;  ///< laid out like `c`
};

/// Faults unless a whole warp of that many lanes runs the op.
void require_warp_of(Machine& machine, int lanes, const char* name);

/// result = a @ b + c, summed exactly and rounded once. Lanes that hold the same element must agree on it.
void model_matrix_product(Machine& machine, const MatrixProduct& product);

}  // namespace tilec
