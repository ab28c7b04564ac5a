#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kDefaultPanelSize = 16;

/// Whether the blocks of one row share one tile of a pipelined loop, and those of one column another.
bool shares_along_both_axes(const Launch& launch) {
  bool shared[2] = {false, false};
  for_each<For>(launch.body, [&](const For& serial, const Object&) {
    if (serial.kind != LoopKind::Pipelined) return;
    for_each<Copy>(serial.body, [&](const Copy& copy, const Object&) {
      const bool follows_x = mentions(copy.src, launch.block_vars[0]);
      if (follows_x != mentions(copy.src, launch.block_vars[1])) shared[follows_x ? 1 : 0] = true;
    });
  });
  return shared[0] && shared[1];
}

/// Whether a pipelined loop runs longer in the last block along `axis` than in the first.
bool grows_along(const Launch& launch, size_t axis) {
  const int64_t first = 0;
  const int64_t last = constant_of(launch.grid[axis]).value_or(1) - 1;
  const std::span block(&launch.block_vars[axis], 1);
  bool grows = false;
  for_each<For>(launch.body, [&](const For& serial, const Object&) {
    grows = grows || (serial.kind == LoopKind::Pipelined &&
                      evaluate(serial.extent, block, {&last, 1}) > evaluate(serial.extent, block, {&first, 1}));
  });
  return grows;
}

Launch longest_first(Launch launch, size_t axis) {
  const Var position(launch.block_vars[axis].name() + "_reversed");
  launch.body =
      seq({Let{launch.grid[axis] - 1 - position, std::exchange(launch.block_vars[axis], position)}, launch.body});
  return launch;
}

Launch in_panels(const Launch& launch) {
  const size_t along = launch.panels_by_column ? 1 : 0;  // a panel spans this axis
  const size_t across = 1 - along;                       // and `panel_size` blocks of this one
  const Var x("block_x");
  const Var y("block_y");
  const Var number("block");
  const Var first("panel_start");
  const Var width("panel_width");
  const Expr panel_blocks = launch.grid[along] * launch.panel_size;
  const Expr within = floormod(number, panel_blocks);

  Launch result = launch;
  result.panel_size = 0;
  result.block_vars[0] = x;
  result.block_vars[1] = y;
  // This changes nothing, but tells later passes the range of a coordinate.
  const auto within_grid = [&](const Expr& coordinate, size_t axis) {
    return maximum(minimum(coordinate, launch.grid[axis] - 1), 0);
  };
  result.body = seq({
      Let{y * launch.grid[0] + x, number},
      Let{floordiv(number, panel_blocks) * launch.panel_size, first},
      Let{maximum(minimum(launch.grid[across] - first, launch.panel_size), 1), width},
      Let{within_grid(first + floormod(within, width), across), launch.block_vars[across]},
      Let{within_grid(floordiv(within, width), along), launch.block_vars[along]},
      launch.body,
  });
  return result;
}

Stmt reorder(Launch launch, const Stmt& unchanged, PassContext& context) {
  if (!launch.cluster.empty()) return unchanged;
  int64_t blocks = 1;
  for (const Expr& extent : launch.grid)
    blocks = std::min<int64_t>(blocks * constant_of(extent).value_or(INT32_MAX), INT32_MAX);
  const bool has_waves = blocks > context.target.processors;
  if (has_waves && launch.panel_size == 0 && launch.grid.size() >= 2 && shares_along_both_axes(launch))
    launch.panel_size = kDefaultPanelSize;
  if (launch.panel_size > 1 && launch.grid.size() >= 2) {
    context.remark(unchanged.span(), fmt::format("blocks start in panels {} wide", launch.panel_size));
    return with_default_span(in_panels(launch), unchanged.span());
  }
  if (!has_waves || !grows_along(launch, 0)) return unchanged;
  context.remark(unchanged.span(), "the longest blocks start first");
  return with_default_span(longest_first(launch, 0), unchanged.span());
}

}  // namespace

/// Renumbers blocks so that those which run at the same time form a panel and share their tiles in the cache,
/// or so that the short ones come last and fill the gaps.
Pass passes::order_blocks() {
  return {.name = "OrderBlocks",
          .summary = "starts blocks in panels, or longest first",
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return with_body(func,
                             rewrite_bottom_up<Launch>(func->body, [&](const Launch& launch, const Stmt& unchanged) {
                               return reorder(launch, unchanged, context);
                             }));
          })};
}

}  // namespace tilec
