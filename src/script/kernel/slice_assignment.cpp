// Assignment to a slice, which is a vector store of one thread and no tile op.

#include "src/script/kernel/lane_loops.h"
#include "src/script/kernel/vectors.h"

namespace tilec::script {
namespace {

/// How many elements a region has along its last axis, where they all lie.
int64_t length_of(Evaluator& ev, const T::Tile& tile) {
  Exprs extents = tile.region->extents;
  const int64_t lanes = extents.empty() ? 0 : constant_of(extents.back()).value_or(0);
  if (!extents.empty()) extents.pop_back();
  const bool is_row = std::ranges::all_of(extents, [](const Expr& extent) { return constant_of(extent) == 1; });
  if (!is_row || lanes < 1 || lanes > kMostLanes || tile.buffer()->scope == Scope::Fragment) {
    throw ev
        .fail("a slice cannot be assigned, unless it is 1 to {} neighbours along the last axis, and no fragment",
              kMostLanes)
        .help("use T.copy or T.fill");
  }
  return lanes;
}

Exprs lane_of(const T::Tile& tile, const Var& lane) {
  Exprs indices = tile.region->mins;
  indices.back() = indices.back() + lane;
  return indices;
}

}  // namespace

void assign_slice(Evaluator& ev, const T::Tile& place, const Value& value) {
  T::Builder& builder = ev.builder();
  const int64_t lanes = length_of(ev, place);
  // A store must not move the slice that is being stored to.
  const T::Tile fixed = *snapshot(ev, "slice", ev.tile(place)).as<TileValue>()->tile;
  const auto store = [&](const T::Tile& dst, FunctionRef<Expr(const Var&)> element) {
    builder.loop(0, lanes, [&](const Var& lane) { builder.store(dst.buffer(), lane_of(dst, lane), element(lane)); },
                 {.name = "lane", .kind = LoopKind::Vectorized});
  };
  const auto copy = [&](const T::Tile& src, const T::Tile& dst) {
    store(dst, [&](const Var& lane) { return builder.load(src.buffer(), lane_of(src, lane)); });
  };
  if (const auto* vector = value.as<Vector>()) {
    if (lies_in_memory(*vector)) return assign_slice(ev, fixed, ev.tile(*vector->place));
    if (std::ssize(vector->lanes) != lanes)
      throw ev.fail("{} elements cannot be assigned to {}", vector->lanes.size(), lanes);
    return copy(hold_lanes(builder, "lanes", vector->lanes, place.buffer()->dtype), fixed);
  }
  if (!value.is<TileValue>()) {
    const Expr same = builder.let("value", ev.to_expr_for(place.buffer()->dtype, value));
    return store(fixed, [&](const Var&) { return same; });
  }
  if (ev.trace->named_regions.contains(value.as<Thing>())) {
    throw ev.fail("a named region stands for its place, not for the values that it had, so it cannot be assigned")
        .help("write the slice in the assignment itself");
  }
  const T::Tile& source = *value.as<TileValue>()->tile;
  if (length_of(ev, source) != lanes)
    throw ev.fail("{} elements cannot be assigned to {}", length_of(ev, source), lanes);
  // All are read before any is written, since the two may overlap.
  const Buffer held = builder.alloc("lanes", {lanes}, source.buffer()->dtype, Scope::Local);
  copy(source, held);
  copy(held, fixed);
}

}  // namespace tilec::script
