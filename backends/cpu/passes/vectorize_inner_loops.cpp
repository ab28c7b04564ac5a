#include "backends/cpu/architectures.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/vector_loops.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

constexpr int kMostNamedGathers = 4;

Stmt split_into_vectors(const For& original, int64_t lanes) {
  const DType dtype = original.var.dtype();
  const Var first("first", dtype);
  const Var count("count", dtype);
  const auto run_from = [&](const Expr& start, const Expr& extent, LoopKind kind) -> Stmt {
    const Var lane(original.var.name(), dtype);
    const Stmt body = substitute(original.body, original.var, first + start + lane);
    return For{.min = make_int(dtype, 0), .extent = extent, .var = lane, .kind = kind, .body = body};
  };
  const bool is_fixed = constant_of(original.extent).has_value();
  const Expr zero = make_int(dtype, 0);
  const Expr extent = is_fixed ? maximum(original.extent, zero) : Expr(count);
  const Expr width = make_int(dtype, lanes);
  const Expr vectors = floordiv(extent, width);
  const Stmt whole_vectors = loop(original.var.name() + "_vector", vectors, LoopKind::Serial, [&](const Expr& vector) {
    return run_from(vector * width, width, LoopKind::Vectorized);
  });
  const Stmt rest =
      run_from(vectors * width, floormod(extent, width), is_fixed ? LoopKind::Vectorized : LoopKind::Serial);
  return seq({Let{original.min, first}, Let{maximum(original.extent, zero), count}, whole_vectors, rest});
}

/// Gathers go lane by lane, so vectors gain nothing on a chain of them, and multiply its code.
bool chases_indices(const For& inner) {
  int named_gathers = 0;
  for_each<Let>(inner.body, [&](const Let& let, const Object&) {
    const auto gathers = [](const Access& access) { return !std::ranges::all_of(access.indices(), is_arithmetic); };
    named_gathers += std::ranges::any_of(accesses_of(let.value), gathers) ? 1 : 0;
  });
  return named_gathers > kMostNamedGathers;
}

PrimFunc vectorize(const PrimFunc& func, PassContext& context) {
  const int64_t lanes = lanes_of(context.target);
  return with_body(func, rewrite_bottom_up<For>(func->body, [&](const For& inner, const Stmt& unchanged) -> Stmt {
                     if (inner.kind != LoopKind::Vectorized) return unchanged;
                     if (!can_run_in_lanes(inner) || chases_indices(inner)) {
                       For serial = inner;
                       serial.kind = LoopKind::Serial;
                       return {std::move(serial), unchanged.span()};
                     }
                     if (constant_of(inner.extent).value_or(lanes + 1) <= lanes) return unchanged;
                     return with_default_span(split_into_vectors(inner, lanes), unchanged.span());
                   }));
}

}  // namespace

bool can_run_in_lanes(const For& loop) {
  if (loop.kind != LoopKind::Vectorized) return false;
  return !contains(loop.body, [&](const Object& node) {
    switch (node.kind()) {
      case NodeKind::Seq:
      case NodeKind::Let:
      case NodeKind::If:
      case NodeKind::Assume: return false;
      case NodeKind::Call: return node.as<Call>()->op->effect != Effect::Pure;
      case NodeKind::Store:
        return std::ranges::none_of(node.as<Store>()->indices,
                                    [&](const Expr& index) { return mentions(index, loop.var); });
      default: return is_stmt(node.kind());
    }
  });
}

/// Cuts each loop of independent iterations into pieces of the target's vector width, which stay marked as vectorized
/// and are emitted as vector instructions. A loop that holds more than those can do becomes serial.
Pass vectorize_inner_loops() {
  return {.name = "VectorizeInnerLoops",
          .summary = "cuts loops of independent iterations into vectors",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function(vectorize)};
}

}  // namespace tilec::cpu
