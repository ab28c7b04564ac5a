#pragma once

#include "passes/schedule/budget.h"
#include "passes/schedule/survey.h"

namespace tilec {

// The parts of the scheduler that can be skipped by name.
inline constexpr const char* kPromoteLoops = "PromoteLoops";
inline constexpr const char* kSpecializeWarps = "SpecializeWarps";
inline constexpr const char* kPersistBlocks = "PersistBlocks";
inline constexpr const char* kRotateLoops = "RotateLoops";
inline constexpr const char* kOverlapGemms = "OverlapGemms";
inline constexpr const char* kDetachGemms = "DetachGemms";
inline constexpr const char* kPairBlocks = "PairBlocks";

/// What a schedule may use. A search starts with all of it, and gives things up until the result fits.
struct Allowance {
  // These take shared memory.
  bool persistence = true;
  int64_t most_slots = 64;
  bool doubled_tiles = true;
  size_t single_slots = 0;  ///< how many rings, from the last, have one
  bool producer = true;
  bool rings = true;
  // These take registers.
  bool register_loads = true;
  bool late_steps = true;
  bool reordering = true;
};

/// The best schedule within the allowance. Whether it fits shows once it is written out. Adds a remark to `reasons` for
/// each load or loop that does not get the best that the target has.
Schedule search_schedule(const Survey& survey, const Budget& budget, const Allowance& allowance,
                         const Machinery& machinery, const PassContext& context, std::vector<Remark>& reasons);

}  // namespace tilec
