// Names, elements and blocks in traced code.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using ast::ExprKind;

bool is_variable(const Value& value) { return value.is<Device>() && value.as<Device>()->is_variable; }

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
  for (const ast::Expr* item : target->kind == ExprKind::Name ? std::vector{target} : target->items)
    names.push_back(item->text);
  return names;
}

/// Binds what a loop or a launch defines. One index may be taken as `i` or as `(i,)`.
void bind_indices(Evaluator& ev, const ast::Expr& target, const Value& indices) {
  const Values items = indices.is<Sequence>() ? ev.items(indices) : Values{indices};
  if (target.kind == ExprKind::Name) return ev.bind(target.text, items.size() == 1 ? items[0] : indices);
  if (target.items.size() != items.size())
    throw ev.fail("this gives {} indices, but {} names take them", items.size(), target.items.size());
  for (size_t i = 0; i < items.size(); ++i) bind_indices(ev, *target.items[i], items[i]);
}

Value sizes(Evaluator& ev, const Exprs& extents) {
  Values items;
  for (const Expr& extent : extents) items.push_back(ev.size(extent));
  return ev.list(items);
}

Exprs strides_of(const Buffer& buffer) {
  if (!buffer->strides.empty()) return buffer->strides;
  Exprs strides(buffer->shape.size(), Expr(1));
  for (size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * buffer->shape[axis];
  return strides;
}

constexpr Native kAsType{"astype", "self dtype",
                         [](Evaluator& ev, Args args) { return ev.call(args.dtype("dtype"), {args["self"]}); }};
constexpr Native kConstant{"constant", "value", [](Evaluator&, Args args) { return args["value"]; }};
constexpr Native kSpecialise{"compile", "self * **", [](Evaluator& ev, Args args) {
                               const Function& function = *args["self"].as<Function>();
                               return is_eager(*function.code) ? trace_function(ev, function, args.extra)
                                                               : ev.invoke(args["self"], {args.rest, args.extra});
                             }};

std::optional<Value> tile_attribute(Evaluator& ev, const T::Tile& tile, const std::string& name) {
  const Buffer& buffer = tile.buffer();
  if (name == "shape") return sizes(ev, tile.region->extents);
  if (name == "strides") return sizes(ev, strides_of(buffer));
  if (name == "dtype") return buffer->dtype;
  if (name == "data") return with_place(ev, buffer->data, buffer);
  if (name == "name") return ev.text(buffer->name);
  if (name == "ndim") return std::ssize(buffer->shape);
  if (name == "buffer") return ev.tile(buffer);
  if (name == "scope")
    return ev.bound(ev.builtin(kConstant, "constant"), {ev.text(std::string(name_of(buffer->scope)))});
  return std::nullopt;
}

}  // namespace

void end_block(Evaluator& ev, Flow flow) {
  if (flow == Flow::Return)
    throw ev.fail("cannot return from inside run-time control flow").help("T.thread_return() ends the thread");
}

void trace_for(Evaluator& ev, const ast::Stmt& stmt) {
  Value source = ev.eval(*stmt.value);
  ev.place = stmt.place;
  if (const auto* range = source.as<Bounds>(); range != nullptr && range->is_range) {
    source = ev.call(*dialect_attribute(ev, "common", "serial"), {range->start, range->stop, range->step});
  }
  if (source.is<Unknown>()) throw ev.wrong_type(source, "a loop");
  const auto* loop = source.as<Construct>();
  if (loop == nullptr || !loop->is_loop) {
    throw ev.fail("a kernel cannot loop over a {}: every loop in it is a run-time loop", source.type_name())
        .help("loop over range(...), T.serial or T.Parallel, or call a T.macro for each item from a plain function");
  }
  loop->run(names_of(stmt.target), [&](const Value& indices) {
    bind_indices(ev, *stmt.target, indices);
    end_block(ev, ev.exec(stmt.body));
  });
}

void trace_while(Evaluator& ev, const ast::Stmt& stmt) {
  const auto condition = [&] {
    const Value value = ev.eval(*stmt.value);
    ev.place = stmt.place;
    if (!run_time_expr(value) && ev.truth(value)) {
      throw ev.fail("the condition of this run-time loop is always true")
          .help("test a variable made by T.alloc_var; a Python name does not change from one trip to the next");
    }
    return run_time_expr(value) ? run_time_expr(value) : make_bool(false);
  };
  ev.builder().while_loop(condition, [&] { end_block(ev, ev.exec(stmt.body)); });
}

Flow trace_with(Evaluator& ev, const ast::Stmt& stmt, size_t first_item) {
  if (first_item == stmt.arms.size()) return ev.exec(stmt.body);
  const ast::Arm& item = stmt.arms[first_item];
  const Value context = ev.eval(*item.value, item.target != nullptr ? item.target->text : "");
  ev.place = stmt.place;
  const auto enter = [&](const Value& value) {
    if (item.target != nullptr) bind_indices(ev, *item.target, value);
    return trace_with(ev, stmt, first_item + 1);
  };
  // A host context changes nothing that a factory can see, and T.launch_thread holds to the end of its block.
  if ((context.is<Unknown>() && ev.trace == nullptr) || context.is<Device>()) return enter(context);
  const auto* block = context.as<Construct>();
  if (block == nullptr || block->is_loop) throw ev.wrong_type(context, "a block such as T.Kernel(...)");
  Flow flow = Flow::Next;
  block->run(names_of(item.target), [&](const Value& value) {
    flow = enter(value);
    if (block->name != "T.Kernel") end_block(ev, std::exchange(flow, Flow::Next));
  });
  return flow;
}

Value snapshot(Evaluator& ev, const std::string& name, const Value& value) {
  if (const auto* part = value.as<TileValue>(); part != nullptr && part->tile->kind == T::Tile::Kind::Sliced) {
    return ev.tile(fixed_place(ev, name, *part->tile));
  }
  const auto* scalar = value.as<Device>();
  if (scalar == nullptr || scalar->is_variable || scalar->expr.as<VarNode>() != nullptr) return value;
  if (constant_of(scalar->expr) && scalar->expr.dtype() == DType::Int32) return ev.size(scalar->expr);
  if (!scalar->place) return ev.device(ev.builder().let(name, scalar->expr));
  const T::Tile place = fixed_place(ev, name, *scalar->place);
  return with_place(ev, ev.builder().let(name, ev.builder().load(place.buffer(), place.region->mins)), place);
}

void trace_assignment(Evaluator& ev, const std::string& name, const Value& value) {
  T::Builder& builder = ev.builder();
  const Binding* old = ev.own_binding(name);
  if (old != nullptr && is_variable(old->value) && !is_variable(value) && !value.is<TileValue>()) {
    const T::Tile& place = *old->value.as<Device>()->place;
    if (!builder.has_ended(place.buffer())) return builder.store(place.buffer(), place.region->mins, ev.to_expr(value));
  }
  const Value kept = snapshot(ev, name, value);
  const auto is_static = [&](const Value& some) { return as_number(ev, some).real().has_value(); };
  const bool replaces = old != nullptr && is_static(kept) && !(is_static(old->value) && ev.equal(old->value, kept));
  ev.bind(name, kept);
  if (Binding* binding = ev.own_binding(name);
      binding != nullptr && replaces && builder.current_block() != ev.frame->first_block) {
    *binding = {kept, builder.current_block(), ev.here()};
  }
}

Value macro_argument(Evaluator& ev, const ast::Parameter& param, const Value& value) {
  if (param.annotation == nullptr || last_name(*param.annotation) != "Ref" || value.is<TileValue>())
    return snapshot(ev, param.name, value);
  const auto* element = value.as<Device>();
  if (element == nullptr || !element->place) {
    throw ev.fail("'{}' is a T.Ref, so it needs a variable, an element or a region", param.name)
        .help("make a variable with T.alloc_var");
  }
  const Value reference = element_value(ev, fixed_place(ev, param.name, *element->place));
  reference.as<Device>()->is_variable = true;
  return reference;
}

Value read_binding(Evaluator& ev, const std::string& name, const Binding& binding) {
  if (ev.trace == nullptr) return binding.value;
  const T::Builder& builder = ev.trace->builder;
  if (binding.replaced_at && !builder.is_open(binding.replaced_in_block)) {
    ev.warn(binding.replaced_at,
            fmt::format(
                "'{}' is a compile-time value, so it is {} on line {} whether or not this line runs; use T.alloc_var",
                name, ev.repr(binding.value), ev.place.line));
  }
  const auto* scalar = binding.value.as<Device>();
  Object defined = binding.value.is<TileValue>() ? Object(binding.value.as<TileValue>()->tile->buffer()) : Object();
  if (scalar != nullptr) defined = scalar->is_variable ? Object(scalar->place->buffer()) : Object(scalar->expr);
  if (defined && builder.has_ended(defined)) {
    throw ev.fail("'{}' is used after the run-time block that bound it has ended", name)
        .note(defined.span(), "it was bound here")
        .help(fmt::format("to carry a value out of a loop or a branch, write {} = T.alloc_var(dtype) before it", name));
  }
  return is_variable(binding.value) ? element_value(ev, *scalar->place) : binding.value;
}

Value eval_conditionally(Evaluator& ev, const ast::Expr& expr, bool allow_bindings) {
  if (ev.trace == nullptr) return ev.eval(expr);
  const size_t before = ev.trace->builder.pending().size();
  const Value value = ev.eval(expr);
  for (const Stmt& stmt : std::span(ev.trace->builder.pending()).subspan(before)) {
    const auto* let = stmt.as<Let>();
    const bool has_effect =
        let == nullptr || (let->value.as<Call>() != nullptr && let->value.as<Call>()->op->effect > Effect::Convergent);
    const bool reads = contains(stmt, [](const Object& node) { return node.as<Load>() != nullptr; });
    if (!has_effect && (allow_bindings || !reads)) continue;
    throw error(ev.span_of(expr.place),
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
  std::vector<T::Index> indices;
  for (const Value& item : index.is<Sequence>() ? ev.items(index) : Values{index}) {
    const auto* slice = item.as<Bounds>();
    if (slice != nullptr && !slice->step.is_none() && slice->step.integer() != 1)
      throw ev.fail("a slice of a buffer cannot have a step");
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
  return part.kind == T::Tile::Kind::Point ? element_value(ev, part) : ev.tile(part);
}

std::optional<Value> kernel_attribute(Evaluator& ev, const Value& base, const std::string& name) {
  if (const auto* part = base.as<TileValue>()) return tile_attribute(ev, *part->tile, name);
  if (const auto* dtype = base.plain<DType>()) {
    if (name == "bits" || name == "bytes" || name == "itemsize")
      return name == "bits" ? bits_of(*dtype) : bytes_of(*dtype);
    if (name == "lanes") return 1;
    if (name == "is_floating_point") return is_float(*dtype);
    if (name == "as_torch") return ev.bound(ev.builtin(kConstant, "constant"), {base});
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
    if (name == "value" && !run_time_expr(base)) return as_number(ev, base);
  }
  const bool is_jit = base.is<Function>() && base.as<Function>()->role == Function::Role::Jit;
  if (is_jit && (name == "compile" || name == "get_tir")) return ev.bound(ev.builtin(kSpecialise, "compile"), {base});
  return std::nullopt;
}

}  // namespace tilec::script
