#include "backends/cpu/architectures.h"
#include "backends/cpu/ops/processor_ops.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/passes/vector_loops.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

constexpr int kMostNamedGathers = 4;

/// With a loop inside the lanes: how many accesses may go lane by lane, and how large the body may be.
constexpr int kMostScatteredInLoop = 2;
constexpr int64_t kMostNodesWithLoop = 400;
/// A loop over so few vectors of sums is unrolled, which lets them stay in registers through the loops around it.
constexpr int64_t kMostHeldVectors = 4;
constexpr int64_t kMostNodesOfSum = 96;

bool is_short_sum(const For& inner, const Expr& vectors) {
  const auto* write = inner.body.as<Store>();
  return constant_of(vectors).value_or(kMostHeldVectors + 1) <= kMostHeldVectors && write != nullptr &&
         write->buffer->scope != Scope::Global && reads_storage(write->value, write->buffer) &&
         count_nodes(inner.body, kMostNodesOfSum) < kMostNodesOfSum;
}

Stmt split_into_vectors(const For& original, int64_t lanes, bool has_masks) {
  const DType dtype = original.var.dtype();
  const Var first("first", dtype);
  const Var count("count", dtype);
  const Expr zero = make_int(dtype, 0);
  const auto run_from = [&](const Expr& start, const Expr& extent, LoopKind kind, const Expr& active = {}) -> Stmt {
    const Var lane(original.var.name(), dtype);
    const Stmt body = substitute(original.body, original.var, first + start + lane);
    return For{
        .min = zero, .extent = extent, .var = lane, .kind = kind, .body = active ? only_if(lane < active, body) : body};
  };
  const bool is_fixed = constant_of(original.extent).has_value();
  const Expr extent = is_fixed ? maximum(original.extent, zero) : Expr(count);
  const Expr width = make_int(dtype, lanes);
  const Expr vectors = floordiv(extent, width);
  const LoopKind kind = is_short_sum(original, vectors) ? LoopKind::Unrolled : LoopKind::Serial;
  const Stmt whole_vectors = loop(original.var.name() + "_vector", vectors, kind, [&](const Expr& vector) {
    return run_from(vector * width, width, LoopKind::Vectorized);
  });
  const Expr left = floormod(extent, width);
  const Stmt rest = !is_fixed && has_masks
                        ? only_if(left > zero, run_from(vectors * width, width, LoopKind::Vectorized, left))
                        : run_from(vectors * width, left, is_fixed ? LoopKind::Vectorized : LoopKind::Serial);
  return seq({Let{original.min, first}, Let{maximum(original.extent, zero), count}, whole_vectors, rest});
}

/// Gives the variables that the body allocates one element for each lane, in arrays that it adds to `allocations`.
For with_variables_in_lanes(const For& inner, int64_t lanes, Stmts& allocations) {
  const auto exposed = exposed_storages(inner.body);
  std::unordered_map<const Node*, Buffer> arrays;
  const Exprs lane = {floormod(inner.var - inner.min, make_int(inner.var.dtype(), lanes))};
  For result = inner;
  result.body =
      Stmt(rewrite_objects(inner.body, [&](const Object& node) -> Object {
             if (const auto* alloc = node.as<Alloc>()) {
               const Buffer& variable = alloc->buffer;
               if (bytes_of(variable) != bytes_of(variable->dtype) || exposed.contains(variable->data.get()) ||
                   !is_arithmetic(inner.min))
                 return node;
               allocations.emplace_back(
                   Alloc{arrays[variable.get()] = temporary(variable->name, {lanes}, variable->dtype, Scope::Local)});
               return seq({});
             }
             if (const auto* read = node.as<Load>(); read != nullptr && arrays.contains(read->buffer.get()))
               return Expr(Load{arrays.at(read->buffer.get()), lane}, node.span());
             if (const auto* write = node.as<Store>(); write != nullptr && arrays.contains(write->buffer.get()))
               return Stmt(Store{arrays.at(write->buffer.get()), write->value, lane}, node.span());
             return node;
           }).get());
  return result;
}

/// A loop inside the lanes repeats its accesses, so they should be whole vectors.
bool scatters_in_loop(const For& inner) {
  if (!contains(inner.body, [](const Object& node) { return node.kind() == NodeKind::For; })) return false;
  const auto is_scattered = [&](const Access& access) {
    const Exprs& indices = access.indices();
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const bool is_last = constant_of(strides_of(access.buffer)[axis]) == 1;
      if (!is_arithmetic(indices[axis]) || (!is_last && mentions(indices[axis], inner.var))) return true;
    }
    return false;
  };
  return count_nodes(inner.body, kMostNodesWithLoop) >= kMostNodesWithLoop ||
         std::ranges::count_if(accesses_of(inner.body), is_scattered) > kMostScatteredInLoop;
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

Stmt vectorize_loop(const For& original, const Stmt& unchanged, const Target& target) {
  if (original.kind != LoopKind::Vectorized) return unchanged;
  const int64_t lanes = lanes_of(target);
  Stmts steps;
  const For inner = with_variables_in_lanes(original, lanes, steps);
  if (!can_run_in_lanes(inner) || chases_indices(inner) || scatters_in_loop(inner)) {
    For serial = original;
    serial.kind = LoopKind::Serial;
    return {std::move(serial), unchanged.span()};
  }
  const bool is_one_vector = constant_of(inner.extent).value_or(lanes + 1) <= lanes;
  if (is_one_vector && steps.empty()) return unchanged;
  steps.push_back(is_one_vector ? inner
                                : split_into_vectors(inner, lanes, find_architecture(target.arch).has("masks")));
  return with_default_span(seq(steps), unchanged.span());
}

PrimFunc vectorize(const PrimFunc& func, PassContext& context) {
  return with_body(func, rewrite_bottom_up<For>(func->body, [&](const For& inner, const Stmt& unchanged) {
                     return vectorize_loop(inner, unchanged, context.target);
                   }));
}

}  // namespace

bool can_run_in_lanes(const For& loop) {
  if (loop.kind != LoopKind::Vectorized) return false;
  std::unordered_set<const Node*> varying = {loop.var.get()};
  for_each<Let>(loop.body, [&](const Let& let, const Object&) { varying.insert(let.var.get()); });
  const auto is_common = [&](const Expr& bound) {
    return is_arithmetic(bound) && !contains(bound, [&](const Object& node) { return varying.contains(node.get()); });
  };
  return !contains(loop.body, [&](const Object& node) {
    switch (node.kind()) {
      case NodeKind::For: {
        const For& inner = *node.as<For>();
        return inner.kind == LoopKind::Vectorized || !is_common(inner.min) || !is_common(inner.extent);
      }
      case NodeKind::Seq:
      case NodeKind::Let:
      case NodeKind::If:
      case NodeKind::Assume: return false;
      case NodeKind::Evaluate: return false;
      case NodeKind::Call:
        return as_call(node, kPrefetchOp) != nullptr ? !is_common(node.as<Call>()->args[0].as<Address>()->indices.at(0))
                                                     : node.as<Call>()->op->effect != Effect::Pure;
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
