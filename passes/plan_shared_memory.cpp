#include "passes/arena.h"
#include "passes/build.h"
#include "passes/passes.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Diagnostic too_much(const ArenaPlan& plan, const Span& launch, const Target& target) {
  Diagnostic report = error(launch, "this kernel needs {} bytes of shared memory, but {} has {} for a block",
                            plan.bytes, target.str(), target.max_shared_bytes);
  for (const ArenaPlan::Slot& slot : plan.slots) {
    report.note(slot.buffer.span(),
                fmt::format("'{}' takes {} bytes, from byte {}", slot.buffer->name, slot.bytes, slot.offset));
  }
  return report.help("use smaller tiles or a narrower type");
}

/// Overlaying two buffers costs a barrier, so small ones lie apart unless fewer blocks would then run at once.
ArenaPlan choose_plan(const Launch& launch, const Target& target) {
  constexpr int64_t kSmallBytes = 1024;
  constexpr int64_t kEnoughBlocks = 8;
  const auto blocks = [&](const ArenaPlan& plan) {
    return std::min(resident_blocks(plan.bytes, target), kEnoughBlocks);
  };
  ArenaPlan tight = plan_arena(launch);
  ArenaPlan spacious = plan_arena(launch, kSmallBytes);
  return blocks(tight) > 0 && blocks(spacious) == blocks(tight) ? std::move(spacious) : std::move(tight);
}

Stmt move_into_arena(const Launch& launch, const Stmt& unchanged, PassContext& context) {
  const ArenaPlan plan = choose_plan(launch, context.target);
  if (plan.slots.empty()) return unchanged;
  if (context.target.max_shared_bytes > 0 && plan.bytes > context.target.max_shared_bytes)
    throw too_much(plan, unchanged.span(), context.target);
  context.remark(unchanged.span(), fmt::format("{} shared buffers take {} bytes", plan.slots.size(), plan.bytes));

  BufferNode fields = *temporary("arena", {std::max<int64_t>(plan.bytes, 1)}, DType::UInt8, Scope::SharedDynamic);
  fields.alignment = plan.alignment;
  const Buffer arena(std::move(fields), unchanged.span());
  Substitution moved;
  Substitution dropped;
  walk(launch.body, [&](const Object& node) {
    const Buffer buffer = node.as<Alloc>() != nullptr  ? node.as<Alloc>()->buffer
                          : node.as<View>() != nullptr ? node.as<View>()->buffer
                                                       : Buffer();
    for (const ArenaPlan::Slot& slot : plan.slots) {
      if (!buffer || !slot.buffer->data.same_as(buffer->data)) continue;
      BufferNode view = *buffer;
      view.data = arena->data;
      view.scope = arena->scope;
      view.byte_offset += slot.offset;
      const Object& in_arena = moved.try_emplace(buffer.get(), Buffer(std::move(view), buffer.span())).first->second;
      dropped[node.get()] = slot.bytes == 0 ? seq({}) : Stmt(View{downcast<Buffer>(in_arena)}, node.span());
    }
    return is_stmt(node.kind());
  });
  Launch result = launch;
  result.body = seq({Stmt(Alloc{arena}, unchanged.span()), substitute(substitute(launch.body, dropped), moved)});
  return {std::move(result), unchanged.span()};
}

}  // namespace

/// Makes the shared buffers of each launch views of one arena, in which those that are never live together overlap.
Pass passes::plan_shared_memory() {
  return {.name = "PlanSharedMemory",
          .summary = "packs shared buffers into one arena",
          .needs = {Form::Thread},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return with_body(func,
                             rewrite_bottom_up<Launch>(func->body, [&](const Launch& launch, const Stmt& unchanged) {
                               return move_into_arena(launch, unchanged, context);
                             }));
          })};
}

}  // namespace tilec
