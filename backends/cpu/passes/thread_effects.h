#pragma once

#include <unordered_set>

#include "src/analysis/uniformity.h"

// What statements mean to the threads of a block, for running those threads one after another.

namespace tilec::cpu {

/// The variables and storages that `stmt` defines, at any depth.
std::unordered_set<const Node*> definitions_in(const Stmt& stmt);

/// The storages whose bytes are seen through an alias or an address, so that their layout matters.
std::unordered_set<const Node*> exposed_storages(const Stmt& body);

/// Whether the statement is a barrier of the block, of some of its threads or of a warp.
bool is_barrier(const Object& stmt);
bool has_return(const Stmt& body);

/// Whether a tile op is run by each thread for itself, rather than shared out among the group.
bool is_per_thread(const Stmt& tile_op, const Uniformity& uniformity);

/// Whether running the statement once does all that the threads of the group would do.
bool runs_once(const Stmt& stmt, const Uniformity& uniformity);

/// Whether each thread may run the whole statement before the next one starts it.
bool is_private(const Stmt& stmt, const Uniformity& uniformity);

/// Whether the condition or bounds of an If, For or While may differ among threads.
bool has_varying_header(const Object& stmt, const Uniformity& uniformity);
/// Whether some threads may take a jump in `body` that others do not.
bool jumps_apart(const Stmt& body, const Uniformity& uniformity);

}  // namespace tilec::cpu
