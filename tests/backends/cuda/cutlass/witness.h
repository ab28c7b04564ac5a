#pragma once

#include <cstdint>
#include <vector>

#include "tilec/support/dtype.h"

namespace tilec::testing {

/// What CUTLASS computes for Blackwell, as plain numbers.
struct Witness {
  struct Instruction {
    DType a;
    DType b;
    DType scale;
    int m;
    int n;
    bool a_is_mn_major;
    bool b_is_mn_major;
    uint32_t bits;
  };

  /// One step of depth of a tile with so many lines and so much depth. Its start address is 0.
  struct Operand {
    DType dtype;
    bool is_mn_major;
    int lines;
    int depth;
    uint64_t bits;
    std::vector<int> offsets;  ///< the byte at which each element lies, line by line
  };

  /// The cell that each thread of a warp has in each of its registers, after a copy of 16 lanes twice over.
  struct Cell {
    int bits;
    int thread;
    int word;
    int lane;
    int column;
  };

  std::vector<Instruction> instructions;
  std::vector<Operand> operands;
  std::vector<Cell> cells;
  std::vector<int> lanes_of_64_rows;
  std::vector<int> lanes_of_128_rows;
  uint32_t scale_byte_1_of_a = 0;  ///< what it adds to an instruction's bits
  uint32_t scale_byte_1_of_b = 0;
  uint64_t scale_copy = 0;  ///< the descriptor of 32 rows of 16 bytes
};

Witness ask_cutlass();

}  // namespace tilec::testing
