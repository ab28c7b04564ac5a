#pragma once

#include "backends/cuda/ops/tensor_map.h"
#include "backends/cuda/runtime/driver.h"
#include "tilec/runtime/launch_plan.h"

// What the driver is told about a launch, both by the library and by ahead-of-time objects.

namespace tilec::cuda {

constexpr int kMaxDynamicSharedBytes = 8;  ///< a function attribute
constexpr int kLineOf128Bytes = 2;         ///< how a tensor copy fills the L2 cache
constexpr int64_t kLargestOuterGrid = 65535;

/// The copy engine can add three types. Of the others it only moves bits, so each goes as the unsigned integer of its
/// size.
inline int element_code(const TensorMap& map) {
  if (map.tensor->dtype == DType::Float16) return 6;
  if (map.tensor->dtype == DType::Float32) return 7;
  if (map.tensor->dtype == DType::BFloat16) return 9;
  const int size = bytes_of(map.tensor->dtype);
  return size == 8 ? 4 : size / 2;
}

inline int swizzle_code(const TensorMap& map) {
  return map.swizzle_bytes == 128 ? 3 : static_cast<int>(map.swizzle_bytes / 32);
}

inline std::vector<Driver::LaunchAttribute> launch_attributes(const DeviceFunction& function) {
  std::vector<Driver::LaunchAttribute> attributes;
  if (function.cooperative) attributes.push_back({Driver::LaunchAttribute::kCooperative, {1}});
  if (function.overlaps_previous) attributes.push_back({Driver::LaunchAttribute::kOverlapsPrevious, {1}});
  return attributes;
}

}  // namespace tilec::cuda
