#pragma once

#include <unordered_set>

#include "tilec/pass/pass.h"

// Steps of the layout passes that layout inference takes again when it has to give up on a fragment.

namespace tilec {

using StorageSet = std::unordered_set<const Node*>;

/// Makes shared buffers of the fragments on those storages.
PrimFunc move_to_shared(const PrimFunc& func, const StorageSet& storages);

/// The work of the StageOperands pass.
PrimFunc stage_tile_operands(const PrimFunc& func);

/// A layout under which both a row and a 16-byte column of the buffer spread over all banks, if it has one.
SharedLayout bank_friendly_layout(const BufferNode& buffer);

/// The bytes after which the permutation of a buffer with that layout repeats. Hardware that applies it by address
/// needs the buffer to start on such a boundary.
int64_t swizzle_alignment(const BufferNode& buffer);

/// A shared buffer with that layout, to hold a copy of `like`.
Buffer shared_copy_of(const Buffer& like);

}  // namespace tilec
