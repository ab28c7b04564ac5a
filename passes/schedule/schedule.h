#pragma once

#include <vector>

#include "passes/schedule/machinery.h"
#include "src/analysis/uniformity.h"

// A schedule is plain data: search.h finds one, and expand.h writes it out.

namespace tilec {

/// What brings a tile in ahead of its readers.
enum class Carrier : uint8_t {
  Producer,   ///< a thread set aside for the copy engine, which runs as far ahead as there are free slots
  Engine,     ///< the copy engine, started by the first of the readers' threads
  Queue,      ///< the readers' own asynchronous copies
  Registers,  ///< their ordinary loads, into a fragment
};

/// A statement that reads a tensor, in two parts.
struct SplitLoad {
  Stmt original;
  Stmt issue;  ///< starts to fill the ring's tile
  Stmt rest;   ///< takes the original's place; null if that only filled the tile
};

/// A tile with a slot for each iteration that is being loaded or read.
struct Ring {
  Buffer tile;
  Carrier carrier = Carrier::Queue;
  std::vector<SplitLoad> loads;  ///< one, unless a producer issues them
  int64_t slots = 1;
  /// How many iterations early a load is issued: at the start of an iteration or, if this is all the slots, after the
  /// last reader.
  int64_t lead = 1;
};

/// A load that has no ring, and is only awaited later than it is issued.
struct QueuedLoad {
  Stmt original;
  Stmt issue;
  bool may_rise;  ///< as far up its block as its dependences allow, since no other tile needs its memory meanwhile
};

struct Placement {
  size_t step;   ///< a statement of the loop's body, by its position
  bool is_late;  ///< whether it works on the iteration before
};

struct LoopSchedule {
  Stmt loop;
  ThreadRange threads;
  bool is_repeated = false;  ///< by a loop around it
  std::vector<Ring> rings;   ///< those that its own threads fill
  /// Has no definition that can be worked out ahead, which all come first, and no load of a ring, which comes just
  /// before its first reader. Empty to keep the order of the source.
  std::vector<Placement> order;
  /// Shared tiles that get a second slot, since late steps read one while the others write the next.
  std::vector<Buffer> doubled;
  /// Whether its gemms are left running until those of the next iteration have been issued.
  bool runs_on = false;

  bool has_late_steps() const { return std::ranges::any_of(order, &Placement::is_late); }
};

struct Schedule {
  std::vector<Ring> fed;  ///< by a producer; if there are none, there is no producer
  CopyEngine::Shares shares{};
  /// Whether one block for each processor takes the blocks of the grid in turn.
  bool is_persistent = false;
  /// The loops whose gemms a warp of their own starts. The block's threads only take the results, and meanwhile that
  /// warp goes on, as far ahead as the accumulators have slots.
  Stmts detached;
  int64_t accumulator_slots = 1;
  /// If persistent blocks multiply in pairs, how far apart in the grid the two are. Otherwise 0.
  int64_t partner_distance = 0;
  std::vector<LoopSchedule> loops;
  std::vector<QueuedLoad> in_place;
  bool overlaps_gemms = false;
};

/// The schedule in words: a remark for each ring and each loop.
std::vector<Remark> describe(const Schedule& schedule, const Stmt& launch, const Target& target);

}  // namespace tilec
