#pragma once

#include <unordered_map>

#include "passes/schedule/asked_order.h"

// What the scheduler must learn from the dispatcher and from the integer facts, gathered in one walk.

namespace tilec {

/// A tile op, or a loop of single threads, that reads a tensor.
struct LoadSite {
  Stmt stmt;
  Stmts loops;  ///< those around it, outermost first
  ThreadRange threads;
  Buffer tile;  ///< the shared buffer that it only fills, or null; the rest is about that

  /// Each is empty if the load can have that.
  std::string no_slot = "nothing reads it";
  std::string no_engine;
  std::string no_queue;
  Stmt queued;  ///< what issues it to the queue
  bool is_used_later_in_block = false;

  const Node* loop() const { return loops.empty() ? nullptr : loops.back().get(); }
};

struct LoopSite {
  Stmt loop;
  ThreadRange threads;
  bool is_repeated = false;
  int64_t most_trips = 0;
  AskedPlaces asked;  ///< empty unless the user orders it
};

/// It has only what all the threads of a group run together.
struct Survey {
  Stmt launch;
  std::vector<LoadSite> loads;
  std::vector<LoopSite> loops;
};

/// One for each launch. No tile op or loop may stand in two places of `func`.
std::vector<Survey> survey_launches(const PrimFunc& func, const Machinery& machinery, PassContext& context);

/// The copy as the engine would make it.
Stmt through_engine(const Stmt& copy, const Expr& barrier);

}  // namespace tilec
