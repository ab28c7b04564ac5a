#include "passes/passes.h"
#include "src/packed/lowering.h"

namespace tilec {

/// Decides how vectors and 4-bit elements are held. It runs first, so that the loops which move and convert them get
/// layouts and are scheduled like any others. The values keep their types until UnpackValues.
Pass passes::lower_packed_buffers() {
  return {.name = "LowerPackedBuffers",
          .summary = "holds vectors as their lanes, and 4-bit elements in bytes or wider types",
          .needs = {Form::Tile},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& /*context*/) { return tilec::lower_packed_buffers(func); })};
}

}  // namespace tilec
