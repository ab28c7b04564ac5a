#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kMostWarps = 32;

Stmt share_in_launch(Launch launch, const Stmt& unchanged) {
  const Var warp("warp");
  const auto from_warp = [&](const Binary& operation, const Expr& value) {
    const int64_t divisor = constant_of(operation.b).value_or(1);
    const bool counts_warps =
        operation.op == BinaryOp::FloorDiv && operation.a.same_as(launch.thread_var) && divisor % kWarpSize == 0;
    return counts_warps ? floordiv(warp, divisor / kWarpSize) : value;
  };
  const Stmt body = rewrite_bottom_up<Call>(launch.body, [&](const Call& applied, const Expr& value) {
    return applied.op->has(Trait::StartsProduct) ? rewrite_bottom_up<Binary>(value, from_warp) : value;
  });
  if (body.same_as(launch.body) || launch.threads % kWarpSize != 0) return unchanged;
  const Expr of_first_lane = call("shfl_sync", {floordiv(launch.thread_var, kWarpSize), 0, kWarpSize});
  // The mask only tells later simplifications the number's range.
  launch.body = seq({Stmt(Let{of_first_lane & (kMostWarps - 1), warp}, unchanged.span()), body});
  return {std::move(launch), unchanged.span()};
}

}  // namespace

/// wgmma takes its descriptors from a warp's uniform registers. ptxas cannot tell that `thread / 128` is the same in
/// all lanes, and so would work out each descriptor in every lane and then move it there. It can tell that of a
/// shuffle.
Pass share_warp_number() {
  return {.name = "ShareWarpNumber",
          .summary = "computes the descriptors of wgmma once for each warp",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.target.has("wgmma") ? rewrite_bottom_up<Launch>(func, share_in_launch) : func;
          })};
}

}  // namespace tilec::cuda
