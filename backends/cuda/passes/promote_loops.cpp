#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/passes/feeds.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// In a shorter loop a producer has too little time to get ahead.
constexpr int64_t kFewestTrips = 4;

bool loads_and_multiplies(const For& serial) {
  const Stmts items = statements_of(serial.body);
  const auto is_load = [](const Stmt& item) {
    const auto* copy = item.as<Copy>();
    return copy != nullptr && copy->src->buffer->scope == Scope::Global && is_shared(copy->dst->buffer->scope);
  };
  const auto is_pipelined = [](const Object& node) {
    return node.as<For>() != nullptr && node.as<For>()->kind == LoopKind::Pipelined;
  };
  return std::ranges::any_of(items, is_load) && std::ranges::any_of(items, as_wgmma) &&
         !contains(serial.body, is_pipelined);
}

Stmt promote(const PrimFunc& func, const Stmt& launch, PassContext& context) {
  std::vector<Span> places;
  Stmt promoted = rewrite_bottom_up<For>(launch, [&](For serial, const Stmt& unchanged) {
    const bool is_long = constant_of(serial.extent).value_or(kFewestTrips) >= kFewestTrips;
    if (serial.kind != LoopKind::Serial || !is_long || !loads_and_multiplies(serial)) return unchanged;
    serial.kind = LoopKind::Pipelined;
    serial.num_stages = 1;
    places.push_back(unchanged.span());
    return Stmt(std::move(serial), unchanged.span());
  });
  if (places.empty()) return launch;
  const FeedPlan plan = find_feeds(with_body(func, substitute(func->body, launch, promoted)), promoted, context);
  if (plan.feeds.empty() || resident_blocks(*promoted.as<Launch>(), plan, context.target) == 0) return launch;
  for (const Span& place : places)
    context.remark(place, "this loop is taken as pipelined, since a producer can feed it");
  return promoted;
}

}  // namespace

/// Treats a serial loop that loads tiles and multiplies them as a pipelined one, if a producer can fill its buffers and
/// there is room for a second slot of each.
Pass promote_loops() {
  return {.name = "PromoteLoops",
          .summary = "takes serial loops of copies and gemms as pipelined",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const auto in_launch = [&](const Launch&, const Stmt& launch) { return promote(func, launch, context); };
            return with_body(func, rewrite_bottom_up<Launch>(func->body, in_launch));
          })};
}

}  // namespace tilec::cuda
