#include <unordered_map>

#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

bool is_flat(const Buffer& buffer) { return buffer->shape.size() == 1 && buffer->strides.empty(); }

/// One more than the largest offset of an element.
Expr reach_of(const Buffer& buffer) {
  const Exprs strides = strides_of(buffer);
  Expr reach = make_int(DType::Int64, 1);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    reach = buffer->strides.empty() ? reach * buffer->shape[axis] : reach + strides[axis] * (buffer->shape[axis] - 1);
  }
  const auto known = constant_of(reach);
  return known ? Expr(*known) : reach;
}

class Flattener final : public ScopedRewriter {
 public:
  PrimFunc flatten(const PrimFunc& func) {
    Stmts body;
    for (const auto& [param, buffer] : func->buffer_map) {
      if (!is_flat(buffer)) body.emplace_back(View{flat_of(buffer)}, buffer.span());
    }
    body.push_back(run(func)->body);
    return with_body(func, seq(body));
  }

 private:
  Stmt rewrite(const Stmt& original) override {
    if (const auto* alloc = original.as<Alloc>(); alloc != nullptr && alloc->buffer->scope == Scope::Global) {
      return is_flat(alloc->buffer) ? original : seq({original, Stmt(View{flat_of(alloc->buffer)}, original.span())});
    }
    const Stmt stmt = map_children(rewrite_children(original), [&](const Object& operand) {
      return is_stmt(operand.kind())
                 ? operand
                 : rewrite_objects(operand, [&](const Object& node) { return flatten_access(node); });
    });
    return Stmt(flatten_access(stmt).get());
  }

  Buffer flat_of(const Buffer& buffer) {
    if (is_flat(buffer)) return buffer;
    Buffer& flat = flat_[buffer.get()];
    if (flat) return flat;
    BufferNode fields = *buffer;
    fields.shape = {reach_of(buffer)};
    fields.strides.clear();
    fields.shared_layout = {};
    if (buffer->scope == Scope::Global) fields.name += "_flat";
    return flat = Buffer(std::move(fields), buffer.span());
  }

  /// Widens term by term where nothing wrapped, so that the constant and invariant parts of an offset stay apart.
  Expr widened(const Expr& index) {
    if (index.dtype() != DType::Int32) return cast(DType::Int64, index);
    LinearForm form = LinearForm::of(index);
    if (!facts().range(form).fits(DType::Int32)) return cast(DType::Int64, index);
    form.dtype = DType::Int64;
    for (auto& term : form.terms) term.atom = cast(DType::Int64, term.atom);
    return form.to_expr();
  }

  Expr offset_of(const Buffer& buffer, const Exprs& indices) {
    if (!buffer->shared_layout.is_row_major())
      return offset_in(buffer->shared_layout, constant_extents(buffer->shape), indices);
    // Accesses are in bounds by now, so an offset fits whatever type the buffer's reach fits.
    const DType dtype = flat_of(buffer)->shape[0].dtype();
    const Exprs strides = strides_of(buffer);
    Expr offset = make_int(dtype, 0);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const Expr index = dtype == DType::Int64 ? widened(indices[axis]) : cast(dtype, indices[axis]);
      offset = offset + index * cast(dtype, strides[axis]);
    }
    return offset;
  }

  template <class N>
  N with_flat_index(N access) {
    if (is_flat(access.buffer)) return access;
    access.indices = {offset_of(access.buffer, access.indices)};
    access.buffer = flat_of(access.buffer);
    return access;
  }

  Object flatten_access(const Object& node) {
    const Span& span = node.span();
    switch (node.kind()) {
      case NodeKind::Load: return Expr(with_flat_index(*node.as<Load>()), span);
      case NodeKind::Address: return Expr(with_flat_index(*node.as<Address>()), span);
      case NodeKind::Store: return Stmt(with_flat_index(*node.as<Store>()), span);
      case NodeKind::Atomic: return Stmt(with_flat_index(*node.as<Atomic>()), span);
      case NodeKind::Alloc: return Stmt(Alloc{flat_of(node.as<Alloc>()->buffer)}, span);
      case NodeKind::View: return Stmt(View{flat_of(node.as<View>()->buffer)}, span);
      default: return node;
    }
  }

  std::unordered_map<const Node*, Buffer> flat_;
};

}  // namespace

/// Gives every access one index, with strides and swizzles written out. Offsets are 32-bit only where they surely fit.
Pass passes::flatten_buffers() {
  return {.name = "FlattenBuffers",
          .summary = "turns indices into offsets",
          .needs = {Form::Thread, Form::Synced},
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            if (!func->explicit_bounds) throw UsageError("FlattenBuffers needs GuardAccesses to have run");
            return Flattener().flatten(func);
          })};
}

}  // namespace tilec
