#pragma once

#include <vector>

#include "tilec/ir/machine.h"

// What the models of the tcgen05 instructions share, from the PTX ISA.
//
// Tensor memory has 128 lanes of 512 columns of 32 bits. An address has its lane in the upper 16 bits and its column in
// the lower. Each instruction takes such a number, and beside it the Address of the buffer that it means, which stands
// for the block's allocation column after column.

namespace tilec::cuda {

constexpr int kLanes = 128;
constexpr int64_t kCellBytes = 4;

/// The cell so many lanes and columns from `address`, in the block of that rank.
Pointer tensor_cell(Machine& machine, int buffer_arg, int rank, uint64_t address, int64_t lanes, int64_t columns);

/// An operand in shared memory, as its 64-bit descriptor tells it. Its start is an Address argument.
struct SharedMatrix {
  Pointer start;
  int64_t leading;
  int64_t stride;
  int64_t swizzle;  ///< bytes; 0 for none

  SharedMatrix(Machine& machine, Pointer first, uint64_t descriptor);

  /// Where the 16 bytes lie that start `along` bytes into a row. The rows of a K-major operand are its lines, and those
  /// of an MN-major one its steps of depth.
  Pointer chunk(int64_t row, int64_t along, bool is_k_major) const;
};

/// The ranks of the blocks that an instruction with that `cta_group` works on.
std::vector<int> ranks_of(Machine& machine, int64_t blocks);

}  // namespace tilec::cuda
