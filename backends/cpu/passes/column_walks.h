#pragma once

#include <unordered_set>

#include "tilec/ir/stmt.h"

namespace tilec::cpu {

/// The loops in which a block reads a narrow strip of each row of a large tensor, beside its neighbours' strips. Memory
/// delivers such pieces slowly, so neighbours do better to walk down together.
struct ColumnWalks {
  /// With each such loop cut into steps of a few rows, for which sums stay in registers.
  Launch launch;
  std::unordered_set<const Node*> steps;  ///< the variables that count those steps
  int64_t strip_bytes = 0;                ///< of the narrowest; 0 if there is no such loop
};

/// For neighbours along the first axis of the grid.
ColumnWalks find_column_walks(const Launch& launch);

}  // namespace tilec::cpu
