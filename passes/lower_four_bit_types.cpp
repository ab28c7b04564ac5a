#include "passes/passes.h"
#include "src/four_bit/lowering.h"

namespace tilec {

/// Decides which 4-bit buffers stay packed, and writes out their packing and unpacking. It runs first, so that these
/// loops get layouts and are scheduled like any others; a back end later gives them its packed conversions.
Pass passes::lower_four_bit_types() {
  return {.name = "LowerFourBitTypes",
          .summary = "turns 4-bit buffers into bytes or wider types, and writes out their conversions",
          .needs = {Form::Tile},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& /*context*/) { return tilec::lower_four_bit_types(func); })};
}

}  // namespace tilec
