#include "passes/passes.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Stmt reorder(const Launch& launch, const Stmt& unchanged) {
  if (launch.panel_size <= 1 || launch.grid.size() < 2) return unchanged;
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
  // The last two `min`s change nothing, but tell later passes the range of each coordinate.
  result.body = seq({
      Let{y * launch.grid[0] + x, number},
      Let{floordiv(number, panel_blocks) * launch.panel_size, first},
      Let{maximum(minimum(launch.grid[across] - first, launch.panel_size), 1), width},
      Let{minimum(first + floormod(within, width), launch.grid[across] - 1), launch.block_vars[across]},
      Let{minimum(floordiv(within, width), launch.grid[along] - 1), launch.block_vars[along]},
      launch.body,
  });
  return with_default_span(Stmt(result, unchanged.span()), unchanged.span());
}

}  // namespace

/// Renumbers blocks so that those which run at the same time form a panel and share their tiles in the cache.
Pass passes::order_blocks_in_panels() {
  return {.name = "OrderBlocksInPanels",
          .summary = "applies T.use_swizzle",
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, rewrite_bottom_up<Launch>(func->body, reorder));
          })};
}

}  // namespace tilec
