// Names, elements and blocks in traced code.

#include "src/script/kernel/vectors.h"

namespace tilec::script {
namespace {

using ast::ExprKind;

bool is_variable(const Value& value) { return value.is<Device>() && value.as<Device>()->is_variable; }

bool is_element(const Device* value) {
  return value != nullptr && value->place && value->place->kind != T::Tile::Kind::Sliced;
}

Value with_place(Evaluator& ev, const Expr& expr, const std::optional<T::Tile>& place) {
  const Value made = ev.device(expr);
  made.as<Device>()->place = place;
  return made;
}

/// The same place, with indices that later stores cannot change.
T::Tile fixed_place(Evaluator& ev, const std::string& name, const T::Tile& tile) {
  RegionNode part = *tile.region;
  const auto fix = [&](Expr& index) {
    if (contains(index, [](const Object& node) { return node.as<Load>() != nullptr; }))
      index = ev.builder().let(name + "_index", index);
  };
  std::ranges::for_each(part.mins, fix);
  std::ranges::for_each(part.extents, fix);
  return {Region(std::move(part), tile.region.span()), tile.kind};
}

T::Names names_of(const ast::Expr* target) {
  T::Names names;
  if (target == nullptr) return names;
  for (const ast::Expr* item : target->kind == ExprKind::Name ? std::span(&target, 1) : target->items.from(0))
    names.emplace_back(item->text);
  return names;
}

/// Binds what a loop or a launch defines, which belongs to its block alone. One index may be taken as `i` or as `(i,)`.
void bind_indices(Evaluator& ev, const ast::Expr& target, const Value& indices) {
  const Values items = indices.is<Sequence>() ? ev.items(indices) : Values{indices};
  if (target.kind == ExprKind::Name)
    return ev.store(*Evaluator::frame_to_bind(ev.frame, target.text), target.text,
                    items.size() == 1 ? items[0] : indices);
  if (target.items.size() != items.size())
    throw ev.fail("this gives {} indices, but {} names take them", items.size(), target.items.size());
  for (size_t i = 0; i < items.size(); ++i) bind_indices(ev, *target.items[i], items[i]);
}

Exprs strides_of(const Buffer& buffer) {
  Exprs strides = buffer->strides;
  if (strides.empty()) {
    strides.assign(buffer->shape.size(), Expr(1));
    for (size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * buffer->shape[axis];
  }
  return strides;
}

/// The address of the element that lies `offset` after the first, in row-major order.
Value access_pointer(Evaluator& ev, Args args) {
  const T::Tile tile = args.tile("self");
  const Expr offset = args.expr_or("offset", 0);
  Exprs indices = T::coordinates_of(offset, tile.buffer()->shape);
  for (size_t axis = 0; axis < indices.size(); ++axis) indices[axis] = indices[axis] + tile.region->mins[axis];
  return ev.device({Address{tile.buffer(), std::move(indices)}, ev.here()});
}

constexpr Native kAccessPointer{"access_ptr", "self access_mask ptr_type? content_lanes? offset? extent?",
                                access_pointer};
constexpr Native kAsType{"astype", "self dtype", [](Evaluator& ev, Args args) {
                           return ev.call(ev.to_element_type(args["dtype"]), {args["self"]});
                         }};
constexpr Native kConstant{"constant", "value", [](Evaluator&, Args args) { return args["value"]; }};
constexpr Native kSpecialise{"compile", "self * **", [](Evaluator& ev, Args args) {
                               Function& function = *args["self"].as<Function>();
                               return is_eager(*function.code) ? trace_function(ev, function, args.extra)
                                                               : ev.invoke(args["self"], {args.rest, args.extra});
                             }};

std::optional<Value> tile_attribute(Evaluator& ev, const T::Tile& tile, std::string_view name) {
  const Buffer& buffer = tile.buffer();
  if (name == "shape") return ev.sizes(tile.region->extents);
  if (name == "strides") return ev.sizes(strides_of(buffer));
  if (name == "dtype") return buffer->dtype;
  if (name == "access_ptr") return ev.bound(ev.builtin(kAccessPointer, "T.access_ptr"), {ev.tile(tile)});
  if (name == "data") return with_place(ev, buffer->data, buffer);
  if (name == "name") return ev.text(buffer->name);
  if (name == "ndim") return std::ssize(buffer->shape);
  if (name == "buffer") return ev.tile(buffer);
  if (name == "scope")
    return ev.bound(ev.builtin(kConstant, "constant"), {ev.text(std::string(name_of(buffer->scope)))});
  return std::nullopt;
}

}  // namespace

bool trace_for(Evaluator& ev, const ast::Stmt& stmt, Value source) {
  ev.place = stmt.place;
  if (const auto* range = source.as<Bounds>(); range != nullptr && range->is_range) {
    source = ev.call(*dialect_attribute(ev, "common", "serial"), {range->start, range->stop, range->step});
  }
  if (source.is<Unknown>()) throw ev.wrong_type(source, "a loop");
  const auto* loop = source.as<Construct>();
  if (loop == nullptr && ev.host != nullptr && !source.is<Device>() && !source.is<TileValue>()) return false;
  if (!stmt.otherwise.empty()) throw ev.fail("a run-time loop cannot have an 'else'");
  if (loop == nullptr || !loop->is_loop) {
    throw ev.fail("a kernel cannot loop over this {}: every loop in it is a run-time loop", source.type_name())
        .help(
            "loop over range(...), T.serial or T.Parallel, or use `python -m tilec`, which writes out a loop over a "
            "list");
  }
  loop->run(names_of(stmt.target), [&](const Value& indices) {
    trace_block(ev, BlockKind::Loop, [&] {
      bind_indices(ev, *stmt.target, indices);
      return ev.exec(stmt.body);
    });
  });
  return true;
}

void trace_jump(Evaluator& ev, JumpKind kind) {
  const Trace& trace = *ev.trace;
  if (!trace.outside_written_out_loop) return ev.builder().jump(kind);
  const auto inside = std::span(trace.blocks).subspan(*trace.outside_written_out_loop);
  if (std::ranges::count(inside, BlockKind::Loop, &RunTimeBlock::kind) > 0) return ev.builder().jump(kind);
  if (inside.empty()) return;
  throw ev.fail("a loop over a Python iterable is written out at compile time, so no run-time condition can leave it")
      .help("put the rest of its body under the opposite condition");
}

void trace_while(Evaluator& ev, const ast::Stmt& stmt) {
  if (!stmt.otherwise.empty()) throw ev.fail("a run-time loop cannot have an 'else'");
  const auto condition = [&] {
    const Value value = ev.eval_condition(*stmt.value);
    ev.place = stmt.place;
    if (!run_time_expr(value) && ev.truth(value)) {
      throw ev.fail("the condition of this run-time loop is always true")
          .help("test a variable made by T.alloc_var; a Python name does not change from one trip to the next");
    }
    return run_time_expr(value) ? run_time_expr(value) : make_bool(false);
  };
  trace_block(ev, BlockKind::Loop, [&] {
    Flow flow = Flow::Next;
    ev.builder().while_loop(condition, [&] { flow = ev.exec(stmt.body); });
    return flow;
  });
}

Flow trace_with(Evaluator& ev, const Value& context, const ast::Expr* target, FunctionRef<Flow()> body) {
  const auto enter = [&](const Value& value) {
    if (target != nullptr) bind_indices(ev, *target, value);
    return body();
  };
  // T.launch_thread holds to the end of its block.
  if (context.is<Device>()) return enter(context);
  const auto* block = context.as<Construct>();
  if (block == nullptr || block->is_loop) throw ev.wrong_type(context, "a block such as T.Kernel(...)");
  Flow flow = Flow::Next;
  block->run(names_of(target), [&](const Value& value) {
    if (block->is_branch) return trace_block(ev, BlockKind::Branch, [&] { return enter(value); });
    flow = enter(value);
  });
  return flow;
}

Value snapshot(Evaluator& ev, const std::string& name, const Value& value) {
  if (const auto* part = value.as<TileValue>(); part != nullptr && part->tile->kind == T::Tile::Kind::Sliced) {
    const Value region = ev.tile(fixed_place(ev, name, *part->tile));
    ev.trace->named_regions.insert(region.as<Thing>());
    return region;
  }
  const auto* scalar = value.as<Device>();
  if (scalar == nullptr || scalar->is_variable || scalar->expr.as<VarNode>() != nullptr) return value;
  if (constant_of(scalar->expr) && scalar->expr.dtype() == DType::Int32) return ev.size(scalar->expr);
  if (!is_element(scalar)) {
    const Value kept = ev.device(ev.builder().let(name, scalar->expr));
    kept.as<Device>()->literals = scalar->literals;
    return kept;
  }
  const T::Tile place = fixed_place(ev, name, *scalar->place);
  return with_place(ev, ev.builder().let(name, ev.builder().load(place.buffer(), place.region->mins)), place);
}

void trace_assignment(Evaluator& ev, const std::string& name, const Value& value) {
  T::Builder& builder = ev.builder();
  const Value* old = ev.own_value(name);
  if (old != nullptr && is_variable(*old) && !is_variable(value) && (!value.is<TileValue>() || has_lanes(*old))) {
    const T::Tile& place = *old->as<Device>()->place;
    if (!builder.has_ended(place.buffer()))
      return builder.store(place.buffer(), place.region->mins, stored_value(ev, place.buffer()->dtype, value));
  }
  ev.bind(name, snapshot(ev, name, value));
}

Value macro_argument(Evaluator& ev, const ast::Parameter& param, const Value& value) {
  // T.Var is an older spelling of T.Ref, and also the type of an index.
  const std::string_view type = param.annotation != nullptr ? last_name(*param.annotation) : "";
  const auto* element = value.as<Device>();
  const bool has_place = is_element(element);
  if ((type != "Ref" && (type != "Var" || !has_place)) || value.is<TileValue>())
    return snapshot(ev, std::string(param.name), value);
  if (!has_place) {
    throw ev.fail("'{}' is a T.Ref, so it needs a variable, an element or a region", param.name)
        .help("make a variable with T.alloc_var");
  }
  const Value reference = element_value(ev, fixed_place(ev, std::string(param.name), *element->place));
  reference.as<Device>()->is_variable = true;
  return reference;
}

Value eval_conditionally(Evaluator& ev, FunctionRef<Value()> operand, ast::Place place, bool allow_bindings) {
  if (ev.trace == nullptr) return operand();
  const size_t before = ev.trace->builder.pending().size();
  Value value;
  trace_block(ev, BlockKind::Branch, [&] {
    value = operand();
    return Flow::Next;
  });
  for (const Stmt& stmt : std::span(ev.trace->builder.pending()).subspan(before)) {
    const auto* let = stmt.as<Let>();
    const bool has_effect =
        let == nullptr || (let->value.as<Call>() != nullptr && let->value.as<Call>()->op->effect > Effect::Convergent);
    const bool reads = contains(stmt, [](const Object& node) { return node.as<Load>() != nullptr; });
    if (!has_effect && (allow_bindings || !reads)) continue;
    throw error(ev.span_of(place),
                "this operand is evaluated only if a run-time condition holds, so it cannot hold statements")
        .help("call the macro or the atomic inside an 'if' statement");
  }
  return value;
}

Value element_value(Evaluator& ev, const T::Tile& place) {
  return with_place(ev, ev.builder().load(place.buffer(), place.region->mins), place);
}

Value index_tile(Evaluator& ev, const Value& base, const Value& index) {
  if (const auto* scalar = base.as<Device>()) {
    // A variable was once a buffer of one element, and is still written that way.
    if (!scalar->place || !scalar->place->buffer()->shape.empty() || index.integer() != 0)
      throw ev.fail("a scalar cannot be indexed");
    return base;
  }
  const T::Tile& tile = *base.as<TileValue>()->tile;
  const Values items = index.is<Sequence>() ? ev.items(index) : Values{index};
  if (std::ranges::any_of(items, has_lanes)) return gather(ev, base, items);
  std::vector<T::Index> indices;
  for (const Value& item : items) {
    const auto* slice = item.as<Bounds>();
    if (slice != nullptr && !slice->step.is_none() && slice->step.integer() != 1)
      throw_as(ev, "NotImplementedError", ev.fail("a slice of a buffer cannot have a step"));
    const auto bound = [&](const Value& value) { return value.is_none() ? Expr() : ev.to_expr(value); };
    indices.push_back(slice != nullptr ? T::Index(bound(slice->start), bound(slice->stop))
                                       : T::Index(ev.to_expr(item)));
  }
  // Indices into a region count from its corner.
  BufferNode window = *tile.buffer();
  window.shape = tile.region->extents;
  T::Tile part = ev.builder().slice(tile.kind == T::Tile::Kind::Whole ? tile.buffer() : Buffer(window), indices);
  if (tile.kind != T::Tile::Kind::Whole) {
    RegionNode moved{tile.buffer(), part.region->mins, part.region->extents};
    for (size_t axis = 0; axis < indices.size(); ++axis) moved.mins[axis] = tile.region->mins[axis] + moved.mins[axis];
    part.region = Region(std::move(moved), ev.here());
  }
  if (part.kind == T::Tile::Kind::Point) return element_value(ev, part);
  return ev.tile(part);
}

std::optional<Value> kernel_attribute(Evaluator& ev, const Value& base, std::string_view name) {
  if (const auto* part = base.as<TileValue>()) return tile_attribute(ev, *part->tile, name);
  if (const auto* type = base.as<TensorType>(); type != nullptr && (name == "shape" || name == "dtype"))
    return name == "shape" ? ev.sizes(type->shape) : Value(type->dtype);
  if (base.type_name() == "dtype" && base.text()) {
    const DType lane = lane_type(ev.to_element_type(base));
    const int64_t lanes = lane_count(ev.to_element_type(base));
    if (name == "bits") return lane == DType::Float6E2M3 || lane == DType::Float6E3M2 ? 6 : bits_of(lane);
    if (name == "bytes" || name == "itemsize") return (bits_of(lane) * lanes + 7) / 8;
    if (name == "lanes") return lanes;
    if (name == "is_floating_point") return is_float(lane);
    if (name == "as_torch" && ev.host == nullptr) return ev.bound(ev.builtin(kConstant, "constant"), {base});
  }
  if (const auto* untyped = base.as<Untyped>(); untyped != nullptr && ev.options.inputs.contains(untyped->name)) {
    const TensorInfo& input = ev.options.inputs.at(untyped->name);
    return tile_attribute(ev, make_buffer(untyped->name, Exprs(input.shape.begin(), input.shape.end()), input.dtype),
                          name);
  }
  // Upstream's sizes are constant expressions where Tilec's are ints, so both have these.
  if (base.is<Device>() || base.real()) {
    if (name == "astype") return ev.bound(ev.builtin(kAsType, "astype"), {base});
    if (name == "dtype") return ev.to_expr(base).dtype();
    if (name == "name" && ev.to_expr(base).as<VarNode>() != nullptr)
      return ev.text(ev.to_expr(base).as<VarNode>()->name);
    if (name == "value" && !run_time_expr(base)) return as_number(base);
  }
  const bool is_jit = base.is<Function>() && base.as<Function>()->role == Function::Role::Jit;
  if (is_jit && (name == "compile" || name == "get_tir")) return ev.bound(ev.builtin(kSpecialise, "compile"), {base});
  return std::nullopt;
}

}  // namespace tilec::script
