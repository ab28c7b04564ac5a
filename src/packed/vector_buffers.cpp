// Buffers and variables of vectors, as those of their lanes.

#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/builder/packed_buffers.h"
#include "src/packed/lanes.h"
#include "src/packed/lowering.h"

namespace tilec::T {
namespace {

bool has_lanes(const Object& node) { return is_vector(dtype_of(node)); }

bool reads(const Expr& value, FunctionRef<bool(const Buffer&)> matches) {
  return contains(value,
                  [&](const Object& node) { return node.as<Load>() != nullptr && matches(node.as<Load>()->buffer); });
}

/// Layout inference must see which of its registers are meant, so no loop runs over the lanes of a fragment.
bool is_fragment(const Buffer& buffer) { return buffer->scope == Scope::Fragment; }

/// A longer one gets a name, so that a chain of vectors cannot grow exponentially.
bool is_short_index(const Expr& value) {
  int nodes_left = 32;
  return is_index_type(value.dtype()) && is_arithmetic(value) &&
         !contains(value, [&](const Object&) { return --nodes_left < 0; });
}

/// Whether a vector only lists or repeats scalars.
bool is_list(const Expr& vector) {
  const auto* spread = vector.as<Cast>();
  return vector.kind() == NodeKind::Shuffle || (spread != nullptr && !has_lanes(spread->value));
}

/// Work on a vector keeps its type. But other passes must see through indices and may move exchanges between threads,
/// and 4-bit lanes have a step to come.
Expr lane_at(const Expr& vector, const Expr& lane) {
  const auto is_for_others = [](const Object& node) {
    return is_four_bit(lane_type(dtype_of(node))) || is_call_with(node, Trait::Shuffles);
  };
  const bool is_needed = is_list(vector) || is_index_type(lane_type(vector.dtype())) || contains(vector, is_for_others);
  return is_needed ? lane_of(vector, lane) : extract_lane(vector, lane, vector.span());
}

Stmt for_each_lane(DType vector, bool in_a_loop, FunctionRef<Stmt(const Expr&)> body) {
  const Var counter("lane");
  if (in_a_loop) return For{0, lane_count(vector), counter, LoopKind::Vectorized, 0, body(counter)};
  Stmts one_by_one;
  for (int lane = 0; lane < lane_count(vector); ++lane) one_by_one.push_back(body(lane));
  return seq(one_by_one);
}

/// The indices of a lane in the buffer of lanes, from those of its vector.
Exprs lane_indices(Exprs indices, DType vector, const Expr& lane) {
  if (indices.empty()) return {lane};
  Expr& last = indices.back();
  if (bits_of(last.dtype()) < 32) last = cast(DType::Int32, last);
  last = last * lane_count(vector) + lane;
  return indices;
}

class VectorLowering {
 public:
  PrimFunc run(const PrimFunc& func) {
    for (const auto& [param, tensor] : func->buffer_map) owners_[tensor->data.get()] = tensor;
    return with_body(func, lower(func->body));
  }

 private:
  // Statements.

  /// With the statements that hold its operands before it.
  Stmt lower(const Stmt& stmt) {
    if (stmt.kind() == NodeKind::Seq) return map_child_stmts(stmt, [&](const Stmt& item) { return lower(item); });
    const bool was_in_launch = in_launch_;
    Stmts outer = std::exchange(before_, {});
    const Stmt result = lower_alone(stmt);
    in_launch_ = was_in_launch;
    const Stmts held = std::exchange(before_, std::move(outer));
    const Stmt located = result.span() ? result : with_default_span(result, stmt.span());
    return held.empty() ? located : seq({with_default_span(seq(held), stmt.span()), located});
  }

  Stmt lower_alone(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>(); let != nullptr && has_lanes(let->var)) {
      replacements_[let->var.get()] = hold(let->var.name(), lower(let->value));
      return seq({});
    }
    if (const auto* alloc = stmt.as<Alloc>()) owners_[alloc->buffer->data.get()] = alloc->buffer;
    if (const auto* view = stmt.as<View>(); view != nullptr && becomes_its_owner(view->buffer)) return seq({});
    if (const auto* write = stmt.as<Store>(); write != nullptr && has_lanes(write->buffer)) return store_lanes(*write);
    if (const auto* update = stmt.as<Atomic>(); update != nullptr && has_lanes(update->buffer))
      return update_lanes(*update);
    if (const auto* unused = stmt.as<Evaluate>(); unused != nullptr && has_lanes(unused->value)) return seq({});
    if (const auto* repeat = stmt.as<While>()) return lower_while(stmt, *repeat);
    if (needs_element_loop(stmt)) return lower(downcast<Stmt>(as_parallel_loop(stmt)));
    if (const auto* fill = stmt.as<Fill>(); fill != nullptr && has_lanes(fill->value)) {
      Fill lanes = *fill;
      lanes.value = lane_of(fill->value, 0);
      return lower_children(Stmt(std::move(lanes), stmt.span()));
    }
    return lower_children(stmt);
  }

  template <class Handle>
  Handle lower_children(const Handle& node) {
    return map_children(node, [&](const Object& child) -> Object {
      if (is_expr(child.kind())) return lower(downcast<Expr>(child));
      if (const Buffer buffer = downcast<Buffer>(child)) return lower(buffer);
      if (const Region region = downcast<Region>(child)) return lower(region);
      in_launch_ = in_launch_ || node.kind() == NodeKind::Launch;
      return lower(downcast<Stmt>(child));
    });
  }

  Stmt lower_while(const Stmt& stmt, const While& repeat) {
    if (!contains(repeat.condition, has_lanes)) return lower_children(stmt);
    const Stmt test(If{logical_not(repeat.condition), Stmt(Jump{JumpKind::Break}, stmt.span())}, stmt.span());
    return While{make_bool(true), lower(seq({test, repeat.body}))};
  }

  /// A copy or a fill stays one if it does the same to all lanes, and these extend an axis that its regions share.
  static bool needs_element_loop(const Stmt& op) {
    if (const auto* fill = op.as<Fill>(); fill != nullptr && has_lanes(fill->value))
      return fill->loop_layout || fill->value.as<Cast>() == nullptr || !is_list(fill->value);
    const auto* copy = op.as<Copy>();
    if (copy == nullptr || !has_lanes(copy->dst->buffer)) return false;
    const auto ends_in_one = [](const Region& side) { return side->extents.empty() || is_one(side->extents.back()); };
    if (!copy->loop_layout && ends_in_one(copy->src) == ends_in_one(copy->dst)) return false;
    if (copy->async)
      throw error(op.span(), "an asynchronous copy of vectors must pair the last axes, and have no layout");
    return true;
  }

  Stmt store_lanes(const Store& write) {
    const Buffer lanes = lower(write.buffer);
    const Exprs place = fixed_indices(write.indices);
    Expr value = lower(write.value);
    const bool overlaps = reads(value, [&](const Buffer& read) { return read->data.same_as(lanes->data); });
    if (overlaps || is_fragment(lanes)) value = hold("value", value);
    return for_each_lane(value.dtype(), !is_fragment(lanes), [&](const Expr& lane) {
      return Store{lanes, lane_at(value, lane), lane_indices(place, value.dtype(), lane)};
    });
  }

  /// Each lane is an atomic of its own.
  Stmt update_lanes(const Atomic& update) {
    const DType dtype = update.buffer->dtype;
    const Exprs place = fixed_indices(update.indices);
    const Expr value = hold("value", lower(update.value));
    Exprs olds;
    Stmt updates = for_each_lane(dtype, !update.result, [&](const Expr& lane) {
      const Var old = update.result ? Var(update.result.name(), lane_type(dtype), update.result.span()) : Var();
      olds.push_back(old);
      return Atomic{
          update.op, lower(update.buffer), lane_at(value, lane), lane_indices(place, dtype, lane), update.order, old};
    });
    if (update.result) replacements_[update.result.get()] = make_vector(olds);
    return updates;
  }

  Exprs fixed_indices(Exprs indices) {
    for (Expr& index : indices) {
      index = lower(index);
      if (reads(index, [](const Buffer&) { return true; })) index = named("index", index);
    }
    return indices;
  }

  // Buffers.

  Buffer lower(const Buffer& buffer) {
    if (const auto known = replacements_.find(buffer.get()); known != replacements_.end())
      return downcast<Buffer>(known->second);
    return has_lanes(buffer) ? downcast<Buffer>(replacements_[buffer.get()] = Buffer(as_lanes(buffer), buffer.span()))
                             : buffer;
  }

  Region lower(const Region& region) {
    if (!has_lanes(region->buffer)) return lower_children(region);
    RegionNode lanes = *lower_children(region);
    if (lanes.extents.empty()) lanes.extents = {1};
    lanes.mins = lane_indices(lanes.mins, region->buffer->dtype, 0);
    lanes.extents.back() = lanes.extents.back() * lane_count(region->buffer->dtype);
    return Region(std::move(lanes), region.span());
  }

  /// Between vectors and their lanes there is no view any more. One would keep a tile from being swizzled.
  bool becomes_its_owner(const Buffer& view) {
    const auto owner = owners_.find(view->data.get());
    if (owner == owners_.end() || has_lanes(view) == has_lanes(owner->second)) return false;
    if (!is_same_window(lower(view), lower(owner->second))) return false;
    replacements_[view.get()] = lower(owner->second);
    return true;
  }

  // Values. In a lowered one, each vector comes down to lists of registers, names, constants or short indices.

  Expr lower(const Expr& value) {
    if (const auto known = replacements_.find(value.get()); known != replacements_.end())
      return downcast<Expr>(known->second);
    if (const auto* read = value.as<Load>(); read != nullptr && has_lanes(value))
      return load_lanes(*read, value.span());
    if (const auto* place = value.as<Address>(); place != nullptr && has_lanes(place->buffer)) {
      const Address first = *lower_children(value).as<Address>();
      return {Address{first.buffer, lane_indices(first.indices, place->buffer->dtype, 0)}, value.span()};
    }
    if (const auto* one = value.as<ExtractLane>()) {
      const Expr vector = lower(one->vector);
      return lane_at(vector, lower(one->lane));
    }
    if (const auto* chosen = value.as<Shuffle>()) return lower_shuffle(*chosen);
    if (const Call* bits = as_call(value, "reinterpret");
        bits != nullptr && lane_count(value.dtype()) != lane_count(bits->args[0].dtype()))
      return reinterpret(value.dtype(), hold("bits", lower(bits->args[0])));
    return lower_operation(value);
  }

  /// What is held for an operand that may be skipped is computed only if it is not.
  Expr lower_operation(const Expr& value) {
    const auto* choice = value.as<Select>();
    const auto* logic = value.as<Binary>();
    const bool is_logic = logic != nullptr && (logic->op == BinaryOp::And || logic->op == BinaryOp::Or);
    const Expr outer = reached_;
    Expr condition;
    int position = 0;
    Expr result = map_children(value, [&](const Object& child) -> Object {
      if (!is_expr(child.kind())) return lower(downcast<Buffer>(child));
      const bool needs_true = choice != nullptr ? position == 1 : is_logic && logic->op == BinaryOp::And;
      if (condition) reached_ = Binary{BinaryOp::And, outer, needs_true ? condition : logical_not(condition)};
      Expr operand = lower(downcast<Expr>(child));
      if (has_lanes(value) && !has_lanes(operand)) operand = named("scalar", operand);
      if (position++ == 0 && (choice != nullptr || is_logic) && !has_lanes(operand)) condition = operand;
      return operand;
    });
    reached_ = outer;
    return result;
  }

  Expr load_lanes(const Load& read, const Span& span) {
    const DType dtype = read.buffer->dtype;
    const Exprs place = fixed_indices(read.indices);
    Exprs loads;
    for (int lane = 0; lane < lane_count(dtype); ++lane)
      loads.emplace_back(Load{lower(read.buffer), lane_indices(place, dtype, lane)}, span);
    return list_of(read.buffer->name + "_lanes", loads);
  }

  Expr lower_shuffle(const Shuffle& chosen) {
    Exprs offered;
    for (const Expr& part : chosen.parts) {
      const Expr lowered = lower(part);
      const Exprs own = all_lanes(has_lanes(part) && !is_list(lowered) ? hold("lanes", lowered) : lowered);
      offered.insert(offered.end(), own.begin(), own.end());
    }
    Exprs scalars;
    for (const int64_t lane : chosen.lanes) scalars.push_back(offered[lane]);
    return list_of("lanes", scalars);
  }

  /// Scalars stay where they are if one expression of the lane gives them, and they are registers or short indices.
  Expr list_of(const std::string& name, const Exprs& scalars) {
    const Expr list = make_vector(scalars);
    const Expr common = in_one_expression(scalars, Var("lane"));
    const auto* read = common.as<Load>();
    const bool is_register =
        read != nullptr && read->buffer->scope == Scope::Local && std::ranges::all_of(read->indices, is_arithmetic);
    return is_register || (common && is_short_index(common)) ? list : computed_now(name, list);
  }

  /// The same value, in a form that no store changes.
  Expr hold(const std::string& name, const Expr& value) {
    if (!has_lanes(value)) return named(name, value);
    const auto may_change = [&](const Buffer& read) { return !fixed_.contains(read.get()); };
    return is_list(value) && !reads(value, may_change) ? value : computed_now(name, value);
  }

  Expr computed_now(const std::string& name, const Expr& vector) {
    const DType dtype = vector.dtype();
    Exprs scalars = all_lanes(vector);
    // Indices get a name each, so that they can still be compared.
    if (!in_launch_ || (is_index_type(lane_type(dtype)) && is_arithmetic(vector))) {
      for (Expr& scalar : scalars) scalar = named(name, scalar);
      return make_vector(scalars);
    }
    const Buffer held = make_buffer(name, {lane_count(dtype)}, lane_type(dtype), Scope::Local);
    const bool are_alike =
        vector.kind() != NodeKind::Shuffle || (in_one_expression(scalars, Var("lane")) && !reads(vector, is_fragment));
    const Stmt fill =
        for_each_lane(dtype, are_alike, [&](const Expr& at) { return Store{held, lane_at(vector, at), {at}}; });
    before_.emplace_back(Alloc{held});
    before_.push_back(constant_of(reached_) ? fill : If{reached_, fill});
    fixed_.insert(held.get());
    for (int64_t at = 0; at < std::ssize(scalars); ++at) scalars[at] = Load{held, {at}};
    return make_vector(scalars);
  }

  Expr named(const std::string& name, const Expr& scalar) {
    if (scalar.kind() <= NodeKind::VarNode) return scalar;
    const Var var(name, scalar.dtype(), scalar.span());
    before_.emplace_back(Let{if_then_else(reached_, scalar, make_int(scalar.dtype(), 0)), var});
    return var;
  }

  std::unordered_map<const Node*, Buffer> owners_;  ///< of storages
  std::unordered_set<const Node*> fixed_;           ///< the arrays that `hold` has made
  Substitution replacements_;
  Stmts before_;
  Expr reached_ = make_bool(true);
  bool in_launch_ = false;
};

}  // namespace
}  // namespace tilec::T

tilec::PrimFunc tilec::lower_vector_buffers(const PrimFunc& func) {
  return contains(func, T::has_lanes) ? T::VectorLowering().run(func) : func;
}
