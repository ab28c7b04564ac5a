#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "passes/sync/footprint.h"

namespace tilec {

/// A set of accesses to memory, for asking whether two threads might meet at one byte.
class Hazards {
 public:
  struct Entry {
    Buffer buffer;
    bool writes = false;
    bool is_atomic = false;
    /// (element, thread), sorted, if the thread number alone decides the element. Otherwise null.
    std::shared_ptr<const std::vector<std::pair<int64_t, int64_t>>> elements;
    /// Takes the place of `elements` in global memory.
    std::shared_ptr<const Footprint> footprint;
    /// Of an atomic. Those that combine in different ways do not commute.
    std::optional<Combiner> combiner;
    /// False for a thread's own access to global memory, until a tile op stands between it and the other access.
    bool is_ordered = true;
  };

  /// `thread` is the flat thread number, or null if there is none.
  void add(const Access& access, const Var& thread, const ThreadRange& group);
  void add(const Access& access, std::shared_ptr<const Footprint> footprint, bool is_ordered);
  void add(const Entry& entry);
  /// With `past_tile_op`, all of them are ordered.
  void add(const Hazards& others, bool past_tile_op = false);

  /// One of these and one of `later` that need a barrier between them.
  std::optional<std::pair<Entry, Entry>> conflict_with(const Hazards& later) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace tilec
