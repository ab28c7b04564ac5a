#pragma once

#include <string>
#include <string_view>

#include "tilec/ir/target.h"

namespace tilec::cpu {

/// A level of an instruction set.
struct Architecture {
  std::string_view name;
  std::string_view alias;
  const char* triple;
  const char* llvm_cpu;
  int64_t vector_bytes;
  int64_t vector_registers;
  int64_t cache_bytes;  ///< the second level's, as is usual for such a core
  /// "halves" converts float16, "fma" fuses products and sums, and "masks" has accesses to only some lanes.
  /// "dot_int16" and "dot_bfloat16" add the products of pairs of those types to 32-bit sums.
  std::string_view features;
  const char* llvm_features = "";

  bool has(std::string_view feature) const { return features.find(feature) != std::string_view::npos; }
};

/// By name or alias; an empty name gives the best that this machine runs. Throws UsageError.
const Architecture& find_architecture(std::string_view name);
Target target_of(const Architecture& architecture);

/// How many iterations of an elementwise loop run at once: two vectors of 32-bit elements.
inline int64_t lanes_of(const Target& target) { return target.vector_bytes / 2; }

/// Text that every object holds, so that a loader can tell what it was built for.
std::string marker_of(const Architecture& architecture);
/// Throws Unavailable if this machine lacks the instructions of `object`.
void require_runs_here(const std::string& object);

}  // namespace tilec::cpu
