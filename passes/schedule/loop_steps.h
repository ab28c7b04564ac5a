#pragma once

#include "passes/schedule/step_order.h"
#include "src/analysis/dependences.h"

namespace tilec {

/// A statement of a loop's body that needs a place in its order.
struct LoopStep {
  size_t position;
  Stmt stmt;
  bool is_product;
  bool is_fence;  ///< whether nothing may pass it
  int64_t cycles;
  Dependences::Touches touches;
  Object defined;  ///< a variable or a buffer, or null
};

std::vector<LoopStep> steps_of(const OrderRequest& request, const Dependences& dependences);

/// Whether the late steps share no ring and no name with the early ones, and need none of their loads.
bool can_wait_for_next_iteration(std::span<const LoopStep> early, std::span<const LoopStep> late,
                                 const Stmts& ring_loads);

}  // namespace tilec
