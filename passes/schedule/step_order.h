#pragma once

#include "passes/schedule/foresight.h"
#include "passes/schedule/schedule.h"

namespace tilec {

/// Roughly how many cycles a statement keeps a processor busy.
int64_t cycles_of(const Stmt& stmt, int64_t threads, const MatrixUnit* unit);

/// Whether a statement of a loop's body only names something, and so stands before the steps.
bool is_definition(const Stmt& stmt, const Foresight& ahead);

struct StepOrder {
  std::vector<Placement> placements;  ///< empty for that of the source
  std::vector<Buffer> doubled;
};

struct OrderRequest {
  const Stmt& loop;
  const Launch& launch;
  const Uniformity& uniformity;
  ThreadRange threads;
  const MatrixUnit* unit;  ///< null if no gemm runs beside the threads
  /// The statements of the body that only fill a ring, and need no place of their own.
  Stmts ring_loads;
  bool may_be_late = false;
  bool may_double = false;
};

/// The order in which the threads wait least for the matrix unit, and it for them.
StepOrder order_steps(const OrderRequest& request);

}  // namespace tilec
