#include "backends/cpu/ops/processor_ops.h"

#include "tilec/ir/machine.h"

namespace tilec::cpu {

std::vector<Op> processor_ops() {
  return {{.name = kWorkersOp,
           .effect = Effect::Memory,
           .result = [](std::span<const Expr> /*args*/) { return DType::Int32; },
           .model =
               [](Machine& machine) {
                 for (const int lane : machine.lanes()) machine.set_result(lane, Scalar::from_int(DType::Int32, 2));
               }},
          {.name = kPrefetchOp,
           .effect = Effect::Memory,
           .args = {ArgUse::Reads},
           .result = [](std::span<const Expr> /*args*/) { return DType::Void; },
           .model = [](Machine& /*machine*/) {}}};
}

}  // namespace tilec::cpu
