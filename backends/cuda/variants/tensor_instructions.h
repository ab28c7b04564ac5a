#pragma once

#include "backends/cuda/variants/tile_product.h"

// What the passes for tensor memory write. They say when and where; which instructions that takes is settled here.

namespace tilec::cuda {

/// Arrives at an mbarrier once the products that the group has started are complete.
Stmt commit_products(const Expr& barrier);
/// No instructions: they tell later passes that the tile is read up to here, and that others may have its columns.
Stmt hold_tile(const Buffer& tile);
Stmt release_tile(const Buffer& tile);

/// For one warp. The address of the first column is written to `slot`, a word of shared memory.
Stmt allocate_columns(const Buffer& slot, int64_t columns, int64_t blocks);
Stmt release_columns(const Buffer& storage, const Expr& start, int64_t columns, int64_t blocks);
/// A barrier of the block or of its cluster that also orders tensor memory.
Stmt fenced_barrier(bool of_cluster);

/// 1 if the op needs the kernel's instructions to work on one block, 2 if on a pair, and otherwise 0.
int64_t blocks_needed(const Call& applied);

/// Where an op on whole tiles stands.
struct TensorSite {
  Site site;
  const Launch& launch;
  int64_t blocks;  ///< that each instruction works on
  FunctionRef<TensorPlace(const Address&)> locate;
};

/// The instructions, with their addresses and descriptors. Null for an op that is one already.
Stmt instructions_for(const Call& applied, const TensorSite& at);

}  // namespace tilec::cuda
