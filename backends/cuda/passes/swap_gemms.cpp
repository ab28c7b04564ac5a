#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

class GemmSwapper final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (stmt.kind() == NodeKind::For) {
      const Stmt outer = std::exchange(loop_, stmt);
      Stmt result = rewrite_children(stmt);
      loop_ = outer;
      return result;
    }
    const auto* gemm = stmt.as<Gemm>();
    if (gemm == nullptr) return rewrite_children(stmt);
    const GemmShape shape(*gemm);
    const bool keeps_all_groups_busy = shape.n * kWarpgroupSize % (kWgmmaRows * group().count) == 0;
    if (shape.m % kWgmmaRows == 0 || !keeps_all_groups_busy || !gemm->dispatch.empty() || gemm->metadata ||
        gemm->c->buffer->layout || gemm->a->buffer->dtype == DType::Float32 || !only_gathers_products(*gemm))
      return stmt;
    Stmt named = with_dispatch(stmt, kWgmmaVariant);
    if (Dispatcher::global().choose(named, site()).variant == nullptr) return stmt;
    context().remark(stmt.span(), "this gemm is computed as its transpose, whose rows suit wgmma");
    return named;
  }

  /// Whether this is the launch's one gemm, in a loop that does nothing else with its result. Other work on a
  /// transposed accumulator would find each row spread over all the warps.
  bool only_gathers_products(const Gemm& gemm) const {
    int64_t gemms = 0;
    for_each<Gemm>(launch()->body, [&](const Gemm&, const Object&) { ++gemms; });
    return gemms == 1 && loop_ &&
           std::ranges::count(accesses_of(loop_), gemm.c->buffer->data.get(), &Access::storage) == 1;
  }

  Stmt loop_;  ///< the innermost
};

}  // namespace

/// wgmma takes 64 rows at a time, but any multiple of 8 columns. So a gemm with few rows can still have it, as the
/// product of its operands' transposes.
Pass swap_gemms() {
  return {.name = "SwapGemms",
          .summary = "gives wgmma the transposes of gemms whose rows do not suit it",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const bool has_wgmma = context.target.has("wgmma") && !context.enabled("tl.disable_wgmma");
            return has_wgmma ? GemmSwapper(context).run(func) : func;
          })};
}

}  // namespace tilec::cuda
