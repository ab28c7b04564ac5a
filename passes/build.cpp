#include "passes/build.h"

#include "tilec/ir/rewrite.h"

namespace tilec {

Stmt loop(const std::string& name, const Expr& extent, LoopKind kind, FunctionRef<Stmt(const Expr&)> body) {
  const Expr zero = make_int(extent.dtype(), 0);
  if (constant_of(extent) == 1) return body(zero);
  const Var var(name, extent.dtype());
  return For{.min = zero, .extent = extent, .var = var, .kind = kind, .body = body(var)};
}

Stmt only_if(const Expr& condition, const Stmt& body) {
  if (const auto known = constant_of(condition)) return *known != 0 ? body : seq({});
  return {If{condition, body}, body.span()};
}

Buffer temporary(std::string name, const std::vector<int64_t>& shape, DType dtype, Scope scope) {
  return make_buffer(std::move(name), Exprs(shape.begin(), shape.end()), dtype, scope);
}

Expr in_bounds(const Buffer& buffer, const Exprs& indices, int64_t width) {
  Expr inside = make_bool(true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Expr last = axis + 1 == indices.size() ? indices[axis] + (width - 1) : indices[axis];
    inside = logical_and(logical_and(inside, indices[axis] >= 0), last < buffer->shape[axis]);
  }
  return inside;
}

Stmt with_fresh_definitions(const Stmt& stmt) {
  Substitution fresh;
  const auto renew = [&](const Var& var) {
    if (var) fresh[var.get()] = Var(var.name(), var.dtype(), var.span());
  };
  const auto renew_buffer = [&](const Buffer& buffer) {
    BufferNode fields = *buffer;
    fields.data = substitute(fields.data, fresh);
    fresh[buffer.get()] = Buffer(std::move(fields), buffer.span());
  };
  walk(stmt, [&](const Object& node) {
    if (const auto* let = node.as<Let>()) renew(let->var);
    if (const auto* atomic = node.as<Atomic>()) renew(atomic->result);
    if (const auto* serial = node.as<For>()) renew(serial->var);
    if (const auto* view = node.as<View>()) renew_buffer(view->buffer);
    if (const auto* alloc = node.as<Alloc>()) {
      renew(alloc->buffer->data);
      renew_buffer(alloc->buffer);
    }
    return is_stmt(node.kind());
  });
  return substitute(stmt, fresh);
}

PrimFunc change_buffers(const PrimFunc& func, FunctionRef<bool(const Buffer&, BufferNode&)> change) {
  Substitution changed;
  const auto consider = [&](const Buffer& buffer) {
    BufferNode fields = *buffer;
    if (change(buffer, fields)) changed.try_emplace(buffer.get(), Buffer(std::move(fields), buffer.span()));
  };
  for (const auto& [param, buffer] : func->buffer_map) consider(buffer);
  walk(func->body, [&](const Object& node) {
    if (const auto* alloc = node.as<Alloc>()) consider(alloc->buffer);
    if (const auto* view = node.as<View>()) consider(view->buffer);
    return is_stmt(node.kind());
  });
  return substitute(func, changed);
}

int64_t count_nodes(const Object& root, int64_t limit) {
  int64_t count = 0;
  walk(root, [&](const Object&) { return ++count < limit; });
  return count;
}

}  // namespace tilec
