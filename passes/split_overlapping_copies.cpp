#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kElementsPerThread = 16;
/// Of a copy that cannot go piece by piece.
constexpr int64_t kMostElementsPerThread = 512;

bool spans_same_axes(const Region& a, const Region& b) {
  const auto is_one = [](const Expr& extent) { return constant_of(extent) == 1; };
  return a->buffer.same_as(b->buffer) && std::ranges::equal(a->extents, b->extents, {}, is_one, is_one);
}

/// The same Copy or TileAtomic with another source.
Stmt with_source(const Stmt& op, const Region& src) {
  const auto* atomic = op.as<TileAtomic>();
  return atomic != nullptr ? Stmt(TileAtomic{atomic->op, src, atomic->dst, atomic->order})
                           : Stmt(Copy{src, op.as<Copy>()->dst});
}

class CopySplitter final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    const auto* copy = stmt.as<Copy>();
    const auto* atomic = stmt.as<TileAtomic>();
    const auto* fill = stmt.as<Fill>();
    if (copy == nullptr && atomic == nullptr && fill == nullptr) return rewrite_children(stmt);
    const Buffer& target = (copy != nullptr ? copy->dst : atomic != nullptr ? atomic->dst : fill->dst)->buffer;
    if (target->scope == Scope::Local || (copy != nullptr && copy->async)) return stmt;
    Stmts steps;
    const Stmt op(with_reads_bound(stmt, target, steps).get());
    steps.push_back(fill != nullptr   ? op
                    : copy != nullptr ? split(op, op.as<Copy>()->src, op.as<Copy>()->dst)
                                      : split(op, op.as<TileAtomic>()->src, op.as<TileAtomic>()->dst));
    return with_default_span(seq(steps), stmt.span());
  }

  /// A value or a bound that comes from the destination is read before any thread writes.
  static Object with_reads_bound(const Object& node, const Buffer& target, Stmts& bindings) {
    return map_child_objects(node, [&](const Object& child) -> Object {
      if (!is_expr(child.kind())) return with_reads_bound(child, target, bindings);
      if (!reads_storage(child, target)) return child;
      const Var before("before", child.get()->dtype);
      bindings.emplace_back(Let{Expr(child.get()), before});
      return before;
    });
  }

  /// Whether one position of the copy may write what another reads.
  bool may_interfere(const Region& src, const Region& dst) {
    if (!src->buffer->data.same_as(dst->buffer->data)) return false;
    if (!src->buffer.same_as(dst->buffer)) return true;
    bool moves = !spans_same_axes(src, dst);
    for (size_t axis = 0; axis < src->mins.size(); ++axis) {
      const Expr shift = dst->mins[axis] - src->mins[axis];
      if (facts().proves(shift - src->extents[axis] >= 0) || facts().proves(shift + dst->extents[axis] <= 0))
        return false;
      moves = moves || (constant_of(src->extents[axis]) != 1 && !facts().proves(equal(shift, 0)));
    }
    return moves;
  }

  Stmt split(const Stmt& op, const Region& src, const Region& dst) {
    if (!may_interfere(src, dst)) return op;
    const Exprs extents = spanned_extents(src);
    if (extents.empty()) return op;
    const int64_t per_thread = spans_same_axes(src, dst) ? kElementsPerThread : kMostElementsPerThread;
    Expr size = make_int(DType::Int64, 1);
    for (const Expr& extent : extents) size = size * maximum(extent, 0);
    if (all_constant(extents) && constant_of(size) == 0) return seq({});
    if (all_constant(extents) && constant_of(size) <= per_thread * group().count) {
      const Buffer held = make_buffer(src->buffer->name + "_held", extents, src->buffer->dtype, Scope::Fragment);
      return seq({Alloc{held}, Copy{src, whole(held)}, with_source(op, whole(held))});
    }
    if (spans_same_axes(src, dst)) return in_pieces(op, src, dst, size);
    throw error(op.span(), "the two sides of this copy may overlap in '{}', and it is too large to read at once",
                dst->buffer->name)
        .help("copy through tiles of a fixed size, or into another buffer");
  }

  /// As memmove does: piece by piece, from the end that the elements move towards.
  Stmt in_pieces(const Stmt& op, const Region& src, const Region& dst, const Expr& size) {
    const int64_t piece = kElementsPerThread * std::max<int64_t>(group().count, 1);
    Expr moves_up = make_bool(false);
    for (size_t axis = src->mins.size(); axis-- > 0;)
      moves_up = if_then_else(equal(dst->mins[axis], src->mins[axis]), moves_up, dst->mins[axis] > src->mins[axis]);
    const Var count("elements", DType::Int64);
    const Expr pieces = ceildiv(count, piece);
    const Buffer held = temporary(src->buffer->name + "_held", {piece}, src->buffer->dtype, Scope::Fragment);
    const Exprs extents = spanned_extents(src);

    const Stmt steps = loop("piece", pieces, LoopKind::Serial, [&](const Expr& step) {
      const Expr first = if_then_else(moves_up, pieces - 1 - step, step) * piece;
      const auto for_each_element = [&](FunctionRef<Stmt(const Expr&, const Exprs&)> body) -> Stmt {
        return parallel_loop({piece}, [&](const Exprs& lane) {
          Exprs position(extents.size());
          Expr rest = first + lane[0];
          for (size_t axis = position.size(); axis-- > 0; rest = floordiv(rest, extents[axis]))
            position[axis] = cast(extents[axis].dtype(), axis == 0 ? rest : floormod(rest, extents[axis]));
          return only_if(first + lane[0] < count, body(lane[0], position));
        });
      };
      const Stmt read = for_each_element(
          [&](const Expr& lane, const Exprs& position) { return store(held, {lane}, read_element(src, position)); });
      const Stmt write = for_each_element([&](const Expr& lane, const Exprs& position) {
        const Exprs element = element_of(dst, position);
        const auto* atomic = op.as<TileAtomic>();
        return only_if(is_inside(dst, element),
                       atomic != nullptr
                           ? Stmt(Atomic{atomic->op, dst->buffer, load(held, {lane}), element, atomic->order})
                           : store(dst->buffer, element, load(held, {lane})));
      });
      return seq({read, write});
    });
    return seq({Let{size, count}, Alloc{held}, steps});
  }
};

}  // namespace

/// A copy, a fill or a tile atomic reads all that it needs before it writes. Where its source may overlap its
/// destination, it becomes two operations, with registers between them.
Pass passes::split_overlapping_copies() {
  return {
      .name = "SplitOverlappingCopies",
      .summary = "sends a copy within one buffer through registers",
      .needs = {Form::Tile},
      .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) { return CopySplitter().run(func); })};
}

}  // namespace tilec
