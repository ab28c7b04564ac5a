#pragma once

#include <unordered_map>
#include <unordered_set>

#include "passes/schedule/schedule.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// The launch with the schedule written out in tile form: rings, the ops that order them, and waits.
Stmt expand(const Schedule& schedule, const Stmt& launch, const Machinery& machinery, const Target& target);

// The rest is for the files that `expand` is made of.

/// What they share.
struct Expansion {
  const Machinery& machinery;
  Var thread;
  Stmts allocations;                                              ///< at the start of the launch
  Stmts setup;                                                    ///< of barriers, by its first thread
  std::unordered_set<const Node*> own_barriers;                   ///< storages
  std::unordered_map<const Node*, const Node*> counted_barriers;  ///< by the storage that counts a ring's leases
  std::unordered_set<const Node*> running_on;                     ///< the variables of loops whose gemms do

  /// An array of barriers that the launch starts with.
  Buffer new_barriers(const Buffer& tile, const std::vector<int64_t>& shape);
};

struct ExpandedLoop {
  Stmt prologue;  ///< only starts loads
  Stmt rest;
};

/// `finish` is given each version of the body, and does all that is not this loop's own. Loads that a producer issues
/// are given to `mark` if they move.
ExpandedLoop expand_loop(const LoopSchedule& schedule, Expansion& expansion, FunctionRef<Stmt(const Stmts&)> finish,
                         FunctionRef<Stmt(const Stmt&)> mark);

/// A ring that a producer fills. Its loads are marked as copies that complete on `barriers`.
struct FedRing {
  Buffer slotted;
  Buffer barriers;           ///< a row for full slots and a row for empty ones
  bool is_detached = false;  ///< whether detached gemms read it, and not the block's threads
};

/// Gives the launch a producer, and leaves its own threads to wait for a slot, read it and give it back.
/// Detached loops go to a third role, and their accumulators come back to those threads as a ring's tiles do.
Launch expand_roles(const Launch& launch, const std::vector<FedRing>& rings, const Schedule& schedule,
                    Expansion& expansion, const Target& target);

/// Makes the matrix unit's gemms asynchronous, and waits for each as late as possible.
Stmt place_waits(const Launch& launch, const Expansion& expansion);

}  // namespace tilec
