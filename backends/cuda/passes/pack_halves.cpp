#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/half_instructions.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Drops the rounding to tf32 of registers that only ever get narrower floats.
Stmt without_needless_rounding(const Stmt& body) {
  std::unordered_map<const Node*, bool> is_exact;
  for (const Access& access : accesses_of(body)) {
    if (!access.writes || access.buffer->scope != Scope::Local) continue;
    const Cast* widened = access.site.kind() == NodeKind::Store ? access.site.as<Store>()->value.as<Cast>() : nullptr;
    const bool is_narrow = widened != nullptr && widened->dtype == DType::Float32 && is_float(widened->value.dtype()) &&
                           bits_of(widened->value.dtype()) <= 16;
    is_exact.try_emplace(access.storage(), true).first->second &= is_narrow;
  }
  return rewrite_bottom_up<Call>(body, [&](const Call&, const Expr& unchanged) {
    const Call* rounding = as_call(unchanged, "to_tf32");
    const Load* read = rounding != nullptr ? rounding->args[0].as<Load>() : nullptr;
    return read != nullptr && is_exact[read->buffer->data.get()] ? rounding->args[0] : unchanged;
  });
}

}  // namespace

/// Adds, subtracts and multiplies the 16-bit floats that no variant has paired in one instruction each, not in float32.
Pass pack_halves() {
  return {.name = "PackHalves",
          .summary = "computes 16-bit floats in their own instructions",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            if (!context.target.has("mma")) return func;
            const auto in_one_instruction = [&](const Binary& operation, const Expr& unchanged) {
              const std::string op = instruction_for(operation.op, operation.a.dtype(), context.target);
              return op.empty() ? unchanged : call(op, {operation.a, operation.b}, DType::Void, unchanged.span());
            };
            return rewrite_bottom_up<Launch>(func, [&](const Launch&, const Stmt& launch) {
              return map_child_stmts(launch, [&](const Stmt& body) {
                return rewrite_bottom_up<Binary>(without_needless_rounding(body), in_one_instruction);
              });
            });
          })};
}

}  // namespace tilec::cuda
