#include "src/packed/lowering.h"

#include "src/packed/lanes.h"
#include "tilec/ir/rewrite.h"

namespace tilec {

bool has_packed_type(const Object& node) { return is_packed_type(dtype_of(node)); }

PrimFunc lower_packed_buffers(const PrimFunc& func) {
  return contains(func, has_packed_type) ? lower_four_bit_buffers(lower_vector_buffers(func)) : func;
}

PrimFunc without_packed_types(const PrimFunc& func) {
  if (!contains(func, has_packed_type)) return func;
  const PrimFunc plain = lower_packed_buffers(func);
  return with_body(plain, unpack_values(plain->body));
}

}  // namespace tilec
