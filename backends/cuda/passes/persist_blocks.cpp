#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/passes/feeds.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Whether the loops that do the work run equally long in every block.
bool is_balanced(const Launch& launch) {
  bool balanced = true;
  for_each<For>(launch.body, [&](const For& serial, const Object&) {
    if (serial.kind != LoopKind::Pipelined) return;
    for_each<VarNode>(serial.extent, [&](const VarNode&, const Object& var) {
      const auto defines = [&](const Object& node) {
        return node.as<Let>() != nullptr && node.as<Let>()->var.same_as(var);
      };
      const auto is_var = [&](const Var& block) { return block.same_as(var); };
      balanced = balanced && std::ranges::none_of(launch.block_vars, is_var) && !contains(launch.body, defines);
    });
    balanced = balanced && is_arithmetic(serial.extent);
  });
  return balanced;
}

Stmt persist(const Stmt& stmt, const FeedPlan& plan, PassContext& context) {
  const Launch& launch = *stmt.as<Launch>();
  const Target& target = context.target;
  Expr blocks = 1;
  for (const Expr& extent : launch.grid) blocks = blocks * extent;
  const int64_t bytes = bytes_with_rings(launch, plan);
  std::string obstacle;
  if (constant_of(blocks).value_or(INT32_MAX) <= target.processors) obstacle = "they all run at once";
  if (resident_blocks(launch, plan, target) > 1) obstacle = "several fit on a multiprocessor";
  if (bytes + 1024 > target.max_shared_bytes) obstacle = "their buffers could no longer be overlaid";
  if (!is_balanced(launch)) obstacle = "their work differs";
  if (!obstacle.empty()) {
    context.remark(stmt.span(), "blocks are not persistent: " + obstacle);
    return stmt;
  }
  context.remark(stmt.span(), fmt::format("{} persistent blocks take the tiles in turn", target.processors));
  const Var worker("worker");
  Launch result = launch;
  result.grid = {target.processors};
  result.block_vars = {worker};
  result.body = loop("turn", floordiv(maximum(blocks, 0) + (target.processors - 1) - worker, target.processors),
                     LoopKind::Serial, [&](const Expr& turn) {
                       Stmts body;
                       Expr rest = turn * target.processors + worker;
                       for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
                         body.emplace_back(Let{floormod(rest, maximum(launch.grid[axis], 1)), launch.block_vars[axis]});
                         rest = floordiv(rest, maximum(launch.grid[axis], 1));
                       }
                       body.push_back(launch.body);
                       return seq(body);
                     });
  return {std::move(result), stmt.span()};
}

}  // namespace

bool takes_blocks_in_turn(const For& serial, const Launch& launch, const Target& target) {
  if (launch.grid.size() != 1 || constant_of(launch.grid[0]) != target.processors) return false;
  const Expr number = serial.var * target.processors + launch.block_vars[0];
  const Stmts items = statements_of(serial.body);
  const auto numbers_block = [&](const Stmt& item) {
    return item.kind() == NodeKind::Let && contains(item, [&](const Object& node) {
             return is_expr(node.kind()) && same_expr(Expr(node.get()), number);
           });
  };
  return std::ranges::any_of(items, numbers_block);
}

/// Starts one block for each multiprocessor and loops over the grid inside it, so that a producer can load the next
/// tile while the consumers store the last.
Pass persist_blocks() {
  return {.name = "PersistBlocks",
          .summary = "runs the grid on one long-lived block for each multiprocessor",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return for_each_fed_launch(
                func, context, /*explains=*/false,
                [&](const Stmt& launch, const FeedPlan& plan) { return persist(launch, plan, context); });
          })};
}

}  // namespace tilec::cuda
