#include <map>

#include "backends/cuda/architectures.h"
#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/tile_product.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/site_rewriter.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kRegisterFile = 65536;

/// The features of the variants that the dialect's names force.
constexpr std::pair<std::string_view, std::string_view> kVariantFeatures[] = {
    {"cuda.tma-load", "tma"}, {"cuda.tma-store", "tma"}, {"cuda.cp-async", "cp.async"}, {kWgmmaVariant, "wgmma"}};

class InstructionChecker final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const auto* started = stmt.as<Launch>();
    if (started != nullptr && !started->cluster.empty()) require("cluster", "a launch in clusters", stmt.span());
    const auto* alloc = stmt.as<Alloc>();
    if (alloc != nullptr && is_in_tensor_memory(alloc->buffer)) require(kTensorMemory, "tensor memory", stmt.span());
    if (is_tile_op(stmt.kind())) check_variant(stmt);
    for_each_child(stmt, [&](const Object& operand) {
      if (is_stmt(operand.kind())) return;
      for_each<Call>(operand, [&](const Call& applied, const Object&) { check_call(applied, stmt.span()); });
    });
    rewrite_children(stmt);
    if (started != nullptr) check_register_budget(started->threads);
    return stmt;
  }

  void require(std::string_view feature, std::string_view user, const Span& span) {
    if (feature.empty() || context().target.has(feature)) return;
    throw error(span, "{} needs {}, but the target is {}", user, architecture_with(feature), context().target.str());
  }

  void check_variant(const Stmt& op) {
    const std::string forced = dispatch_of(op);
    if (as_tensor_memory_gemm(op) != nullptr && op.as<Gemm>()->async)
      throw error(op.span(), "this asynchronous gemm needs an accumulator that is made by T.alloc_tmem");
    for (const auto& [variant, feature] : kVariantFeatures) {
      if (forced == variant) require(feature, fmt::format("this {} {}", feature, primitive_of(op)), op.span());
    }
  }

  void check_call(const Call& applied, const Span& span) {
    const std::string& name = applied.op->name;
    const Intrinsic* intrinsic = intrinsic_of(*applied.op);
    if (intrinsic == nullptr && applied.op->dialect == "cuda" && applied.op->effect == Effect::Opaque)
      throw error(span, "T.{} is not supported yet", name).help("use the gemm on whole tiles that would emit it");
    if (intrinsic != nullptr) require(intrinsic->feature, "the instruction " + name, span);
    if (!applied.op->has(Trait::SetsRegisters)) return;
    const ThreadRange threads = group();
    if (threads.first % kWarpgroupSize != 0 || threads.count % kWarpgroupSize != 0)
      throw error(span, "whole warpgroups must set their registers, not threads {} to {}", threads.first,
                  threads.end() - 1);
    for (int64_t first = threads.first; first < threads.end(); first += kWarpgroupSize)
      registers_[first] = {immediate(applied, 0), span};
  }

  /// A warpgroup that asks for registers which no other gives up waits for ever.
  void check_register_budget(int64_t threads) {
    const int64_t share = std::min<int64_t>(kRegisterFile / threads / 8 * 8, 256);
    int64_t excess = 0;
    for (const auto& [first, request] : registers_) excess += request.first - share;
    if (excess > 0) {
      const auto most = std::ranges::max_element(registers_, {}, [](const auto& entry) { return entry.second.first; });
      throw error(most->second.second,
                  "the warpgroups start with {} registers for each thread, and ask for {} more than they give up",
                  share, excess);
    }
    registers_.clear();
  }

  std::map<int64_t, std::pair<int64_t, Span>> registers_;  ///< the last request of each warpgroup, by its first thread
};

}  // namespace

/// Refuses the instructions that the user named and the target lacks, so that the simulator does not run them either.
Pass check_instructions() {
  return {.name = "CheckInstructions",
          .summary = "checks that the target has the instructions that the kernel names",
          .needs = {Form::Tile},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return InstructionChecker(context).run(func); })};
}

}  // namespace tilec::cuda
