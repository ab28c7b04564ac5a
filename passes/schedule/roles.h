#pragma once

#include <string>

#include "passes/schedule/foresight.h"
#include "tilec/pass/pass.h"

// What a launch must be like to gain a producer, or to take several blocks of the grid in turn.

namespace tilec {

/// Whether the user starts or awaits asynchronous work, or signals other threads, by more than the block's barriers.
bool is_scheduled_by_hand(const Launch& launch);

/// Why no thread can be set aside as a producer, or nothing.
std::string obstacle_to_producer(const Launch& launch, const Foresight& beside, const PassContext& context);

/// Why the blocks should not be persistent, whatever their size, or nothing.
std::string obstacle_to_persistence(const Launch& launch, const Target& target);

/// One block for each processor, which loops over the grid. With a `partner_distance` they are launched in pairs, whose
/// blocks take places that far apart.
Launch with_persistent_blocks(const Launch& launch, const Target& target, int64_t partner_distance);

/// The body with each barrier of the whole block made one of its first `threads`.
Stmt with_barriers_for(int64_t threads, const Stmt& body, const Target& target);

}  // namespace tilec
