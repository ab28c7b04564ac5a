#include "backends/webgpu/passes/webgpu_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::webgpu {
namespace {

/// A loop that would have more nodes than this stays a loop, and its arrays may leave the registers.
constexpr int64_t kMostNodes = 1 << 17;

Stmt unroll(const For& loop, const Stmt& unchanged) {
  const int64_t trips = constant_of(loop.extent).value_or(0);
  const bool is_marked = loop.kind == LoopKind::Unrolled || loop.kind == LoopKind::Vectorized;
  if (!is_marked || trips <= 0 || !is_arithmetic(loop.min) || jumps_out(loop.body)) return unchanged;
  if (count_nodes(loop.body, kMostNodes + 1) > kMostNodes / trips) return unchanged;
  Stmts copies;
  for (int64_t trip = 0; trip < trips; ++trip)
    copies.push_back(
        with_fresh_definitions(substitute(loop.body, loop.var, loop.min + make_int(loop.var.dtype(), trip))));
  return seq(copies);
}

}  // namespace

/// WGSL has no way to ask for a loop to be unrolled, and an array stays in registers only if its indices are constants.
Pass unroll_marked_loops() {
  return {.name = "UnrollMarkedLoops",
          .summary = "writes out the loops that other targets leave to their toolchains",
          .needs = {Form::Synced},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return func->body.as<Launch>() != nullptr ? with_body(func, rewrite_bottom_up<For>(func->body, unroll))
                                                      : func;
          })};
}

}  // namespace tilec::webgpu
