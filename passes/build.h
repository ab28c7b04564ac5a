#pragma once

#include "tilec/ir/module.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/support/function_ref.h"

// Shorthands for the statements that passes make.

namespace tilec {

/// A loop from 0, or just its body if it runs once.
Stmt loop(const std::string& name, const Expr& extent, LoopKind kind, FunctionRef<Stmt(const Expr&)> body);
inline Stmt unrolled(const std::string& name, int64_t extent, FunctionRef<Stmt(const Expr&)> body) {
  return loop(name, extent, LoopKind::Unrolled, body);
}

/// `body` under a condition, which is folded away if it is constant.
Stmt only_if(const Expr& condition, const Stmt& body);

inline Expr load(const Buffer& buffer, Exprs indices) { return Load{buffer, std::move(indices)}; }
inline Expr address(const Buffer& buffer, Exprs indices) { return Address{buffer, std::move(indices)}; }
/// Casts the value to the buffer's type.
inline Stmt store(const Buffer& buffer, Exprs indices, const Expr& value) {
  return Store{buffer, cast(buffer->dtype, value), std::move(indices)};
}
/// Calls an op for its effect.
inline Stmt perform(std::string_view op, Exprs args = {}) { return Evaluate{call(op, std::move(args))}; }

/// A buffer of constant shape for a pass's own use.
Buffer temporary(std::string name, const std::vector<int64_t>& shape, DType dtype, Scope scope);

/// Whether `indices`, and `width - 1` more elements along the last axis, lie within the buffer.
Expr in_bounds(const Buffer& buffer, const Exprs& indices, int64_t width = 1);

/// The same statement with new variables and buffers for all that it defines, so that it can stand beside the original.
Stmt with_fresh_definitions(const Stmt& stmt);

/// Replaces each buffer that `func` defines, everywhere, by what `change` makes of its fields.
PrimFunc change_buffers(const PrimFunc& func, FunctionRef<bool(const Buffer& old, BufferNode& fields)> change);

/// How many nodes a tree has, counting no further than `limit`.
int64_t count_nodes(const Object& root, int64_t limit);

}  // namespace tilec
