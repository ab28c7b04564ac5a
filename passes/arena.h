#pragma once

#include <vector>

#include "tilec/ir/stmt.h"
#include "tilec/ir/target.h"

namespace tilec {

/// Where the shared buffers of one launch lie. Two overlap only if no moment needs both.
struct ArenaPlan {
  struct Slot {
    Buffer buffer;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  std::vector<Slot> slots;
  int64_t bytes = 0;
  int64_t alignment = 16;
};

/// Works on any form. A buffer of at most `most_kept_apart` bytes overlaps no other.
ArenaPlan plan_arena(const Launch& launch, int64_t most_kept_apart = 0);

/// How many blocks with an arena of that size fit on a multiprocessor, which sets 1 KB aside for each.
inline int64_t resident_blocks(int64_t bytes, const Target& target) {
  constexpr int64_t kReservedBytes = 1024;
  return (target.max_shared_bytes + kReservedBytes) / (bytes + kReservedBytes);
}

}  // namespace tilec
