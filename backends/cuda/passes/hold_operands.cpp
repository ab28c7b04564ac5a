#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// A buffer that an asynchronous operation may still be using, and what waits for it.
struct Owned {
  Buffer buffer;
  Trait wait;
};
using InFlight = std::vector<Owned>;

void add(InFlight& flying, const Owned& owned) {
  const auto is_same = [&](const Owned& known) {
    return known.buffer.same_as(owned.buffer) && known.wait == owned.wait;
  };
  if (std::ranges::none_of(flying, is_same)) flying.push_back(owned);
}

const Call* call_in(const Stmt& stmt) {
  return stmt.as<Evaluate>() != nullptr ? stmt.as<Evaluate>()->value.as<Call>() : nullptr;
}

void note_issue(const Stmt& stmt, InFlight& flying) {
  const auto* copy = stmt.as<Copy>();
  if (copy != nullptr && copy->async && is_shared(copy->src->buffer->scope))
    add(flying, {copy->src->buffer, Trait::AwaitsStores});
  if (call_in(stmt) != nullptr && call_in(stmt)->op->has(Trait::StartsStore))
    add(flying, {call_in(stmt)->args[0].as<Address>()->buffer, Trait::AwaitsStores});
  const bool is_instruction = call_in(stmt) != nullptr && call_in(stmt)->op->has(Trait::StartsProduct);
  if (!is_instruction && (as_wgmma(stmt) == nullptr || !as_wgmma(stmt)->async)) return;
  for (const Access& access : accesses_of(stmt)) {
    if (access.site.kind() != NodeKind::Load) add(flying, {access.buffer, Trait::AwaitsProducts});
  }
}

Stmt hold_in(const Stmt& block, InFlight& flying);

Stmt hold_within(const Stmt& item, InFlight& flying) {
  const bool repeats = item.kind() == NodeKind::For || item.kind() == NodeKind::While;
  const InFlight before = flying;
  return map_child_stmts(item, [&](const Stmt& body) {
    InFlight inside = before;
    Stmt held = hold_in(body, inside);
    const size_t known = flying.size();
    for (const Owned& owned : inside) add(flying, owned);
    if (repeats && flying.size() > known) held = hold_in(body, inside = flying);
    return held;
  });
}

Stmt hold_in(const Stmt& block, InFlight& flying) {
  Stmts result;
  const auto hold_those = [&](const Span& span, bool are_done, FunctionRef<bool(const Owned&)> chosen) {
    for (const Owned& owned : flying) {
      if (chosen(owned)) result.push_back(with_default_span(hold(owned.buffer), span));
    }
    if (are_done) std::erase_if(flying, chosen);
  };
  const Stmts items = statements_of(block);
  for (const Stmt& item : items) {
    note_issue(item, flying);
    const bool follows_work =
        !result.empty() && is_tile_op(result.back().kind()) && result.back().kind() != NodeKind::Gemm;
    if (follows_work && call_in(item) != nullptr && call_in(item)->op->has(Trait::AwaitsProducts))
      result.push_back(with_default_span(perform("end_basic_block"), item.span()));
    result.push_back(hold_within(item, flying));
    if (const Call* applied = call_in(item)) {
      const bool ends_all = !applied->args.empty() && constant_of(applied->args[0]) == 0;
      hold_those(item.span(), ends_all, [&](const Owned& owned) { return applied->op->has(owned.wait); });
    }
  }
  const auto ends_here = [&](const Owned& owned) {
    return std::ranges::any_of(items, [&](const Stmt& item) {
      return (item.as<Alloc>() != nullptr || item.as<View>() != nullptr) && mentions(item, owned.buffer);
    });
  };
  // Memory that is never waited for is in use for as long as it has a name.
  hold_those(block.span(), false, [&](const Owned& owned) {
    return is_shared(owned.buffer->scope) && ends_here(owned) &&
           !contains(block, [&](const Object& node) { return is_call_with(node, owned.wait); });
  });
  std::erase_if(flying, ends_here);
  return seq(result);
}

}  // namespace

/// Names, after each wait that the user wrote, the buffers that the operations before it were using. Until there, the
/// arena does not reuse their memory and the toolchain does not touch their registers.
Pass hold_awaited_operands() {
  return {.name = "HoldOperands",
          .summary = "keeps the operands of the user's asynchronous operations until their waits",
          .needs = {Form::Tile},
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            InFlight flying;
            const Stmt body = hold_in(func->body, flying);
            const bool holds =
                contains(body, [](const Object& node) { return is_call_with(node, Trait::HoldsOperand); });
            return holds ? with_body(func, body) : func;
          })};
}

}  // namespace tilec::cuda
