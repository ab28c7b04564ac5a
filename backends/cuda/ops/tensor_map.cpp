#include "backends/cuda/ops/tensor_map.h"

#include "backends/cuda/ops/intrinsics.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {

TensorMap::TensorMap(const Call& copy) : tensor(copy.args[1].as<Address>()->buffer), swizzle_bytes(immediate(copy, 2)) {
  for (size_t axis = copy.op->args.size(); axis + kArgumentsPerAxis <= copy.args.size(); axis += kArgumentsPerAxis) {
    extents.push_back(copy.args[axis]);
    strides.push_back(copy.args[axis + 1]);
    box.push_back(immediate(copy, axis + 2));
  }
}

bool TensorMap::operator==(const TensorMap& other) const {
  return tensor.same_as(other.tensor) && swizzle_bytes == other.swizzle_bytes && box == other.box &&
         std::ranges::equal(extents, other.extents, same_expr) && std::ranges::equal(strides, other.strides, same_expr);
}

std::vector<TensorMap> tensor_maps_of(const Launch& launch) {
  std::vector<TensorMap> maps;
  for_each<Call>(launch.body, [&](const Call& applied, const Object&) {
    if (!is_tensor_copy(*applied.op)) return;
    TensorMap map(applied);
    if (std::ranges::find(maps, map) == maps.end()) maps.push_back(std::move(map));
  });
  return maps;
}

}  // namespace tilec::cuda
