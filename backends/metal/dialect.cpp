#include "backends/metal/dialect.h"

#include "tilec/script/dialect.h"

namespace tilec::metal {
namespace {

constexpr const char* kInstructions[] = {"make_filled_simdgroup_matrix",
                                         "simdgroup_load",
                                         "simdgroup_store",
                                         "simdgroup_multiply_accumulate",
                                         "cooperative_tensor_fill",
                                         "cooperative_tensor_load",
                                         "cooperative_tensor_store",
                                         "cooperative_tensor_multiply_accumulate"};

}  // namespace

void register_dialect() {
  for (const char* name : kInstructions) register_opaque_instruction("metal", name);
}

}  // namespace tilec::metal
