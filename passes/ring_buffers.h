#pragma once

#include "tilec/ir/rewrite.h"
#include "tilec/pass/pass.h"

namespace tilec {

/// Gives each buffer one slot for each stage, along a new first axis.
class RingBuffers {
 public:
  RingBuffers(const std::vector<Buffer>& buffers, int64_t stages);

  Stmt allocations() const;
  /// The Address of the ring that stands for one of the buffers.
  Expr start_of(const Buffer& single) const;
  /// `stmt` with each use of a buffer turned into a use of that slot of its ring.
  Stmt in_slot(const Stmt& stmt, const Expr& slot) const;

 private:
  std::vector<std::pair<Buffer, Buffer>> rings_;
};

/// `body` without the statements in `removed`.
Stmt without_statements(const Stmt& body, const Stmts& removed);

/// Whether each launch of a tile-form function stays within the target's shared memory, once it is lowered.
bool fits_shared_memory(const PrimFunc& func, const PassContext& context);

/// Whether `after` fits, and leaves room for as many blocks on a processor as `before`, or for two.
bool keeps_occupancy(const PrimFunc& before, const PrimFunc& after, const PassContext& context);

}  // namespace tilec
