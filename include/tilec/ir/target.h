#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilec {

/// What is being compiled for. A back end fills it in; shared passes read the properties, never the names.
struct Target {
  std::string kind;  ///< "cpu", "cuda", "rocm", "metal", or a plug-in's own
  std::string arch;  ///< "sm_90a", "gfx942", ...; may be empty

  int64_t warp_size = 32;
  int64_t max_threads = 1024;
  int64_t max_shared_bytes = 0;  ///< for one block; 0 for no limit
  int64_t vector_bytes = 16;     ///< the widest access of one thread
  int64_t processors = 1;        ///< multiprocessors or cores
  int64_t named_barriers = 0;    ///< barriers for part of a block, numbered from 1
  std::vector<std::string> features;

  bool has(std::string_view feature) const { return std::ranges::find(features, feature) != features.end(); }
  std::string str() const { return arch.empty() ? kind : kind + ":" + arch; }
};

}  // namespace tilec
