#include "src/builder/packed_buffers.h"

#include "src/arith/linear_form.h"
#include "tilec/ir/printer.h"

namespace tilec::T {
namespace {

constexpr int kMostTermsHalved = 200;

Expr half_within(const Expr& value, const LetValues& lets, int& budget) {
  if (const auto known = constant_of(value)) return *known % 2 == 0 ? make_int(value.dtype(), *known / 2) : Expr();
  if (budget-- <= 0) return {};
  const auto half = [&](const Expr& part) { return half_within(part, lets, budget); };
  if (const auto bound = lets.find(value.get()); bound != lets.end())
    return half(bound->second) ? floordiv(value, 2) : Expr();
  if (const auto* conversion = value.as<Cast>(); conversion != nullptr && is_int(conversion->value.dtype()))
    return half(conversion->value) ? floordiv(value, 2) : Expr();
  const auto* step = value.as<Binary>();
  if (step == nullptr) return {};
  const Expr a = half(step->a);
  const Expr b = half(step->b);
  if (step->op == BinaryOp::Mul && (a || b)) return b ? step->a * b : a * step->b;
  if ((step->op == BinaryOp::Add || step->op == BinaryOp::Sub) && a && b) return binary(step->op, a, b);
  return {};
}

/// A run-time size that a packed parameter must have even becomes twice a new one, which the launch can find.
PrimFunc with_even_sizes(const PrimFunc& func) {
  Substitution doubled;
  for (const auto& [param, buffer] : func->buffer_map) {
    if (!is_four_bit(buffer->dtype) || buffer->shape.empty()) continue;
    Exprs sizes = buffer->strides;
    sizes.push_back(buffer->shape.back());
    for (const Expr& size : sizes) {
      const Var var = downcast<Var>(size);
      if (!var || std::ranges::any_of(func->params, [&](const Var& other) { return other.same_as(var); })) continue;
      doubled.try_emplace(var.get(), Var(var.name() + "_pairs", var.dtype(), var.span()) * 2);
    }
  }
  if (doubled.empty()) return func;
  // Rewriting takes a buffer as a leaf.
  for_each<BufferNode>(func, [&](BufferNode fields, const Object& buffer) {
    for (Expr& size : fields.shape) size = substitute(size, doubled);
    for (Expr& size : fields.strides) size = substitute(size, doubled);
    if (fields.scope == Scope::Global) doubled.try_emplace(buffer.get(), Buffer(std::move(fields), buffer.span()));
  });
  return substitute(func, doubled);
}

Expr half_size(const Buffer& buffer, const Expr& size, const LetValues& lets, Stmts& checks) {
  if (Expr half = exact_half(size, {})) return half;
  const std::string rule = fmt::format("'{}' holds two {} in a byte, so its size {} must be even", buffer->name,
                                       name_of(buffer->dtype), to_script(size));
  const auto is_local = [&](const Object& node) { return lets.contains(node.get()) || node.as<Load>() != nullptr; };
  if (constant_of(size) || contains(size, is_local)) throw error(buffer.span(), "{}", rule);
  checks.emplace_back(Assert{equal(floormod(size, 2), 0), rule}, buffer.span());
  return floordiv(size, 2);
}

}  // namespace

Expr exact_half(const Expr& value, const LetValues& lets) {
  int budget = kMostTermsHalved;
  return half_within(value, lets, budget);
}

BufferNode as_bytes(const Buffer& buffer, const LetValues& lets, Stmts& checks) {
  const bool has_rows = !buffer->shape.empty() && (buffer->strides.empty() || is_one(buffer->strides.back()));
  if (!has_rows || buffer->scope == Scope::Fragment || !buffer->shared_layout.is_row_major()) {
    throw error(buffer.span(), "'{}' is {}, and is packed only along plain rows in memory", buffer->name,
                name_of(buffer->dtype))
        .help("give it a last axis of stride 1 and no layout, and make no view of a fragment under another type");
  }
  BufferNode fields = *buffer;
  fields.dtype = buffer->dtype == DType::Int4 ? DType::Int8 : DType::UInt8;
  fields.shape.back() = half_size(buffer, fields.shape.back(), lets, checks);
  for (size_t axis = 0; axis + 1 < fields.strides.size(); ++axis)
    fields.strides[axis] = half_size(buffer, fields.strides[axis], lets, checks);
  if (fields.padding)
    fields.padding = make_int(fields.dtype, static_cast<int64_t>(scalar_of(fields.padding)->bits) * 0x11);
  return fields;
}

BufferNode as_lanes(const Buffer& buffer) {
  if (!buffer->strides.empty() && !is_one(buffer->strides.back()))
    throw error(buffer.span(), "'{}' holds vectors, so its last stride must be 1", buffer->name);
  if (buffer->layout || !buffer->shared_layout.is_row_major()) {
    throw error(buffer.span(), "'{}' holds vectors, so it cannot be given a layout", buffer->name)
        .help("allocate it under the dtype of a lane, and make a T.view of that");
  }
  const int lanes = lane_count(buffer->dtype);
  BufferNode fields = *buffer;
  fields.dtype = lane_type(buffer->dtype);
  if (fields.shape.empty()) fields.shape = {1};
  fields.shape.back() = fields.shape.back() * lanes;
  for (size_t axis = 0; axis + 1 < fields.strides.size(); ++axis) fields.strides[axis] = fields.strides[axis] * lanes;
  return fields;
}

bool is_same_window(const Buffer& a, const Buffer& b) {
  return a->dtype == b->dtype && a->byte_offset == b->byte_offset && a->shared_layout == b->shared_layout &&
         scalar_of(a->padding) == scalar_of(b->padding) && std::ranges::equal(a->shape, b->shape, same_expr) &&
         std::ranges::equal(a->strides, b->strides, same_expr);
}

PrimFunc with_packed_parameters(const PrimFunc& func) {
  for (const Var& param : func->params) {
    if (is_packed_type(param.dtype()))
      throw error(param.span(), "the scalar parameter '{}' cannot have {}", param.name(),
                  is_vector(param.dtype()) ? "lanes" : "4 bits");
  }
  PrimFuncNode packed = *with_even_sizes(func);
  Stmts start;
  for (auto& [param, tensor] : packed.buffer_map) {
    if (is_vector(tensor->dtype))
      start.emplace_back(View{std::exchange(tensor, Buffer(as_lanes(tensor), tensor.span()))}, tensor.span());
    if (!is_four_bit(tensor->dtype)) continue;
    const Buffer bytes(as_bytes(tensor, {}, start), tensor.span());
    start.emplace_back(View{std::exchange(tensor, bytes)}, bytes.span());
  }
  if (start.empty()) return func;
  packed.body = seq({seq(start), packed.body});
  return PrimFunc(std::move(packed), func.span());
}

}  // namespace tilec::T
