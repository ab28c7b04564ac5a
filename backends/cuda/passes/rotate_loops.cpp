#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/passes/feeds.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Beyond this, keeping two gemms' fragments alive at once would spill.
constexpr int64_t kMostGemmRegisters = 192;

/// A loop body in three parts: up to its first gemms, what works on their result, and its last gemm with the copies
/// that only that one reads.
struct Parts {
  Stmt head;
  Stmt middle;
  Stmt tail;
};

bool is_fed(const Stmt& stmt, const FeedPlan& plan) {
  const auto* copy = stmt.as<Copy>();
  return copy != nullptr &&
         std::ranges::any_of(plan.feeds, [&](const Feed& feed) { return feed.buffer.same_as(copy->dst->buffer); });
}

std::optional<Parts> take_apart(const Stmt& body, const FeedPlan& plan) {
  Stmts items = statements_of(body);
  if (items.empty() || as_wgmma(items.back()) == nullptr) return std::nullopt;
  Stmts tail{items.back()};
  items.pop_back();
  for (size_t i = items.size(); i-- > 0;) {
    if (!is_fed(items[i], plan) || reads_storage(seq(items), items[i].as<Copy>()->dst->buffer)) continue;
    tail.insert(tail.begin(), items[i]);
    items.erase(items.begin() + static_cast<ptrdiff_t>(i));
  }
  auto end = std::ranges::find_if(items, [](const Stmt& item) { return as_wgmma(item) != nullptr; });
  while (end != items.end() && as_wgmma(*end) != nullptr) ++end;
  if (end == items.end()) return std::nullopt;
  return Parts{seq({items.begin(), end}), seq({end, items.end()}), seq(tail)};
}

/// Whether the tail of one iteration may follow the head of the next.
bool may_swap(const Parts& parts, const Stmt& body) {
  const auto defines_for_tail = [&](const Object& node) {
    if (const auto* let = node.as<Let>()) return mentions(parts.tail, let->var);
    if (const auto* view = node.as<View>()) return mentions(parts.tail, view->buffer);
    return node.as<Alloc>() != nullptr && mentions(parts.tail, node.as<Alloc>()->buffer);
  };
  return !contains(body, defines_for_tail) && !conflict(parts.head, parts.tail);
}

Stmt rotate(const For& serial, const Stmt& unchanged, const FeedPlan& plan, PassContext& context) {
  if (serial.kind != LoopKind::Pipelined || !is_arithmetic(serial.min) || !is_arithmetic(serial.extent) ||
      jumps_out(serial.body))
    return unchanged;
  const std::optional<Parts> parts = take_apart(serial.body, plan);
  if (!parts) return unchanged;
  if (!may_swap(*parts, serial.body) || gemm_registers(serial.body) > kMostGemmRegisters) {
    context.remark(unchanged.span(),
                   "this loop is not rotated: its first and last gemms share memory, or need too many registers");
    return unchanged;
  }
  context.remark(unchanged.span(), "the last gemm moves into the next iteration, to overlap its scalar work");
  const auto at = [&](const Stmt& part, const Expr& step) {
    return with_fresh_definitions(substitute(part, serial.var, step));
  };
  For steady = serial;
  steady.min = serial.min + 1;
  steady.extent = serial.extent - 1;
  steady.body = seq({parts->head, at(parts->tail, serial.var - 1), parts->middle});
  const Stmt rotated =
      seq({at(seq({parts->head, parts->middle}), serial.min), steady, at(parts->tail, serial.min + serial.extent - 1)});
  return with_default_span(only_if(serial.extent > 0, rotated), unchanged.span());
}

}  // namespace

/// Moves the gemm that ends a pipelined loop to just after the gemm that starts its next iteration. Once gemms are
/// asynchronous, it then runs while the threads work on the first one's result.
Pass rotate_loops() {
  return {.name = "RotateLoops",
          .summary = "moves a loop's last gemm into its next iteration",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return for_each_fed_launch(
                func, context, /*explains=*/false, [&](const Stmt& launch, const FeedPlan& plan) {
                  return rewrite_bottom_up<For>(launch, [&](const For& serial, const Stmt& unchanged) {
                    return rotate(serial, unchanged, plan, context);
                  });
                });
          })};
}

}  // namespace tilec::cuda
