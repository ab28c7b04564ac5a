#pragma once

#include <vector>

#include "tilec/ir/machine.h"

// What the models of the warp and warpgroup matrix instructions share, from the figures of the PTX ISA.

namespace tilec::cuda {

/// Operand values, row-major. A double holds any of them, and any product, exactly.
struct Matrix {
  int rows;
  int columns;
  std::vector<double> values = std::vector<double>(static_cast<size_t>(rows) * columns);

  double& at(int row, int column) { return values[static_cast<size_t>(row) * columns + column]; }
  double at(int row, int column) const { return values[static_cast<size_t>(row) * columns + column]; }
};

/// Where the hardware puts a byte of shared memory under a swizzle of 32, 64 or 128 bytes, or of 0 for none: the bits
/// of the address from 7 up flip those from 4 up.
inline Pointer swizzled(Pointer pointer, int64_t swizzle_bytes) {
  if (swizzle_bytes != 0) pointer.offset ^= (pointer.offset >> 7 & (swizzle_bytes / 16 - 1)) << 4;
  return pointer;
}

/// `count` adjacent elements as the tensor cores see them: of a float32, only the 19 bits of a tf32. Of two
/// 4-bit elements in a byte, the low one comes first.
void read_operands(Machine& machine, int lane, Pointer from, DType dtype, int count, double* values);

/// A block scale: a float8_e8m0, or a float8_e4m3 without its sign.
double read_scale(Machine& machine, int lane, Pointer from, DType dtype);

/// `sum` plus the product of a row of `a` and a row of `b`, rounded once.
Scalar add_product(Scalar sum, const Matrix& a, int row, const Matrix& b, int column);

/// The 16 rows and 32 bytes of A that a warp holds in four registers for each lane, at Address argument `arg`.
Matrix read_a_registers(Machine& machine, int arg, DType dtype);

/// The 16 rows of twice the depth that a sparse A stands for. Each lane has a word of metadata at argument `arg`.
Matrix expand_sparse(Machine& machine, const Matrix& kept, DType dtype, int arg);

/// Adds a @ transpose(b) to the accumulator registers at Address argument `arg`, or overwrites them with it.
void accumulate(Machine& machine, int lane, int arg, const Matrix& a, const Matrix& b, bool keeps_old);

}  // namespace tilec::cuda
