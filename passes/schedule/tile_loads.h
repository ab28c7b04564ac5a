#pragma once

#include <string>

#include "passes/schedule/foresight.h"
#include "passes/schedule/schedule.h"

// The statements that bring tiles in from tensors, and how long what they bring is used.

namespace tilec {

/// What a parallel loop stores, if it only fills the last axes of a shared buffer with elements of a tensor or with
/// zeros.
struct Gather {
  Buffer dst;
  Exprs slot;  ///< the indices of the other axes
  Load src;
  Expr condition;  ///< under which `src` is read
};
std::optional<Gather> as_gather(const Parallel& loop);

/// The buffer that a copy or a gather from global to shared memory writes. Null for any other statement.
Buffer filled_by(const Stmt& stmt);

/// A load's lease runs to the last of the statements after it that read what it brought. This is their number.
size_t lease_length(const Stmts& items, size_t load, const Buffer& tile);

/// Why the load at that place of a block in `kernel` cannot have a slot of its own, or nothing.
std::string obstacle_to_slot(const Stmts& items, size_t load, const Stmt& kernel);

/// The rings that take the reads of tensors in a tile op or a loop through registers, as far as `ahead` knows where it
/// reads. The last one's `rest` does what remains.
std::vector<Ring> split_through_registers(const Stmt& op, const Foresight& ahead);

}  // namespace tilec
