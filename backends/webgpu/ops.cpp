#include "backends/webgpu/ops.h"

#include "src/support/errors.h"
#include "tilec/ir/machine.h"

namespace tilec::webgpu {

Op uniform_op() {
  const auto model = [](Machine& machine) {
    for (const int lane : machine.lanes()) machine.forward_result(lane, 0, machine.lanes().front());
  };
  return {.name = std::string(kUniformOp),
          .effect = Effect::Convergent,
          .args = {ArgUse::Value},
          .result =
              [](std::span<const Expr> args) {
                if (args[0].dtype() != DType::Bool) throw error({}, "needs a bool, not {}", name_of(args[0].dtype()));
                return DType::Bool;
              },
          .model = model};
}

bool is_block_barrier(const Call& applied) {
  if (!applied.op->has(Trait::MeetsBlock)) return false;
  if (applied.args.size() <= applied.op->args.size() + 1) return true;
  throw error({}, "WebGPU has no barrier for part of a block")
      .help("let all threads of the block meet at T.sync_threads()");
}

}  // namespace tilec::webgpu
