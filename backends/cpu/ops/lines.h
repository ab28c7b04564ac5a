#pragma once

#include <cstring>
#include <vector>

#include "tilec/ir/expr.h"
#include "tilec/ir/machine.h"

namespace tilec::cpu {

/// The type of the element at an Address.
inline DType type_at(const Expr& place) { return place.as<Address>()->buffer->dtype; }
inline bool is_in_tensor(const Expr& place) { return place.as<Address>()->buffer->scope == Scope::Global; }

/// For a model: `count` adjacent elements of type `dtype`.
inline std::vector<Scalar> read_line(Machine& machine, int lane, Pointer from, DType dtype, int64_t count) {
  const int size = bytes_of(dtype);
  std::vector<std::byte> bytes(count * size);
  machine.read(lane, from, bytes);
  std::vector<Scalar> line(count, Scalar{dtype, 0});
  for (int64_t n = 0; n < count; ++n) std::memcpy(&line[n].bits, &bytes[n * size], size);
  return line;
}

}  // namespace tilec::cpu
