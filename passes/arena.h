#pragma once

#include <vector>

#include "tilec/ir/stmt.h"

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

/// Works on any form.
ArenaPlan plan_arena(const Launch& launch);

}  // namespace tilec
