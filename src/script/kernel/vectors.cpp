#include "src/script/kernel/vectors.h"

#include "src/builder/packed_buffers.h"
#include "src/packed/lanes.h"

namespace tilec::script {
namespace {

/// How many neighbours along the last axis it is, or 0 if it is no such row of scalars.
int64_t row_length(const T::Tile& tile) {
  const Exprs& extents = tile.region->extents;
  if (extents.empty() || tile.buffer()->scope == Scope::Fragment || is_vector(tile.buffer()->dtype)) return 0;
  const int64_t length = constant_of(extents.back()).value_or(0);
  return length <= kMostVectorLanes && std::all_of(extents.begin(), extents.end() - 1, T::is_one) ? length : 0;
}

Expr elements_of(Evaluator& ev, const T::Tile& row) {
  Exprs loads;
  for (int64_t lane = 0; lane < row_length(row); ++lane) {
    Exprs indices = row.region->mins;
    indices.back() = indices.back() + lane;
    loads.push_back(ev.builder().load(row.buffer(), indices));
  }
  return make_vector(loads, ev.here());
}

bool are_neighbours(const Exprs& indices) {
  for (int64_t lane = 1; lane < std::ssize(indices); ++lane) {
    if (constant_of(T::difference(indices[lane], indices[0])) != lane) return false;
  }
  return true;
}

bool reads_memory(const Expr& value) {
  return contains(value, [](const Object& node) { return node.kind() == NodeKind::Load; });
}

}  // namespace

std::vector<std::string> vector_type_names() {
  std::vector<std::string> names;
  for (int type = static_cast<int>(DType::Int8); type <= static_cast<int>(kLastDType); ++type) {
    if (static_cast<DType>(type) == DType::Float4E2M1Unpacked) continue;
    for (int lanes = 2; lanes <= kMostVectorLanes; lanes *= 2)
      names.emplace_back(name_of(vector_of(static_cast<DType>(type), lanes)));
  }
  return names;
}

bool is_short_row(const Value& value) {
  const auto* part = value.as<TileValue>();
  return part != nullptr && part->tile->kind == T::Tile::Kind::Sliced && row_length(*part->tile) > 1;
}

bool has_lanes(const Value& value) {
  return value.is<Device>() ? is_vector(value.as<Device>()->expr.dtype()) : is_short_row(value);
}

Expr read_row(Evaluator& ev, const Value& row) {
  const auto* part = row.as<TileValue>();
  const bool may_be_row = part->tile->kind == T::Tile::Kind::Sliced || part->tile->buffer()->scope == Scope::Local;
  if (!may_be_row || row_length(*part->tile) == 0) throw ev.wrong_type(row, "a vector");
  if (ev.trace != nullptr && ev.trace->named_regions.contains(part)) {
    throw ev.fail("a named region stands for its place, not for the values that it had, so it is no vector")
        .help("write the slice where its values are used");
  }
  return elements_of(ev, *part->tile);
}

Expr to_lanes(Evaluator& ev, const Value& value) {
  return value.is<TileValue>() ? read_row(ev, value) : ev.to_expr(value);
}

Expr construct_vector(Evaluator& ev, DType dtype, const Values& parts) {
  Exprs converted;
  int given = 0;
  for (const Value& part : parts) {
    const Value plain = ev.plain(part);
    converted.push_back(
        ev.to_expr(ev.call(lane_type(dtype), {plain.is<TileValue>() ? ev.device(read_row(ev, plain)) : plain})));
    given += lane_count(converted.back().dtype());
  }
  if (given != 1 && given != lane_count(dtype))
    throw ev.fail("{} has {} lanes, but is given {}", name_of(dtype), lane_count(dtype), given);
  return cast(dtype, make_vector(converted, ev.here()), ev.here());
}

Expr stored_value(Evaluator& ev, DType dtype, const Value& value) {
  return is_vector(dtype) ? construct_vector(ev, dtype, {value}) : ev.to_expr_for(dtype, value);
}

Value gather(Evaluator& ev, const Value& base, const Values& items) {
  const T::Tile& tile = *base.as<TileValue>()->tile;
  if (is_vector(tile.buffer()->dtype))
    throw ev.fail("'{}' holds vectors, so each of its indices is a scalar", tile.buffer()->name);
  DType widest = DType::Int32;
  for (const Value& item : items) widest = has_lanes(item) ? promote(widest, ev.to_expr(item).dtype()) : widest;
  std::vector<Values> by_lane(lane_count(widest), items);
  bool is_row = true;
  for (size_t axis = 0; axis < std::min(items.size(), tile.region->extents.size()); ++axis) {
    if (!has_lanes(items[axis])) continue;
    const Expr given = ev.to_expr(items[axis]);
    const Expr vector = cast(vector_of(given.dtype(), lane_count(widest)), given, ev.here());
    Exprs indices;
    for (int lane = 0; lane < lane_count(widest); ++lane) {
      // As in TileLang, a negative lane counts from the end, even if that is known only at run time.
      const Expr& at = indices.emplace_back(extract_lane(vector, lane));
      by_lane[lane][axis] = ev.device(if_then_else(at < 0, at + tile.region->extents[axis], at));
    }
    is_row = is_row && axis + 1 == items.size() && are_neighbours(indices);
  }
  Exprs loads;
  for (const Values& indices : by_lane) {
    const Value element = std::ranges::any_of(indices, has_lanes) ? Value() : index_tile(ev, base, ev.tuple(indices));
    if (!element.is<Device>())
      throw ev.fail("with a vector among its indices, '{}' takes one index for each axis, and no slice",
                    tile.buffer()->name);
    loads.push_back(element.as<Device>()->expr);
  }
  const Value gathered = ev.device(make_vector(loads, ev.here()));
  if (!is_row) return gathered;
  RegionNode row{tile.buffer(), loads[0].as<Load>()->indices, Exprs(items.size(), Expr(1))};
  row.extents.back() = lane_count(widest);
  gathered.as<Device>()->place = T::Tile(Region(std::move(row), ev.here()));
  return gathered;
}

void scatter(Evaluator& ev, const Expr& elements, const Value& value, bool are_distinct) {
  T::Builder& builder = ev.builder();
  const DType dtype = elements.dtype();
  // All values and places are worked out before anything is written.
  const Expr held =
      builder.let("value", has_lanes(value) || value.is<TileValue>() ? construct_vector(ev, dtype, {value})
                                                                     : ev.to_expr(ev.call(lane_type(dtype), {value})));
  const auto store = [&](const Expr& element, const Expr& lane) {
    builder.store(element.as<Load>()->buffer, element.as<Load>()->indices,
                  is_vector(held.dtype()) ? extract_lane(held, lane) : held);
  };
  Exprs places = is_vector(dtype) ? elements.as<Shuffle>()->parts : Exprs{elements};
  for (Expr& place : places) {
    Load fixed = *place.as<Load>();
    for (Expr& index : fixed.indices) index = reads_memory(index) ? builder.let("index", index) : index;
    place = std::move(fixed);
  }
  const Var position("lane");
  const bool is_in_fragment = places[0].as<Load>()->buffer->scope == Scope::Fragment;
  if (const Expr common = are_distinct && !is_in_fragment ? in_one_expression(places, position) : Expr()) {
    return builder.loop(0, lane_count(dtype), [&](const Var& lane) { store(substitute(common, position, lane), lane); },
                        {.name = "lane", .kind = LoopKind::Vectorized});
  }
  for (int64_t lane = 0; lane < std::ssize(places); ++lane) store(places[lane], lane);
}

void assign_slice(Evaluator& ev, const T::Tile& place, const Value& value) {
  if (row_length(place) < 1) {
    throw ev
        .fail(
            "a slice cannot be assigned, unless it is 1 to {} neighbouring scalars along the last axis, and no "
            "fragment",
            kMostVectorLanes)
        .help("use T.copy or T.fill");
  }
  // A store must not move the slice that is being stored to.
  const T::Tile fixed = *snapshot(ev, "slice", ev.tile(place)).as<TileValue>()->tile;
  const bool is_row = value.is<TileValue>() || has_lanes(value);
  const Value lanes = is_row ? ev.device(to_lanes(ev, value)) : value;
  if (const int given = lane_count(ev.to_expr(lanes).dtype()); is_row && given != row_length(place))
    throw ev.fail("{} elements cannot be assigned to {}", given, row_length(place));
  scatter(ev, elements_of(ev, fixed), lanes, /*are_distinct=*/true);
}

T::Tile as_row_of_lanes(Evaluator& ev, const T::Tile& element) {
  const BufferNode fields = T::as_lanes(element.buffer());
  const Buffer view =
      ev.builder().alias(fields.name, fields.data, fields.shape, fields.dtype, fields.strides, fields.byte_offset);
  RegionNode row{view, element.region->mins, Exprs(fields.shape.size(), Expr(1))};
  row.mins.resize(fields.shape.size(), Expr(0));
  row.extents.back() = lane_count(element.buffer()->dtype);
  row.mins.back() = row.mins.back() * row.extents.back();
  return {Region(std::move(row), ev.here())};
}

}  // namespace tilec::script
