#pragma once

#include <string>

#include "passes/schedule/foresight.h"
#include "passes/schedule/schedule.h"

// What loops must be like for a warp of their own to start their gemms, and blocks to multiply in pairs.

namespace tilec {

/// The gemms of a loop's body.
std::vector<const Gemm*> gemms_of(const Stmt& loop);
/// Their accumulators, each once.
std::vector<Buffer> accumulators_of(const Stmt& loop);
/// Whether the first gemm on that accumulator overwrites it in the loop's first iteration.
bool clears_at_start(const Stmt& loop, const Buffer& accumulator);

/// Why a loop that only multiplies tiles of the `fed` rings needs the block's own threads, or nothing.
std::string obstacle_to_detaching(const Stmt& loop, const Launch& launch, const std::vector<Ring>& fed);

/// How far apart in the grid the blocks are that load the same B for all the schedule's detached gemms, if every block
/// has such a partner. Otherwise 0.
int64_t distance_to_partner(const Schedule& schedule, const Launch& launch);

/// The load of the half of a B that the block of that rank holds.
Copy half_of_load(const Copy& load, const Buffer& half, const Expr& rank);

}  // namespace tilec
