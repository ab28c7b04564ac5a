#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"

namespace tilec {

/// A set of accesses to shared memory, for asking whether two threads might meet at one byte.
class Hazards {
 public:
  struct Entry {
    Buffer buffer;
    bool writes = false;
    bool is_atomic = false;
    /// (element, thread), sorted, if the thread number alone decides the element. Otherwise null.
    std::shared_ptr<const std::vector<std::pair<int64_t, int64_t>>> elements;
  };

  /// `thread` is the flat thread number, or null if there is none.
  void add(const Access& access, const Var& thread, const ThreadRange& group);
  void add(const Entry& entry);
  void add(const Hazards& others);

  /// One of these and one of `later` that need a barrier between them.
  std::optional<std::pair<Entry, Entry>> conflict_with(const Hazards& later) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace tilec
