#include "src/debug/precision.h"

#include <cmath>

#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/signature.h"

namespace tilec {
namespace {

/// The type that a node rounds to, or Void.
DType rounded_type(const Object& node, bool on_matrix_units) {
  if (const auto* copy = node.as<Copy>())
    return copy->src->buffer->dtype != copy->dst->buffer->dtype ? copy->dst->buffer->dtype : DType::Void;
  if (const auto* gemm = node.as<Gemm>()) {
    const bool rounds_operands =
        on_matrix_units && std::max(gemm->a->buffer->dtype, gemm->b->buffer->dtype) == DType::Float32;
    return rounds_operands ? std::min(DType::Float16, gemm->c->buffer->dtype) : gemm->c->buffer->dtype;
  }
  if (const auto* reduce = node.as<Reduce>()) return reduce->dst->buffer->dtype;
  if (const auto* scan = node.as<Scan>()) return scan->dst->buffer->dtype;
  if (const auto* atomic = node.as<TileAtomic>()) return atomic->dst->buffer->dtype;
  if (const auto* atomic = node.as<Atomic>()) return atomic->buffer->dtype;
  const bool computes =
      node.kind() == NodeKind::Cast || node.kind() == NodeKind::Binary || node.kind() == NodeKind::Call;
  return computes ? node.get()->dtype : DType::Void;
}

bool is_float_atomic(const Access& access) {
  if (!is_float(access.buffer->dtype) || access.buffer->scope == Scope::Local ||
      access.buffer->scope == Scope::Fragment)
    return false;
  if (const auto* atomic = access.site.as<Atomic>()) return atomic->op == Combiner::Sum;
  return access.is_atomic || (access.op != nullptr && access.reads && access.writes);
}

std::vector<bool> find_atomic_sums(const Module& module) {
  const std::vector<Access> accesses = accesses_of(module);
  const std::vector<Parameter> parameters = parameters_of(module);
  std::vector<bool> is_sum(parameters.size());
  for (const Access& sum : accesses) {
    if (!is_float_atomic(sum)) continue;
    // A sum that the program reads, or that a device function makes, may reach any result.
    const bool spreads = module->functions.size() > 1 || std::ranges::any_of(accesses, [&](const Access& other) {
                           return other.storage() == sum.storage() && other.reads && !is_float_atomic(other);
                         });
    for (size_t n = 0; n < parameters.size(); ++n) {
      if (spreads || (parameters[n].buffer && parameters[n].buffer->data.get() == sum.storage())) is_sum[n] = true;
    }
  }
  return is_sum;
}

bool takes_old_value(const Object& node) {
  if (const auto* atomic = node.as<Atomic>()) return static_cast<bool>(atomic->result);
  const auto* applied = node.as<Let>() != nullptr ? node.as<Let>()->value.as<Call>() : nullptr;
  return applied != nullptr && std::ranges::count(applied->op->args, ArgUse::Updates) > 0;
}

}  // namespace

DType narrowest_float(const Module& module, bool on_matrix_units) {
  DType narrowest = DType::Float64;
  walk(module, [&](const Object& node) {
    // Float8 inputs are exact, so they count only where the kernel rounds to them, as outputs.
    const auto* buffer = node.as<BufferNode>();
    if (buffer != nullptr && buffer->dtype >= DType::BFloat16) narrowest = std::min(narrowest, buffer->dtype);
    const auto* gemm = node.as<Gemm>();
    if (gemm != nullptr && on_matrix_units && is_float(gemm->a->buffer->dtype))
      narrowest = std::min(narrowest, DType::Float16);
    return true;
  });
  return narrowest;
}

Precision::Precision(const Module& module, bool on_matrix_units) : is_atomic_sum(find_atomic_sums(module)) {
  walk(module, [&](const Object& node) {
    if (const DType rounded = rounded_type(node, on_matrix_units); rounded >= DType::BFloat16)
      narrowest = std::min(narrowest, rounded);
    const NodeKind kind = node.kind();
    has_sums = has_sums || kind == NodeKind::Gemm || kind == NodeKind::Reduce || kind == NodeKind::Scan ||
               kind == NodeKind::Atomic || kind == NodeKind::TileAtomic;
    uses_old_values = uses_old_values || takes_old_value(node);
    has_infinity = has_infinity || (kind == NodeKind::FloatImm && std::isinf(node.as<FloatImm>()->value));
    return true;
  });
}

}  // namespace tilec
