#pragma once

#include "src/interp/lanes.h"

namespace tilec::interp {

/// The blocks that run together: one, those of a cluster, or all of a cooperative launch. Their threads are numbered
/// through, with each block starting on a warp.
struct Gang {
  int blocks = 1;
  int width = 1;   ///< the threads of a block
  int stride = 1;  ///< from one block's first thread to the next one's

  int threads() const { return (blocks - 1) * stride + width; }
  int rank_of(int thread) const { return blocks == 1 ? 0 : thread / stride; }
  int within_block(int thread) const { return blocks == 1 ? thread : thread % stride; }
  Lanes lanes_of(int rank) const { return {rank * stride, rank * stride + width}; }

  /// As Lanes::str, by their numbers within the one block that they belong to.
  std::string describe(const Lanes& lanes) const {
    Lanes own;
    lanes.for_each([&](int thread) { own.append(within_block(thread)); });
    return own.str();
  }
};

}  // namespace tilec::interp
