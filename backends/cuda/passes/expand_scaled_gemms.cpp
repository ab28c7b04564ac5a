#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/scaled_mma_gemm.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

class Expander final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

  std::unordered_map<const Node*, FragmentLayout> layouts;  ///< by accumulator

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const auto* step = stmt.as<Evaluate>();
    if (step == nullptr || launch() == nullptr) return rewrite_children(stmt);
    try {
      const std::optional<ExpandedGemm> gemm = expand_scaled_gemm(step->value, [&] { return site(); });
      if (!gemm) return stmt;
      if (layouts.try_emplace(gemm->accumulator.get(), gemm->layout).first->second != gemm->layout)
        throw error({}, "other threads multiply into '{}' too", gemm->accumulator->name);
      return with_default_span(gemm->instructions, stmt.span());
    } catch (Diagnostic& refusal) {
      refusal.locate(stmt.span());
      throw;
    }
  }
};

}  // namespace

/// Writes each block-scaled gemm on registers out in instructions, and gives its accumulator their layout.
Pass expand_scaled_gemms() {
  return {.name = "ExpandScaledGemms",
          .summary = "turns block-scaled gemms into mma.sync",
          .needs = {Form::Tile},
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            Expander expander(context);
            const PrimFunc expanded = expander.run(func);
            if (expander.layouts.empty()) return func;
            return change_buffers(expanded, [&](const Buffer& buffer, BufferNode& fields) {
              const auto layout = expander.layouts.find(buffer.get());
              if (layout != expander.layouts.end()) fields.layout = layout->second;
              return fields.layout != buffer->layout;
            });
          })};
}

}  // namespace tilec::cuda
