#include "src/script/kernel/vectors.h"

#include <charconv>

#include "src/builder/state.h"
#include "src/script/kernel/lane_loops.h"
#include "tilec/ir/structural.h"

namespace tilec::script {
namespace {

/// Besides the pure ops of the common dialect.
constexpr std::string_view kFunctionsOfScalars =
    " abs T.max T.min T.floordiv T.floormod T.truncdiv T.truncmod T.shift_left T.shift_right T.bitwise_and"
    " T.bitwise_or T.bitwise_xor T.bitwise_not T.Add T.Sub T.Mul T.And T.Or T.Not T.if_then_else T.Select T.clamp T.pow"
    " T.exp10 T.shfl_sync T.shfl_xor T.shfl_up T.shfl_down ";

bool is_function_of_scalars(const Value& callee) {
  const auto* native = callee.as<Builtin>();
  if (native == nullptr) return callee.plain<DType>() != nullptr;
  if (kFunctionsOfScalars.find(fmt::format(" {} ", native->name)) != std::string_view::npos) return true;
  const Op* op = native->name.starts_with("T.") ? find_op(native->name.substr(2)) : nullptr;
  return op != nullptr && op->effect == Effect::Pure && op->dialect == "common" && op->result != nullptr;
}

/// How many neighbours along the last axis it is, or 0 if it is no such row.
int64_t row_length(const T::Tile& tile) {
  const Exprs& extents = tile.region->extents;
  if (extents.empty() || tile.buffer()->scope == Scope::Fragment) return 0;
  const int64_t length = constant_of(extents.back()).value_or(0);
  return length <= kMostLanes && std::all_of(extents.begin(), extents.end() - 1, T::is_one) ? length : 0;
}

DType unsigned_of(int bits) { return *parse_dtype(fmt::format("uint{}", bits)); }

/// `T.float16x2(a, b)`. One scalar fills all the lanes, and one vector is converted.
Value construct_vector(Evaluator& ev, ElementType type, const Invocation& call) {
  Exprs lanes;
  for (const Value& given : call.positional) {
    const Exprs part = lanes_of(ev, ev.call(type.lane, {ev.plain(given)}));
    lanes.insert(lanes.end(), part.begin(), part.end());
  }
  // With no argument it is a new variable, as for the dtype of a scalar.
  while (call.positional.empty() && std::ssize(lanes) < type.lanes)
    lanes.push_back(ev.to_expr(ev.invoke(type.lane, call)));
  if (lanes.size() == 1) lanes.resize(type.lanes, Expr(lanes[0]));
  if (std::ssize(lanes) != type.lanes || !call.keywords.empty())
    throw ev.fail("{}x{} has {} lanes, but is given {}", name_of(type.lane), type.lanes, type.lanes, lanes.size());
  return make_vector(ev, std::move(lanes));
}

}  // namespace

std::optional<ElementType> parse_vector_type(std::string_view name) {
  const size_t cut = name.rfind('x');
  if (cut == std::string_view::npos || cut == 0) return std::nullopt;
  int64_t lanes = 0;
  const bool has_count = std::from_chars(name.data() + cut + 1, name.end(), lanes).ptr == name.end();
  const auto lane = parse_dtype(name.substr(0, name[cut - 1] == '_' ? cut - 1 : cut));
  if (!has_count || lanes < 2 || lanes > kMostLanes || !lane || *lane < DType::Bool ||
      lane == DType::Float4E2M1Unpacked)
    return std::nullopt;
  return ElementType{*lane, lanes};
}

std::vector<std::string> vector_type_names() {
  std::vector<std::string> names;
  for (int type = static_cast<int>(DType::Int8); type <= static_cast<int>(kLastDType); ++type) {
    if (static_cast<DType>(type) == DType::Float4E2M1Unpacked) continue;
    for (int64_t lanes = 2; lanes <= kMostLanes; lanes *= 2)
      names.push_back(fmt::format("{}x{}", name_of(static_cast<DType>(type)), lanes));
  }
  return names;
}

ElementType element_type_of(Evaluator& ev, const Value& dtype) {
  const auto vector = parse_vector_type(dtype.text().value_or(""));
  return vector ? *vector : ElementType{ev.to_dtype(dtype)};
}

ElementType element_type_of(Evaluator& ev, Args args, ElementType otherwise) {
  return args.has("dtype") ? element_type_of(ev, args["dtype"]) : otherwise;
}

Value dtype_value(Evaluator& ev, ElementType type) {
  if (type.lanes == 1) return type.lane;
  const std::string name = fmt::format("{}x{}", name_of(type.lane), type.lanes);
  return ev.interned("dtype " + name, [&] {
    const Value made = ev.text(name);
    made.as<Text>()->is_dtype = true;
    return made;
  });
}

ElementType element_type_of(const Evaluator& ev, const Buffer& buffer) {
  if (ev.trace == nullptr) return {buffer->dtype};
  const auto found = ev.trace->lanes.find(buffer.get());
  return {buffer->dtype, found != ev.trace->lanes.end() ? found->second : 1};
}

Exprs shape_in_lanes(Exprs shape, ElementType type) {
  if (type.lanes == 1) return shape;
  if (shape.empty()) return {type.lanes};
  shape.back() = shape.back() * type.lanes;
  return shape;
}

Exprs strides_in_lanes(Evaluator& ev, Exprs strides, ElementType type) {
  if (type.lanes == 1 || strides.empty()) return strides;
  if (!T::is_one(strides.back())) throw ev.fail("a buffer of vectors must have 1 as its last stride");
  for (Expr& stride : std::span(strides).first(strides.size() - 1)) stride = stride * type.lanes;
  return strides;
}

Exprs shape_in_elements(const Evaluator& ev, const T::Tile& tile) {
  Exprs extents = tile.region->extents;
  if (!extents.empty()) extents.back() = floordiv(extents.back(), element_type_of(ev, tile.buffer()).lanes);
  return extents;
}

Value typed_buffer(Evaluator& ev, const Buffer& buffer, ElementType type) {
  if (type.lanes > 1) ev.trace->lanes[buffer.get()] = type.lanes;
  return ev.tile(buffer);
}

Value make_vector(Evaluator& ev, Exprs lanes) {
  if (lanes.empty() || std::ssize(lanes) > kMostLanes)
    throw ev.fail("a vector has 2 to {} lanes, not {}", kMostLanes, lanes.size());
  if (lanes.size() == 1) return ev.device(lanes[0]);
  auto* vector = ev.make<Vector>();
  for (const Expr& lane : lanes) {
    if (lane.dtype() != lanes[0].dtype())
      throw ev.fail("the lanes of a vector cannot be both {} and {}", name_of(lanes[0].dtype()), name_of(lane.dtype()));
    ev.device(lane);  // which holds it to the limits of an expression
  }
  vector->lanes = std::move(lanes);
  return vector;
}

Value vector_at(Evaluator& ev, const T::Tile& first, int64_t lanes) {
  Exprs loads;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    Exprs indices = first.region->mins;
    indices.back() = indices.back() + lane;
    loads.push_back(ev.builder().load(first.buffer(), indices));
  }
  const Value made = make_vector(ev, std::move(loads));
  RegionNode row = *first.region;
  row.extents.back() = lanes;
  if (auto* vector = made.as<Vector>()) vector->place = T::Tile(Region(std::move(row), ev.here()));
  return made;
}

bool has_lanes(const Value& value) {
  const auto* part = value.as<TileValue>();
  if (part == nullptr) return value.is<Vector>();
  return part->tile->kind == T::Tile::Kind::Sliced && row_length(*part->tile) > 1;
}

Exprs lanes_of(Evaluator& ev, const Value& value) {
  if (const auto* vector = value.as<Vector>()) return vector->lanes;
  const auto* part = value.as<TileValue>();
  if (part == nullptr) return {ev.to_expr(value)};
  const bool is_array = part->tile->buffer()->scope == Scope::Local && row_length(*part->tile) > 0;
  if (!has_lanes(value) && !is_array) throw ev.wrong_type(value, "a vector");
  if (ev.trace != nullptr && ev.trace->named_regions.contains(part)) {
    throw ev.fail("a named region stands for its place, not for the values that it had, so it is no vector")
        .help("write the slice where its values are used");
  }
  return lanes_of(ev, vector_at(ev, *part->tile, row_length(*part->tile)));
}

Value lane_by_lane(Evaluator& ev, const Values& operands, FunctionRef<Value(const Values&)> operation) {
  std::vector<Exprs> lanes(operands.size());
  size_t count = 0;
  for (size_t n = 0; n < operands.size(); ++n) {
    if (!has_lanes(operands[n])) continue;
    lanes[n] = lanes_of(ev, operands[n]);
    if (count != 0 && count != lanes[n].size())
      throw ev.fail("these vectors have {} and {} lanes", count, lanes[n].size());
    count = lanes[n].size();
  }
  Exprs results;
  for (size_t lane = 0; lane < count; ++lane) {
    Values scalars = operands;
    for (size_t n = 0; n < operands.size(); ++n) {
      if (!lanes[n].empty()) scalars[n] = ev.device(lanes[n][lane]);
    }
    results.push_back(ev.to_expr(operation(scalars)));
  }
  return make_vector(ev, std::move(results));
}

std::optional<Value> call_with_lanes(Evaluator& ev, const Value& callee, const Invocation& call) {
  if (const auto* name = callee.as<Text>(); name != nullptr && name->is_dtype)
    return construct_vector(ev, element_type_of(ev, callee), call);
  if (std::ranges::none_of(call.positional, has_lanes) || !is_function_of_scalars(callee)) return std::nullopt;
  return lane_by_lane(ev, call.positional,
                      [&](const Values& scalars) { return ev.invoke(callee, {scalars, call.keywords}); });
}

Value reinterpret_lanes(Evaluator& ev, const Value& value, ElementType type) {
  const Exprs given = lanes_of(ev, value);
  const int from = bits_of(given[0].dtype());
  const int to = bits_of(type.lane);
  if (from * std::ssize(given) != to * type.lanes)
    throw ev.fail("{} bits cannot be reinterpreted as {}", from * given.size(), to * type.lanes);
  const DType word = unsigned_of(std::max({from, to, 32}));
  const auto bits = [&](int64_t lane) { return cast(word, reinterpret(unsigned_of(from), given[lane])); };
  Exprs lanes;
  for (int64_t first = 0; first < to * type.lanes; first += to) {
    Expr gathered = bits(first / from) >> make_int(word, first % from);
    for (int64_t at = from; at < to; at += from) gathered = gathered | bits((first + at) / from) << make_int(word, at);
    lanes.push_back(reinterpret(type.lane, from == to ? given[first / from] : cast(unsigned_of(to), gathered)));
  }
  return make_vector(ev, std::move(lanes));
}

Value gather(Evaluator& ev, const Value& base, const Values& items) {
  const Exprs shape = shape_in_elements(ev, *base.as<TileValue>()->tile);
  const Value gathered = lane_by_lane(ev, items, [&](Values indices) {
    // As in TileLang, a negative lane counts from the end, even if that is known only at run time.
    for (size_t axis = 0; axis < std::min(items.size(), shape.size()); ++axis) {
      const Expr at = items[axis].is<Vector>() ? ev.to_expr(indices[axis]) : Expr();
      if (at) indices[axis] = ev.device(if_then_else(at < 0, at + shape[axis], at));
    }
    return index_tile(ev, base, ev.tuple(indices));
  });
  const auto* last = items.back().as<Vector>();
  if (last == nullptr || std::ranges::count_if(items, &Value::is<Vector>) > 1) return gathered;
  for (int64_t lane = 0; lane < std::ssize(last->lanes); ++lane) {
    if (constant_of(T::difference(last->lanes[lane], last->lanes[0])) != lane) return gathered;
  }
  Values first = items;
  first.back() = ev.device(last->lanes[0]);
  RegionNode row = *index_tile(ev, base, ev.tuple(first)).as<Device>()->place->region;
  row.extents.back() = std::ssize(last->lanes);
  gathered.as<Vector>()->place = T::Tile(Region(std::move(row), ev.here()));
  return gathered;
}

bool lies_in_memory(const Vector& vector) {
  if (!vector.place || vector.place->buffer()->scope >= Scope::Local) return false;
  const auto* first = vector.lanes.front().as<Load>();
  const auto* last = vector.lanes.back().as<Load>();
  const Expr& start = vector.place->region->mins.back();
  return first != nullptr && structural_equal(first->indices.back(), start) &&
         constant_of(T::difference(last->indices.back(), start)) == std::ssize(vector.lanes) - 1;
}

Value snapshot_lanes(Evaluator& ev, const std::string& name, const Vector& vector) {
  T::Builder& builder = ev.builder();
  Exprs lanes = vector.lanes;
  // Integers get a name each, so that indices which are made of them can still be compared.
  const bool is_floats = is_float(lanes[0].dtype());
  if (lies_in_memory(vector) || (is_floats && builder.in_kernel() && share_an_operation(lanes))) {
    lanes = lanes_of(ev, ev.tile(hold_lanes(builder, name, lanes, lanes[0].dtype())));
    if (is_floats) return make_vector(ev, std::move(lanes));
  }
  Exprs kept;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const bool is_repeated = lane > 0 && lanes[lane].same_as(lanes[lane - 1]);
    const bool is_named = lanes[lane].as<VarNode>() != nullptr;
    kept.push_back(is_repeated ? kept.back() : is_named ? lanes[lane] : builder.let(name, lanes[lane]));
  }
  return make_vector(ev, std::move(kept));
}

void store_lanes(Evaluator& ev, const Vector& target, const Value& value) {
  if (lies_in_memory(target)) return assign_slice(ev, *target.place, value);
  const ElementType type{target.lanes[0].dtype(), std::ssize(target.lanes)};
  const Value converted = construct_vector(ev, type, {{value}});
  // All values and places are worked out before anything is written.
  const Exprs lanes = lanes_of(ev, snapshot_lanes(ev, "value", *converted.as<Vector>()));
  T::Builder& builder = ev.builder();
  std::vector<Load> places;
  for (const Expr& lane : target.lanes) {
    for (Expr& index : places.emplace_back(*lane.as<Load>()).indices) {
      if (contains(index, [](const Object& node) { return node.as<Load>() != nullptr; }))
        index = builder.let("index", index);
    }
  }
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    builder.store(places[lane].buffer, places[lane].indices, lanes[lane]);
}

}  // namespace tilec::script
