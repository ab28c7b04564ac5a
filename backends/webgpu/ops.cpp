#include "backends/webgpu/ops.h"

#include "src/support/errors.h"
#include "tilec/ir/machine.h"
#include "tilec/ir/operators.h"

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
  if (applied.op->name != "tvm_storage_sync" && applied.op->name != "sync_threads") return false;
  if (applied.args.size() <= applied.op->args.size() + 1) return true;
  throw error({}, "WebGPU has no barrier for part of a block")
      .help("let all threads of the block meet at T.sync_threads()");
}

bool is_shuffle(const Call& applied) {
  const std::string& name = applied.op->name;
  return name == "shfl_sync" || name == "shfl_xor" || name == "shfl_up" || name == "shfl_down";
}

std::optional<int64_t> butterfly_mask(const Call& shuffle) {
  const int64_t mask = constant_of(shuffle.args[1]).value_or(-1);
  const bool stays_inside = mask >= 0 && mask < constant_of(shuffle.args[2]).value_or(0);
  return shuffle.op->name == "shfl_xor" && stays_inside ? std::optional(mask) : std::nullopt;
}

Expr source_lane(const Call& shuffle, const Expr& thread) {
  if (const auto mask = butterfly_mask(shuffle)) return thread ^ *mask;
  const std::string& name = shuffle.op->name;
  const Expr n = cast(DType::Int32, shuffle.args[1]);
  const Expr width = cast(DType::Int32, shuffle.args[2]);
  const Expr own = thread & (width - 1);
  if (name == "shfl_sync") return thread - own + (n & (width - 1));
  const Expr other = name == "shfl_xor" ? own ^ n : name == "shfl_up" ? own - n : own + n;
  return if_then_else(logical_and(other >= 0, other < width), thread - own + other, thread);
}

}  // namespace tilec::webgpu
