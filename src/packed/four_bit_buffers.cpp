// Buffers and variables of 4-bit types, as those of bytes or of wider types.

#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/builder/packed_buffers.h"
#include "src/ir/rearrangements.h"
#include "src/packed/codes.h"
#include "src/packed/lanes.h"
#include "src/packed/lowering.h"
#include "src/packed/pairs.h"

namespace tilec::T {
namespace {

bool has_four_bits(const Object& node) { return is_four_bit(dtype_of(node)); }
Expr byte(int64_t value) { return make_int(DType::UInt8, value); }

Exprs byte_indices(Exprs indices) {
  indices.back() = floordiv(indices.back(), 2);
  return indices;
}

class FourBitLowering {
 public:
  explicit FourBitLowering(const PrimFunc& func) {
    std::unordered_map<const Node*, DType> first_types;
    for_each<BufferNode>(func, [&](const BufferNode& buffer, const Object&) {
      const DType first = first_types.try_emplace(buffer.data.get(), buffer.dtype).first->second;
      if (buffer.scope == Scope::Global || first != buffer.dtype) packed_storages_.insert(buffer.data.get());
    });
    for_each<Let>(func, [&](const Let& let, const Object&) {
      const auto reads = [](const Object& node) { return node.as<Load>() != nullptr; };
      if (!contains(let.value, reads)) lets_[let.var.get()] = let.value;
    });
    for (const auto& [param, tensor] : func->buffer_map) owners_[tensor->data.get()] = tensor;
    for_each<Alloc>(func, [&](const Alloc& alloc, const Object&) { owners_[alloc.buffer->data.get()] = alloc.buffer; });
    pack_copied_tiles(func);
  }

  PrimFunc run(const PrimFunc& func) {
    const PrimFunc lowered = lower(func);
    size_checks_.push_back(lowered->body);
    return with_body(lowered, seq(size_checks_));
  }

 private:
  /// A shared tile stays packed if copies fill it with whole bytes of tensors, and only copies and loads read it.
  void pack_copied_tiles(const PrimFunc& func) {
    const auto has_whole_bytes = [&](const Region& region) {
      return !region->mins.empty() && exact_half(region->mins.back(), lets_) &&
             exact_half(region->extents.back(), lets_);
    };
    std::unordered_map<const Node*, int> suited_uses;  // several operations may share a region
    for_each<Copy>(func, [&](const Copy& copy, const Object&) {
      const bool moves_bytes = copy.src->buffer->dtype == copy.dst->buffer->dtype && !copy.loop_layout &&
                               has_whole_bytes(copy.src) && has_whole_bytes(copy.dst);
      if (moves_bytes && copy.src->buffer->scope == Scope::Global) ++suited_uses[copy.dst.get()];
      if (!copy.async || (moves_bytes && copy.dst->buffer->scope == Scope::Global)) ++suited_uses[copy.src.get()];
    });
    std::unordered_map<const Node*, bool> can_pack;
    for (const Access& access : accesses_of(func->body)) {
      const Buffer& tile = access.buffer;
      if (!has_four_bits(tile) || !is_shared(tile->scope)) continue;
      const bool has_plain_rows =
          tile->strides.empty() && tile->shared_layout.is_row_major() && has_whole_bytes(whole(tile));
      can_pack.try_emplace(access.storage(), true).first->second &=
          has_plain_rows && (access.site.kind() == NodeKind::Load || suited_uses[access.site.get()]-- > 0);
    }
    for (const auto& [storage, is_suited] : can_pack) {
      if (is_suited) packed_storages_.insert(storage);
    }
  }

  template <class Handle>
  Handle lower(const Handle& node) {
    return Handle(lower_node(node).get());
  }

  Exprs lower_all(Exprs values) {
    for (Expr& value : values) value = lower(value);
    return values;
  }

  Object lower_children(const Object& node) {
    return map_child_objects(node, [&](const Object& child) { return lower_node(child); });
  }

  Object lower_node(const Object& node) {
    if (is_stmt(node.kind())) {
      if (node.span()) span_ = node.span();
      return lower_stmt(downcast<Stmt>(node));
    }
    if (is_expr(node.kind())) return lower_expr(downcast<Expr>(node));
    if (const auto known = replacements_.find(node.get()); known != replacements_.end()) return known->second;
    return has_four_bits(node) ? lower_buffer(downcast<Buffer>(node)) : lower_children(node);
  }

  bool is_packed(const Buffer& buffer) const {
    return has_four_bits(buffer) && packed_storages_.contains(buffer->data.get());
  }

  // Buffers.

  Object lower_buffer(const Buffer& buffer) {
    Object& lowered = replacements_[buffer.get()];
    if (is_packed(buffer)) return lowered = Buffer(as_bytes(buffer, lets_, size_checks_), buffer.span());
    BufferNode fields = *buffer;
    fields.dtype = carrier_of(buffer->dtype);
    if (fields.padding) fields.padding = cast(fields.dtype, fields.padding);
    return lowered = Buffer(std::move(fields), buffer.span());
  }

  /// Between 4-bit elements and their bytes there is no view any more. One would keep a tile from being swizzled.
  bool becomes_its_owner(const Buffer& view) {
    const auto owner = owners_.find(view->data.get());
    if (owner == owners_.end() || has_four_bits(view) == has_four_bits(owner->second)) return false;
    const Buffer whole = lower(owner->second);
    const Stmts checks = size_checks_;
    if (!is_same_window(lower(view), whole)) return false;
    replacements_[view.get()] = whole;
    size_checks_ = checks;
    return true;
  }

  // Values.

  /// A 4-bit value in its own type, from operands in their carriers.
  Expr narrow(const Expr& value) {
    if (scalar_of(value)) return value;
    if (const auto* load = value.as<Load>(); load != nullptr && is_packed(load->buffer)) {
      const Exprs indices = lower_all(load->indices);
      const Expr both(Load{lower(load->buffer), byte_indices(indices)}, value.span());
      return split(both, value.dtype(), floormod(indices.back(), 2));
    }
    if (const Expr whole = whole_of_split(value))
      return split(lower(whole), value.dtype(), lower(value.as<ExtractLane>()->lane));
    if (const Call* same_bits = as_call(value, "reinterpret"))
      return reinterpret(value.dtype(), narrow(same_bits->args[0]));
    return cast(value.dtype(), unrounded(value), value.span());
  }

  /// Whether a 4-bit value is an operation whose result in the carrier must be rounded, or else one that only moves it.
  bool needs_code(const Expr& value) const {
    if (const auto* load = value.as<Load>()) return is_packed(load->buffer);
    if (const auto* applied = value.as<Call>()) return applied->op->effect == Effect::Pure;
    return value.as<Cast>() != nullptr || value.as<Unary>() != nullptr || value.as<Binary>() != nullptr ||
           value.as<ExtractLane>() != nullptr;
  }

  Expr lower_expr(const Expr& value) {
    if (Exprs parts = parts_of_join(value); !parts.empty() && has_four_bits(parts[0])) {
      for (Expr& part : parts) part = narrow(part);
      return reinterpret(value.dtype(), make_vector(parts));
    }
    const bool is_coded = has_four_bits(value) && needs_code(value);
    return is_coded ? cast(carrier_of(value.dtype()), narrow(value)) : unrounded(value);
  }

  /// The operation on carriers. A cast to 4 bits is just its operand.
  Expr unrounded(const Expr& value) {
    if (const auto* place = value.as<Address>(); place != nullptr && has_four_bits(place->buffer)) {
      throw error(span_, "an element of '{}' is {}, and has no address", place->buffer->name,
                  name_of(place->buffer->dtype))
          .help("take the address in a T.view of it as uint8");
    }
    if (const auto* applied = value.as<Call>()) return lower_call(value, *applied);
    if (!has_four_bits(value)) return downcast<Expr>(lower_children(value));
    if (const auto known = scalar_of(value)) return constant(known->cast(carrier_of(value.dtype())), value.span());
    if (const auto* conversion = value.as<Cast>()) return lower(conversion->value);
    if (const auto* var = value.as<VarNode>()) {
      const Var carried(var->name, carrier_of(var->dtype), value.span());
      return downcast<Expr>(replacements_.try_emplace(value.get(), carried).first->second);
    }
    return downcast<Expr>(lower_children(value));
  }

  Expr lower_call(const Expr& value, const Call& applied) {
    if (!has_four_bits(value) && std::ranges::none_of(applied.args, has_four_bits))
      return downcast<Expr>(lower_children(value));
    const Op& op = *applied.op;
    const bool sees_width = op.name == "popcount" || op.name == "clz" || op.effect == Effect::Opaque;
    if (sees_width || op.dialect != "common")
      throw error(span_, "T.{} does not work on 4-bit values", op.name).help("cast them to a wider type");
    return call(op.name, lower_all(applied.args), carrier_of(value.dtype()), value.span());
  }

  // Statements.

  Stmt lower_stmt(const Stmt& stmt) {
    if (const auto* view = stmt.as<View>(); view != nullptr && becomes_its_owner(view->buffer)) return seq({});
    const auto* store = stmt.as<Store>();
    if (store != nullptr && is_packed(store->buffer)) return store_half(*store);
    if (const auto* loop = stmt.as<Parallel>(); loop != nullptr && !loop->loop_layout) {
      Parallel halved = *loop;
      if (store_whole_bytes(loop->vars.back(), halved.extents.back(), halved.body)) {
        for (Expr& extent : std::span(halved.extents).first(halved.extents.size() - 1)) extent = lower(extent);
        return {std::move(halved), stmt.span()};
      }
    }
    if (const auto* lanes = stmt.as<For>();
        lanes != nullptr && lanes->kind == LoopKind::Vectorized && constant_of(lanes->min) == 0) {
      For halved = *lanes;
      if (store_whole_bytes(lanes->var, halved.extent, halved.body)) return {std::move(halved), stmt.span()};
    }
    if (const auto* copy = stmt.as<Copy>()) {
      if (Stmt whole = copy_whole_bytes(*copy)) return whole;
    }
    if (const auto* atomic = stmt.as<Atomic>()) refuse_to_accumulate(atomic->buffer);
    if (is_tile_op(stmt.kind()) && stmt.as<Parallel>() == nullptr && needs_element_loop(stmt))
      return lower(downcast<Stmt>(as_parallel_loop(stmt)));
    return downcast<Stmt>(lower_children(stmt));
  }

  void refuse_to_accumulate(const Buffer& buffer) const {
    if (!has_four_bits(buffer)) return;
    throw error(span_, "'{}' is {}, too narrow to accumulate in", buffer->name, name_of(buffer->dtype))
        .help("accumulate in a wider type, and copy the result");
  }

  /// Throws for a tile op that works neither on carriers nor as a loop.
  bool needs_element_loop(const Stmt& op) const {
    if (const auto* gemm = op.as<Gemm>()) refuse_to_accumulate(gemm->c->buffer);
    if (const auto* reduce = op.as<Reduce>()) refuse_to_accumulate(reduce->dst->buffer);
    if (const auto* scan = op.as<Scan>()) refuse_to_accumulate(scan->dst->buffer);
    if (const auto* atomic = op.as<TileAtomic>()) refuse_to_accumulate(atomic->dst->buffer);
    bool has_packed_region = false;
    for_each_child(op, [&](const Object& child) {
      const auto* region = child.as<RegionNode>();
      has_packed_region = has_packed_region || (region != nullptr && is_packed(region->buffer));
    });
    const auto* copy = op.as<Copy>();
    const bool rounds =
        copy != nullptr && has_four_bits(copy->dst->buffer) && copy->dst->buffer->dtype != copy->src->buffer->dtype;
    const bool has_loop =
        (copy != nullptr && !copy->async) || op.as<Fill>() != nullptr || op.as<TileAtomic>() != nullptr;
    const bool is_sparse = op.as<Gemm>() != nullptr && op.as<Gemm>()->metadata;
    if (((has_packed_region || rounds) && !has_loop) || (is_sparse && contains(op, has_four_bits))) {
      throw error(span_, "this operation cannot pack or unpack 4-bit elements")
          .help("use a plain T.copy to or from a buffer of their own type, or work on a T.view as uint8");
    }
    return has_packed_region || rounds;
  }

  /// Null unless the region is packed, and starts and ends on whole bytes.
  Region bytes_of_region(const Region& region) {
    if (!is_packed(region->buffer)) return {};
    RegionNode bytes{lower(region->buffer), lower_all(region->mins), lower_all(region->extents)};
    bytes.mins.back() = exact_half(bytes.mins.back(), lets_);
    bytes.extents.back() = exact_half(bytes.extents.back(), lets_);
    return bytes.mins.back() && bytes.extents.back() ? Region(std::move(bytes), region.span()) : Region();
  }

  Stmt copy_whole_bytes(Copy copy) {
    if (copy.src->buffer->dtype != copy.dst->buffer->dtype || copy.loop_layout) return {};
    copy.src = bytes_of_region(copy.src);
    copy.dst = bytes_of_region(copy.dst);
    return copy.src && copy.dst ? downcast<Stmt>(lower_children(Stmt(std::move(copy), span_))) : Stmt();
  }

  /// Halves the extent of a loop and lowers its body, if that lets it store whole bytes.
  bool store_whole_bytes(const Var& var, Expr& extent, Stmt& body) {
    const Stmts steps = statements_of(body);
    const auto* store = steps.empty() ? nullptr : steps.back().as<Store>();
    if (store == nullptr || !is_packed(store->buffer)) return false;
    const Buffer bytes = lower(store->buffer);
    const std::optional<PairedIterations> paired = pair_iterations(var, extent, body, lets_);
    if (!paired) return false;
    const Expr both = reinterpret(bytes->dtype, make_vector({narrow(paired->low.value), narrow(paired->high.value)}));
    const Stmt whole(Store{bytes, both, byte_indices(lower_all(paired->low.indices))}, steps.back().span());
    extent = lower(paired->extent);
    body = seq({lower(paired->lets), whole});
    return true;
  }

  /// Another thread may be storing the other half. Clearing only what must be 0, then setting what must be 1, also
  /// lets several threads store the same value.
  Stmt store_half(const Store& store) {
    if (store.buffer->scope != Scope::Global) {
      throw error(span_, "'{}' is packed, so it must be stored two elements at a time", store.buffer->name)
          .help(
              "use T.copy, or a T.Parallel or T.vectorized loop that holds only this store, over even bounds on the "
              "last axis");
    }
    Stmts steps;
    const auto keep = [&](const char* name, const Expr& value) -> Expr {
      if (scalar_of(value)) return value;
      const Var var(name, value.dtype(), span_);
      steps.emplace_back(Let{value, var}, span_);
      return var;
    };
    Exprs indices = lower_all(store.indices);
    for (Expr& index : indices) index = keep("index", index);
    const Expr shift = cast(DType::UInt8, floormod(indices.back(), 2) * 4);
    const Expr ones = keep("code", cast(DType::UInt8, reinterpret(DType::UInt4, narrow(store.value))) << shift);
    const Buffer bytes = lower(store.buffer);
    const auto update = [&](Combiner op, const Expr& bits) {
      steps.emplace_back(Atomic{op, bytes, cast(bytes->dtype, bits), byte_indices(indices)}, span_);
    };
    update(Combiner::BitAnd, ones | (byte(0xF0) >> shift));
    update(Combiner::BitOr, ones);
    return seq(steps);
  }

  std::unordered_set<const Node*> packed_storages_;
  std::unordered_map<const Node*, Buffer> owners_;  ///< of storages
  LetValues lets_;
  Substitution replacements_;
  Stmts size_checks_;
  Span span_;
};

}  // namespace
}  // namespace tilec::T

tilec::PrimFunc tilec::lower_four_bit_buffers(const PrimFunc& func) {
  if (!contains(func, T::has_four_bits)) return func;
  const PrimFunc plain = without_rearrangements(func);
  return T::FourBitLowering(plain).run(plain);
}
