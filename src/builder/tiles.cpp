// The shape rules of tile ops, and the loops that stand for them where each thread works alone.

#include <fmt/ranges.h>

#include "src/builder/state.h"
#include "src/ir/sparsity.h"

namespace tilec::T {
namespace {

constexpr int64_t kLongestChain = 32;

bool is_local(const Tile& tile) { return tile.buffer()->scope == Scope::Local; }
bool is_point(const Tile& tile) { return tile.kind == Tile::Kind::Point; }
Exprs as_exprs(const Vars& vars) { return Exprs(vars.begin(), vars.end()); }

int privacy_of(const Tile& tile) {
  const Scope scope = tile.buffer()->scope;
  return scope == Scope::Global ? 0 : is_shared(scope) ? 1 : 2;
}

std::string show(const Tile& tile) {
  return fmt::format("'{}' {}", tile.buffer()->name, show_shape(tile.region->extents));
}

Region with_extents(const Region& region, Exprs extents) {
  return Region({region->buffer, region->mins, std::move(extents)}, region.span());
}

bool may_agree(const Exprs& a, const Exprs& b) {
  const auto agree = [](const Expr& x, const Expr& y) {
    return !constant_of(x) || !constant_of(y) || constant_of(x) == constant_of(y);
  };
  return std::ranges::equal(a, b, agree);
}

/// The region at a corner, with the other side's extents along its last axes.
Region spread_corner(const Tile& corner, const Tile& other, const Span& span) {
  Exprs extents = other.region->extents;
  const size_t rank = corner.region->mins.size();
  while (extents.size() > rank) {
    const auto unit = std::ranges::find_if(extents, is_one);
    if (unit == extents.end()) {
      throw error(span, "'{}' has shape {}, too few axes for the tile {}", corner.buffer()->name,
                  show_shape(corner.buffer()->shape), show(other))
          .help("use T.reshape to give both the same number of axes");
    }
    extents.erase(unit);
  }
  extents.insert(extents.begin(), rank - extents.size(), Expr(1));
  return with_extents(corner.region, std::move(extents));
}

/// The regions of a copy, given the same extents apart from those of 1.
std::pair<Region, Region> pair_regions(const Tile& src, const Tile& dst, const Span& span) {
  if (is_point(src)) return {spread_corner(src, dst, span), dst.region};
  if (is_point(dst)) return {src.region, spread_corner(dst, src, span)};
  const auto mismatch = [&] {
    return error(span, "cannot copy {} to {}: their extents differ", show(src), show(dst))
        .help("a copy neither broadcasts nor transposes; extents pair up in order, apart from those of 1");
  };
  const Exprs from = without_ones(src.region->extents);
  const Exprs to = without_ones(dst.region->extents);
  if (src.kind == Tile::Kind::Whole && dst.kind == Tile::Kind::Whole && !may_agree(from, to)) throw mismatch();

  const bool source_leads = privacy_of(src) >= privacy_of(dst);
  // A run-time extent may stand opposite a 1.
  const bool by_position = from.size() != to.size();
  const Exprs trips = by_position ? (source_leads ? src : dst).region->extents : source_leads ? from : to;
  Exprs extents = (source_leads ? dst : src).region->extents;
  if (by_position && trips.size() != extents.size()) throw mismatch();
  size_t next = 0;
  for (Expr& extent : extents) {
    if (is_one(extent) && !by_position) continue;
    const Expr& trip = trips[next++];
    const bool is_larger = constant_of(extent) && constant_of(trip) && constant_of(extent) > constant_of(trip);
    if ((is_larger && !source_leads) || (constant_of(extent) && is_one(extent) != is_one(trip))) throw mismatch();
    extent = trip;
  }
  if (source_leads) return {src.region, with_extents(dst.region, std::move(extents))};
  return {with_extents(src.region, std::move(extents)), dst.region};
}

/// For each axis that `paired` spans, the extent of `side` where its stop may cut the work short, and else null.
Exprs stops_within(const Tile& side, const Region& paired, const Knowledge& known) {
  Exprs limits;
  for (size_t axis = 0; axis < paired->extents.size(); ++axis) {
    const Expr& trips = paired->extents[axis];
    if (is_one(trips)) continue;
    const Expr& extent = side.region->extents[axis];
    const bool is_free = side.kind != Tile::Kind::Sliced || extent.same_as(trips) ||
                         known.proves_harmless_stop(side.region, axis, trips);
    limits.push_back(is_free ? Expr() : extent);
  }
  return limits;
}

/// Whether the slice has an element along each axis where a run-time extent stands opposite a 1.
Expr is_not_empty(const Tile& side, const Region& paired, const Knowledge& known) {
  Expr holds = make_bool(true);
  for (size_t axis = 0; axis < paired->extents.size() && side.kind == Tile::Kind::Sliced; ++axis) {
    if (is_one(paired->extents[axis]) && !known.proves_harmless_stop(side.region, axis, 1))
      holds = logical_and(holds, side.region->extents[axis] > 0);
  }
  return holds;
}

/// The tile with the extents of `paired` where these are 1.
Tile with_ones_of(const Tile& side, const Region& paired) {
  Exprs extents = side.region->extents;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    extents[axis] = is_one(paired->extents[axis]) ? 1 : extents[axis];
  return {with_extents(side.region, std::move(extents)), side.kind};
}

bool has_limit(const Exprs& limits) {
  return std::ranges::any_of(limits, [](const Expr& limit) { return static_cast<bool>(limit); });
}

/// Ends both regions at the limits.
void cut_short(std::pair<Region, Region>& sides, const Exprs& limits) {
  if (!has_limit(limits)) return;
  for (Region* side : {&sides.first, &sides.second}) {
    Exprs extents = (*side)->extents;
    auto limit = limits.begin();
    for (Expr& extent : extents) {
      if (is_one(extent)) continue;
      if (*limit) extent = minimum(extent, *limit);
      ++limit;
    }
    *side = with_extents(*side, std::move(extents));
  }
}

Expr read_element(const Builder& builder, const Region& region, const Vars& position) {
  const Exprs indices = element_of(region, as_exprs(position));
  return if_then_else(guard_of(region, indices), builder.load(region->buffer, indices),
                      make_int(region->buffer->dtype, 0));
}

/// Serial loops over `region` that call `write` with the indices of each element inside the buffer, and its position.
void for_each_element(Builder& builder, const Region& region, FunctionRef<void(const Exprs&, const Vars&)> write) {
  builder.grid(without_ones(region->extents), [&](const Vars& position) {
    const Exprs indices = element_of(region, as_exprs(position));
    builder.if_then(guard_of(region, indices), [&] { write(indices, position); });
  });
}

/// Calls `body` once for each position in `extents`, with the positions shared among the threads.
void share_out(Builder& builder, const Exprs& extents, Builder::IndexedBody body) {
  if (!extents.empty()) return builder.parallel(extents, body);
  builder.parallel({1}, [&](const Vars&) { body({}); });
}

struct Matrix {
  int64_t rows;
  int64_t columns;
};

Matrix matrix_of(const Tile& tile, bool transposed, const Span& span) {
  const Exprs& extents = tile.region->extents;
  if (is_point(tile) || extents.size() < 2 || !std::all_of(extents.begin(), extents.end() - 2, is_one)) {
    throw error(span, "expected a matrix, but got {}", show(tile))
        .help("all but the last two extents of an operand must be 1");
  }
  const auto rows = constant_of(extents[extents.size() - 2]);
  const auto columns = constant_of(extents.back());
  if (!rows || !columns) throw error(span, "the extents of {} must be known at compile time", show(tile));
  return transposed ? Matrix{*columns, *rows} : Matrix{*rows, *columns};
}

Exprs matrix_element(const Tile& tile, const Expr& row, const Expr& column, bool transposed) {
  Exprs indices = tile.region->mins;
  indices[indices.size() - 2] = indices[indices.size() - 2] + (transposed ? column : row);
  indices.back() = indices.back() + (transposed ? row : column);
  return indices;
}

void refuse_local(const Tile& tile, std::string_view user, const Span& span) {
  if (tile.buffer()->scope != Scope::Local) return;
  throw error(span, "{} is shared among threads, but each has its own '{}'", user, tile.buffer()->name)
      .help("use T.alloc_fragment, or a serial loop");
}

int64_t checked_axis(const Tile& tile, int64_t dim, const Span& span) {
  const auto rank = std::ssize(tile.region->extents);
  if (dim < -rank || dim >= rank) throw error(span, "dim={} is out of range for {}", dim, show(tile));
  return dim < 0 ? dim + rank : dim;
}

void require_on_chip(const Tile& tile, std::string_view user, const Span& span) {
  const bool is_static =
      std::ranges::all_of(tile.region->extents, [](const Expr& e) { return constant_of(e).has_value(); });
  if (!is_static) throw error(span, "the extents of {} must be known at compile time", show(tile));
  if (tile.buffer()->scope == Scope::Fragment || is_shared(tile.buffer()->scope)) return;
  throw error(span, "{} works on fragments and shared buffers, but '{}' is {}", user, tile.buffer()->name,
              name_of(tile.buffer()->scope))
      .help("copy it into one with T.copy first");
}

void check_metadata(const Tile& metadata, const Tile& a, Matrix kept, Matrix right, const Span& span) {
  if (kept.columns * 2 != right.rows || right.rows % 4 != 0) {
    throw error(span, "B has depth {}, which must be a multiple of 4 and twice that of the sparse {}", right.rows,
                show(a));
  }
  require_on_chip(metadata, "T.gemm_sp", span);
  const DType words = metadata.buffer()->dtype;
  const Matrix given = matrix_of(metadata, false, span);
  const int64_t bits = kept.columns * metadata_bits(a.buffer()->dtype);
  if (is_int(words) && given.rows == kept.rows && given.columns * bits_of(words) == bits) return;
  throw error(span, "the metadata must have {} rows of {} bits in integers, but it is {} of {}", kept.rows, bits,
              show(metadata), name_of(words));
}

}  // namespace

void Builder::copy(const Tile& src, const Tile& dst, const CopyOptions& options) {
  if (lane_count(src.buffer()->dtype) != lane_count(dst.buffer()->dtype))
    throw error(span(), "the elements of '{}' and '{}' differ in their lanes", src.buffer()->name, dst.buffer()->name);
  if (is_point(src) && is_point(dst))
    return store(dst.buffer(), dst.region->mins, load(src.buffer(), src.region->mins));
  std::pair<Region, Region> sides = pair_regions(src, dst, span());
  const bool is_per_thread = is_local(src) || is_local(dst);
  if (!is_per_thread) state_->require_tile_context("T.copy");
  if (options.loop_layout && !is_per_thread)
    check_layout_shape(*options.loop_layout, without_ones(sides.second->extents), "this copy", span());
  const Expr has_source = is_not_empty(src, sides.first, state_->known);
  if (const Expr has_both = logical_and(has_source, is_not_empty(dst, sides.second, state_->known));
      constant_of(has_both) != 1 && !options.async) {
    const Expr padding = state_->latest(src.buffer())->padding;
    return if_else(
        has_both, [&] { copy(with_ones_of(src, sides.first), with_ones_of(dst, sides.second), options); },
        [&] {
          if (constant_of(has_source) != 1) fill(sides.second, padding ? padding : Expr(0));
        });
  }
  Exprs read_limits = stops_within(src, sides.first, state_->known);
  const Exprs write_limits = stops_within(dst, sides.second, state_->known);
  cut_short(sides, write_limits);
  if (is_per_thread) {
    return for_each_element(*this, sides.second, [&](const Exprs& indices, const Vars& position) {
      const Expr value = read_element(*this, sides.first, position);
      store(dst.buffer(), indices,
            has_limit(read_limits) ? masked(value, state_->latest(src.buffer()), as_exprs(position), read_limits)
                                   : value);
    });
  }
  Copy op{sides.first,         sides.second,        options.async,    options.barrier,
          options.disable_tma, options.loop_layout, options.dispatch, options.multicast};
  if (has_limit(write_limits)) op.loop_layout.reset();
  if (!has_limit(read_limits)) return emit({std::move(op), span()});
  if (options.async) {
    throw error(span(), "an asynchronous copy cannot pad, but the slice {} may stop short of {}", show(src), show(dst))
        .help("make the slice as long as the tile, or use T.copy");
  }
  for (Expr& limit : read_limits) limit = limit ? let("slice_length", limit) : limit;
  op.src = Region({state_->latest(src.buffer()), op.src->mins, op.src->extents});
  const Stmt loop = as_masked_loop({op, span()}, read_limits);
  emit(substitute(loop, op.src->buffer, src.buffer()));
}

void Builder::fill(const Tile& dst, const Expr& value) {
  if (is_point(dst)) return store(dst.buffer(), dst.region->mins, value);
  const Expr element = cast(dst.buffer()->dtype, value, span());
  if (is_local(dst)) {
    const Expr kept = let("fill_value", element);
    return for_each_element(*this, dst.region,
                            [&](const Exprs& indices, const Vars&) { store(dst.buffer(), indices, kept); });
  }
  state_->require_tile_context("T.fill");
  const auto reducer = state_->reducers.find(dst.buffer().get());
  if (reducer != state_->reducers.end()) reducer->second.accumulating = true;
  emit({Fill{dst.region, element}, span()});
}

void Builder::gemm(const Tile& a, const Tile& b, const Tile& c, const GemmOptions& options) {
  const Matrix left = matrix_of(a, options.transpose_a, span());
  const Matrix right = matrix_of(b, options.transpose_b, span());
  const Matrix result = matrix_of(c, false, span());
  if (options.metadata) check_metadata(*options.metadata, a, left, right, span());
  if (!options.metadata && left.columns != right.rows) {
    throw error(span(), "the depths of T.gemm disagree: K is {} for {} but {} for {}", left.columns, show(a),
                right.rows, show(b))
        .help("A is (M, K) and B is (K, N), unless transpose_A or transpose_B says that they are stored the other way");
  }
  if (left.rows != result.rows || right.columns != result.columns) {
    throw error(span(), "T.gemm of {} and {} gives ({}, {}), but the accumulator is {}", show(a), show(b), left.rows,
                right.columns, show(c));
  }
  const Expr clears = options.clear_accum ? cast(DType::Bool, options.clear_accum, span()) : make_bool(false);
  if (is_local(c) && !options.metadata) {
    const DType dtype = c.buffer()->dtype;
    if_then(clears, [&] { clear(c); });
    return grid({left.rows, right.columns, left.columns}, [&](const Vars& at) {
      const Expr x = cast(dtype, load(a.buffer(), matrix_element(a, at[0], at[2], options.transpose_a)));
      const Expr y = cast(dtype, load(b.buffer(), matrix_element(b, at[2], at[1], options.transpose_b)));
      const Exprs place = matrix_element(c, at[0], at[1], false);
      store(c.buffer(), place, load(c.buffer(), place) + x * y);
    });
  }
  state_->require_tile_context("T.gemm");
  require_on_chip(a, "T.gemm", span());
  require_on_chip(b, "T.gemm", span());
  if (c.buffer()->scope != Scope::Fragment) {
    throw error(span(), "the accumulator '{}' of T.gemm must be a fragment", c.buffer()->name)
        .help("allocate it with T.alloc_fragment");
  }
  emit({Gemm{a.region, b.region, c.region, options.transpose_a, options.transpose_b, options.policy, clears,
             options.async, options.dispatch, options.metadata ? options.metadata->region : Region()},
        span()});
}

void Builder::reduce(Combiner op, const Tile& src, const Tile& dst, const ReduceOptions& options) {
  const int64_t dim = checked_axis(src, options.dim, span());
  Exprs kept = src.region->extents;
  kept.erase(kept.begin() + dim);
  if (!may_agree(without_ones(kept), without_ones(dst.region->extents))) {
    throw error(span(), "reducing {} along dim={} gives {}, but the output is {}", show(src), dim, show_shape(kept),
                show(dst));
  }
  if (op >= Combiner::BitAnd && is_float(dst.buffer()->dtype))
    throw error(span(), "a reduction of bits needs integers");
  if (is_local(src) && is_local(dst)) {
    if (options.clear) fill(dst, identity_of(op, dst.buffer()->dtype));
    return grid(src.region->extents, [&](const Vars& at) {
      Exprs from = src.region->mins;
      Exprs position;
      for (int64_t axis = 0; axis < std::ssize(at); ++axis) {
        from[axis] = from[axis] + at[axis];
        if (axis != dim && !is_one(src.region->extents[axis])) position.push_back(at[axis]);
      }
      const Exprs to = element_of(dst.region, position);
      const Expr value = cast(dst.buffer()->dtype, load(src.buffer(), from));
      store(dst.buffer(), to, combine(op, load(dst.buffer(), to), options.absolute ? math("abs", {value}) : value));
    });
  }
  state_->require_tile_context("a reduction");
  require_on_chip(src, "a reduction", span());
  require_on_chip(dst, "a reduction", span());
  emit({Reduce{op, src.region, dst.region, dim, options.absolute, options.clear, options.dispatch}, span()});
}

void Builder::scan(Combiner op, const Tile& src, const Tile& dst, int64_t dim, bool reverse) {
  state_->require_tile_context("a scan");
  require_on_chip(src, "a scan", span());
  require_on_chip(dst, "a scan", span());
  if (!may_agree(src.region->extents, dst.region->extents)) {
    throw error(span(), "a scan of {} cannot be stored in {}", show(src), show(dst));
  }
  emit({Scan{op, src.region, dst.region, checked_axis(src, dim, span()), reverse}, span()});
}

void Builder::atomic(Combiner op, const Tile& dst, const Tile& src, MemoryOrder order) {
  if (is_point(src) && is_point(dst)) return atomic_fill(op, dst, load(src.buffer(), src.region->mins), order);
  std::pair<Region, Region> sides = pair_regions(src, dst, span());
  if (const Expr has_both =
          logical_and(is_not_empty(src, sides.first, state_->known), is_not_empty(dst, sides.second, state_->known));
      constant_of(has_both) != 1) {
    return if_then(has_both,
                   [&] { atomic(op, with_ones_of(dst, sides.second), with_ones_of(src, sides.first), order); });
  }
  const Exprs limits = stops_within(src, sides.first, state_->known);
  cut_short(sides, has_limit(limits) ? limits : stops_within(dst, sides.second, state_->known));
  if (is_local(src) || is_local(dst)) {
    const auto update_all = [&] {
      for_each_element(*this, sides.second, [&](const Exprs& indices, const Vars& position) {
        atomic(op, dst.buffer(), indices, read_element(*this, sides.first, position), order);
      });
    };
    if (privacy_of(dst) == 2 || !in_kernel() || !state_->parallel_vars.empty()) return update_all();
    share_out(*this, {}, [&](const Vars&) { update_all(); });
    Exprs place = sides.second->mins;
    place.insert(place.end(), sides.second->extents.begin(), sides.second->extents.end());
    state_->local_atomics.emplace_back(pending().back(), place);
    return;
  }
  state_->require_tile_context("an atomic on a tile");
  if (dst.buffer()->scope == Scope::Fragment) {
    throw error(span(), "an atomic needs global or shared memory, but '{}' is a fragment", dst.buffer()->name);
  }
  emit({TileAtomic{op, sides.first, sides.second, order}, span()});
}

void Builder::atomic_fill(Combiner op, const Tile& dst, const Expr& value, MemoryOrder order) {
  const auto update = [&](const Vars& at) {
    atomic(op, dst.buffer(), element_of(dst.region, as_exprs(at)), value, order);
  };
  if (is_point(dst)) return update({});
  state_->require_tile_context("an atomic on a tile");
  share_out(*this, without_ones(dst.region->extents), update);
}

void Builder::transpose(const Tile& src, const Tile& dst) {
  state_->require_tile_context("T.transpose");
  const Matrix from = matrix_of(src, false, span());
  const Matrix to = matrix_of(dst, true, span());
  if (from.rows != to.rows || from.columns != to.columns) {
    throw error(span(), "the transpose of {} does not fit {}", show(src), show(dst));
  }
  if (src.buffer()->data.same_as(dst.buffer()->data)) throw error(span(), "T.transpose cannot work in place");
  for (const Tile& side : {src, dst}) refuse_local(side, "T.transpose", span());
  emit({Transpose{src.region, dst.region}, span()});
}

void Builder::im2col(const Buffer& image, const Tile& patches, const Expr& row_step, const Expr& column_step,
                     const PatchShape& shape) {
  state_->require_tile_context("T.im2col");
  if (image->shape.size() != 4 || image->scope != Scope::Global) {
    throw error(span(), "T.im2col needs a global NHWC image, but '{}' has shape {}", image->name,
                show_shape(image->shape));
  }
  matrix_of(patches, false, span());
  refuse_local(patches, "T.im2col", span());
  emit({Im2col{whole(image), patches.region, row_step, column_step, shape.kernel, shape.stride, shape.dilation,
               shape.pad},
        span()});
}

Expr Builder::any_or_all(const Tile& tile, bool all) {
  const BinaryOp op = all ? BinaryOp::And : BinaryOp::Or;
  const Exprs extents = without_ones(tile.region->extents);
  const auto element = [&](const Exprs& position) { return load(tile.buffer(), element_of(tile.region, position)); };
  const int64_t count = constant_of(product(extents)).value_or(INT64_MAX);
  Expr answer = make_bool(all);
  if (count <= kLongestChain) {
    for (int64_t i = 0; i < count; ++i) answer = binary(op, answer, element(coordinates_of(i, extents)), span());
    return answer;
  }
  const Buffer so_far = alloc_var(all ? "all_true" : "any_true", DType::Bool, answer);
  grid(extents, [&](const Vars& at) { store(so_far, {}, binary(op, load(so_far, {}), element(as_exprs(at)))); });
  return load(so_far, {});
}

void Builder::print(const std::string& label, const Tile& tile) {
  const Exprs extents = without_ones(tile.region->extents);
  const auto print_element = [&](const Vars& at) {
    const Exprs indices = element_of(tile.region, as_exprs(at));
    std::string holes;
    for (size_t axis = 0; axis < indices.size(); ++axis) holes += axis == 0 ? "{}" : ", {}";
    const Expr value = load(tile.buffer(), indices);
    const std::vector<std::string_view> lanes(lane_count(value.dtype()), "{}");
    Exprs args{make_string(fmt::format("{}{}[{}] = {}", label, tile.buffer()->name, holes, fmt::join(lanes, " ")))};
    args.insert(args.end(), indices.begin(), indices.end());
    for (int64_t lane = 0; lane < std::ssize(lanes); ++lane) args.push_back(shuffle({value}, {lane}));
    apply("print_line", std::move(args));
  };
  if (is_local(tile)) return grid(extents, print_element);
  share_out(*this, extents, print_element);
}

}  // namespace tilec::T
