#pragma once

#include <string>
#include <vector>

#include "backends/common/c_emitter.h"
#include "tilec/ir/op.h"
#include "tilec/ir/target.h"

// The arguments of the tensor-copy ops:
//
//     tma_load(shared, tensor, swizzle bytes, mbarrier, axes...)
//     tma_multicast(shared, tensor, swizzle bytes, mbarrier, mask of ranks, axes...)
//     tma_store(shared, tensor, swizzle bytes, axes...)
//     tma_add(shared, tensor, swizzle bytes, axes...), which adds each element atomically
//     tma_load_in_pair(shared, tensor, swizzle bytes, mbarrier, axes...), which pays to the first block's mbarrier
//     tma_load_rows(shared, tensor, swizzle bytes, mbarrier, three more rows, axes...), whose box is one row
//     tma_store_rows(shared, tensor, swizzle bytes, three more rows, axes...)
//
// `tensor` is the address of its first element. Each axis, innermost first, is four arguments: its extent, its stride
// in elements, the box's extent, and where the box starts.

namespace tilec::cuda {

constexpr int kArgumentsPerAxis = 4;

/// What the host must encode for a tensor copy. Its expressions use only the device function's parameters.
struct TensorMap {
  Buffer tensor;
  int64_t swizzle_bytes = 0;
  Exprs extents;
  Exprs strides;
  std::vector<int64_t> box;

  explicit TensorMap(const Call& copy);
  bool operator==(const TensorMap& other) const;
};

inline bool is_tensor_copy(const Op& op) {
  return op.name.starts_with("tma_load") || op.name == "tma_multicast" || op.name == "tma_store" ||
         op.name == "tma_store_rows" || op.name == "tma_add";
}

/// The different maps that a launch needs. They follow the function's own parameters, in this order.
std::vector<TensorMap> tensor_maps_of(const Launch& launch);

/// A tensor copy in CUDA, given the name of the kernel parameter that holds its map.
std::string emit_tensor_copy(const Call& copy, const std::string& map, const Target& target, CEmitter& out);

}  // namespace tilec::cuda
