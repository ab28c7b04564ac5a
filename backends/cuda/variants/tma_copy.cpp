#include "backends/cuda/variants/variants.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kLongestBoxSide = 256;
constexpr int64_t kBoxAlignment = 128;

/// A copy between a tensor and a tile in shared memory, cut into boxes.
struct Boxes {
  Region tensor;
  Region tile;
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t box_rows = 0;
  int64_t box_columns = 0;

  explicit Boxes(const Copy& copy) : tensor(copy.src), tile(copy.dst) {
    if (is_shared(tensor->buffer->scope)) std::swap(tensor, tile);
    const Exprs extents = spanned_extents(tile);
    if (extents.empty() || extents.size() > 2 || !all_constant(extents)) return;
    rows = extents.size() == 2 ? *constant_of(extents[0]) : 1;
    columns = *constant_of(extents.back());
    const SharedLayout& layout = tile->buffer->shared_layout;
    const bool has_whole_rows = columns <= kLongestBoxSide && constant_of(tile->buffer->shape.back()) == columns;
    // A box for each row is slow, so it is only for a user who asks for a tensor copy.
    const bool goes_by_rows = rows == 1 || (layout.is_row_major() && !has_whole_rows && !copy.dispatch.empty());
    box_columns = !layout.is_row_major() ? layout.panel
                  : goes_by_rows         ? longest_side(columns, bytes_of(tile->buffer->dtype))
                                         : columns;
    box_rows = goes_by_rows ? 1 : longest_side(rows, box_columns * bytes_of(tile->buffer->dtype));
  }

  /// The longest piece of `extent` that a box can span and after which the next box is aligned, or 0.
  static int64_t longest_side(int64_t extent, int64_t step_bytes) {
    for (int64_t side = std::min(extent, kLongestBoxSide); side > 0; --side) {
      if (extent % side == 0 && side * step_bytes % kBoxAlignment == 0 && (side == extent || side % 8 == 0))
        return side;
    }
    return 0;
  }
};

Verdict is_tma_enabled(const Copy& copy, const Site& site) {
  if (!copy.dispatch.empty()) return Verdict::yes();
  if (copy.disable_tma) return Verdict::no("disable_tma is given");
  return site.context.enabled("tl.disable_tma_lower") ? Verdict::no("TL_DISABLE_TMA_LOWER is set") : Verdict::yes();
}

Verdict is_signalled_load(const Copy& copy, const Site& /*site*/) {
  if (copy.async && copy.barrier && copy.src->buffer->scope == Scope::Global && is_shared(copy.dst->buffer->scope))
    return Verdict::yes();
  return Verdict::no({});
}

Verdict is_issued_store(const Copy& copy, const Site& /*site*/) {
  if (copy.async && is_shared(copy.src->buffer->scope) && copy.dst->buffer->scope == Scope::Global)
    return Verdict::yes();
  return Verdict::no({});
}

/// That the copy starts on 16 bytes, if the user asked for it and only the running kernel can tell. Otherwise null.
Expr start_to_check(const Copy& copy, const Site& site) {
  const Region region = Boxes(copy).tensor;
  const int64_t per_chunk = 16 / bytes_of(region->buffer->dtype);
  if (copy.dispatch.empty() || region->mins.empty() || site.proves_multiple(region->mins.back(), per_chunk)) return {};
  const Expr is_aligned = equal(floormod(region->mins.back(), per_chunk), 0);
  return site.proves(logical_not(is_aligned)) ? Expr() : is_aligned;
}

Verdict has_tensor_map(const Copy& copy, const Site& site) {
  const Region region = Boxes(copy).tensor;
  const Buffer& tensor = region->buffer;
  if (copy.src->buffer->dtype != copy.dst->buffer->dtype) return Verdict::no("it converts its elements");
  if (tensor->padding) return Verdict::no("it pads with something other than zero");
  if (tensor->shape.empty() || tensor->shape.size() > 5) return Verdict::no("a tensor map has one to five axes");
  const int64_t per_chunk = 16 / bytes_of(tensor->dtype);
  const Exprs strides = strides_of(tensor);
  const Expr start = start_to_check(copy, site) ? Expr(0) : region->mins.back();
  bool is_aligned =
      constant_of(region->extents.back()) != 1 && is_aligned_in_every_row(tensor, start, per_chunk, *site.facts);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    is_aligned = is_aligned && (axis + 1 == strides.size() || site.proves_multiple(strides[axis], per_chunk));
    if (!site.proves(tensor->shape[axis] >= 1) || region->mins[axis].dtype() != DType::Int32 ||
        tensor->shape[axis].dtype() != DType::Int32) {
      return Verdict::no(fmt::format("the sizes and indices of '{}' are not known to suit a tensor map", tensor->name));
    }
    // A store, unlike a load, may not start before the tensor.
    if (region.same_as(copy.dst) && !site.proves(region->mins[axis] >= 0))
      return Verdict::no("it may start at a negative index");
  }
  // A store writes whole chunks, even where a row ends within one.
  is_aligned = is_aligned && (!region.same_as(copy.dst) || site.proves_multiple(tensor->shape.back(), per_chunk));
  return is_aligned ? Verdict::yes()
                    : Verdict::no(fmt::format("rows of '{}' are not known to start on 16 bytes", tensor->name));
}

Verdict fits_boxes(const Copy& copy, const Site& site) {
  const Boxes boxes(copy);
  const Buffer& tile = boxes.tile->buffer;
  const size_t first = tile->shape.size() - std::min<size_t>(tile->shape.size(), boxes.rows > 1 ? 2 : 1);
  bool fits = boxes.box_rows > 0 && boxes.box_columns > 0 && boxes.box_columns <= kLongestBoxSide &&
              boxes.box_columns * bytes_of(tile->dtype) % 16 == 0;
  fits = fits && tile->strides.empty() && tile->byte_offset % kBoxAlignment == 0 &&
         site.proves(in_bounds(tile, boxes.tile->mins));
  for (size_t axis = first; fits && axis < tile->shape.size(); ++axis) {
    const bool is_last = axis + 1 == tile->shape.size();
    const int64_t extent = is_last ? boxes.columns : boxes.rows;
    const int64_t side = is_last ? boxes.box_columns : boxes.box_rows;
    const Expr& start = boxes.tile->mins[axis];
    fits = constant_of(boxes.tile->extents[axis]) == extent && extent % side == 0 &&
           site.proves_multiple(start, side) && site.proves_multiple(tile->shape[axis], side) &&
           site.proves(start + extent <= tile->shape[axis]);
  }
  if (tile->shared_layout.is_row_major() && boxes.box_rows > 1)
    fits = fits && constant_of(tile->shape.back()) == boxes.columns;
  if (!tile->shared_layout.is_row_major()) {
    fits = fits && boxes.rows % 8 == 0 && tile->shared_layout == bank_friendly_layout(*tile) &&
           tile->alignment >= swizzle_alignment(*tile);
  }
  return fits ? Verdict::yes() : Verdict::no(fmt::format("'{}' cannot be cut into aligned boxes", tile->name));
}

Stmt issue_boxes(const Copy& copy, std::string_view op, const Site& site) {
  const Boxes boxes(copy);
  const Buffer& tensor = boxes.tensor->buffer;
  const Buffer& tile = boxes.tile->buffer;
  const Exprs strides = strides_of(tensor);
  const int64_t swizzle = tile->shared_layout.panel * bytes_of(tile->dtype);
  const auto* of_peer = copy.barrier.as<Call>();
  const Expr barrier = of_peer != nullptr ? of_peer->args[0] : copy.barrier;
  const auto copy_box = [&](const Expr& row, const Expr& column) {
    const Exprs position = boxes.rows > 1 ? Exprs{row, column} : Exprs{column};
    const Exprs start = element_of(boxes.tensor, position);
    Exprs args{address(tile, element_of(boxes.tile, position)), address(tensor, Exprs(start.size(), Expr(0))), swizzle};
    if (barrier) args.push_back(barrier);
    if (copy.multicast) args.push_back(copy.multicast);
    for (size_t axis = start.size(); axis-- > 0;) {
      const bool is_spanned = constant_of(boxes.tensor->extents[axis]) != 1;
      const int64_t side = axis + 1 == start.size() ? boxes.box_columns : is_spanned ? boxes.box_rows : 1;
      args.insert(args.end(), {tensor->shape[axis], strides[axis], side, start[axis]});
    }
    return perform(op, args);
  };
  const Stmt copies = unrolled("panel", boxes.columns / boxes.box_columns, [&](const Expr& panel) {
    return unrolled("band", boxes.rows / boxes.box_rows,
                    [&](const Expr& band) { return copy_box(band * boxes.box_rows, panel * boxes.box_columns); });
  });
  const int64_t bytes = boxes.rows * boxes.columns * bytes_of(tile->dtype);
  const bool announces = copy.barrier && !copy.multicast;
  const char* expect = of_peer != nullptr ? "mbarrier_expect_tx_in_first_block" : "mbarrier_expect_tx";
  const Expr is_aligned = start_to_check(copy, site);
  const Stmt check =
      is_aligned ? Stmt(Assert{is_aligned, "a tensor copy must start on a multiple of 16 bytes"}) : Stmt();
  const Stmt issue = seq({check, announces ? perform(expect, {barrier, bytes}) : Stmt(), copies,
                          copy.barrier ? Stmt() : perform("tma_store_commit")});
  return Unordered{only_if(equal(site.thread, site.first_thread), issue)};
}

Stmt lower_tma(const Copy& copy, const Site& site) {
  if (copy.barrier.as<Call>() != nullptr) return issue_boxes(copy, "tma_load_in_pair", site);
  return issue_boxes(copy, copy.multicast ? "tma_multicast" : copy.barrier ? "tma_load" : "tma_store", site);
}

Copy as_store(const TileAtomic& sum) { return {.src = sum.src, .dst = sum.dst, .async = true}; }

/// It is only issued, so it serves only where it is named, and a drain follows.
Verdict is_issued_sum(const TileAtomic& sum, const Site& site) {
  if (sum.dispatch != kTmaAddVariant) return Verdict::no({});
  const DType dtype = sum.dst->buffer->dtype;
  if (sum.op != Combiner::Sum || sum.order != MemoryOrder::Relaxed || !is_float(dtype) ||
      (bytes_of(dtype) != 2 && bytes_of(dtype) != 4))
    return Verdict::no("it is not a relaxed sum of floats");
  for (const auto check : {is_issued_store, is_tma_enabled, has_tensor_map, fits_boxes}) {
    if (Verdict verdict = check(as_store(sum), site); !verdict.accepted) return verdict;
  }
  return Verdict::yes();
}

Stmt lower_sum(const TileAtomic& sum, const Site& site) { return issue_boxes(as_store(sum), "tma_add", site); }

}  // namespace

Stmt copy_four_rows(const Call& applied, const Site& site) {
  const bool is_load = applied.op->name == "tma_gather4";
  const Address& corner = *applied.args[0].as<Address>();
  const Buffer& tile = corner.buffer;
  const Buffer& tensor = applied.args[1].as<Address>()->buffer;
  const SharedLayout& layout = tile->shared_layout;
  const int64_t width = constant_of(applied.args[2]).value_or(0);
  const Expr& column = applied.args[3];
  const Region far({tensor, {0, column}, {1, width}});
  const Region near = whole(tile);
  if (const Verdict verdict = has_tensor_map(is_load ? Copy{far, near} : Copy{near, far}, site); !verdict.accepted)
    throw error({}, "these rows cannot be copied: {}", verdict.reason);

  const int64_t side = layout.is_row_major() ? width : layout.panel;
  const size_t down = corner.indices.size() - 2;
  const bool suits_layout = layout.is_row_major()
                                ? constant_of(tile->shape.back()) == width && width <= kLongestBoxSide
                                : layout == bank_friendly_layout(*tile) && site.proves_multiple(tile->shape[down], 8);
  if (!suits_layout || side * bytes_of(tile->dtype) % 32 != 0 || width % side != 0 ||
      !site.proves_multiple(corner.indices[down], 4) || !site.proves_multiple(corner.indices.back(), side))
    throw error({}, "this region of '{}' cannot be cut into aligned boxes of four rows", tile->name);
  return unrolled("panel", width / side, [&](const Expr& panel) {
    // The box starts at the first byte of its row, wherever the swizzle has taken the first element.
    Exprs first = corner.indices;
    first.back() =
        first.back() + panel * side + floormod(floordiv(first[down], layout.period), layout.phases) * layout.chunk;
    Exprs args{address(tile, first), applied.args[1], layout.panel * bytes_of(tile->dtype)};
    if (is_load) args.push_back(applied.args[8]);
    args.insert(args.end(), {applied.args[5], applied.args[6], applied.args[7], tensor->shape[1], 1, side,
                             column + panel * side, tensor->shape[0], strides_of(tensor)[0], 1, applied.args[4]});
    return perform(is_load ? "tma_load_rows" : "tma_store_rows", args);
  });
}

void add_tma_copies(Dispatcher& table) {
  const auto add = [&](const char* name, Predicate direction) {
    table.add({.primitive = "copy",
               .target_kind = "cuda",
               .name = name,
               .priority = 30,
               .when = {std::move(direction), needs_feature("tma"), predicate("enabled", is_tma_enabled),
                        predicate("tensor-map", has_tensor_map), predicate("boxes", fits_boxes)},
               .lower = lowering(lower_tma)});
  };
  add("cuda.tma-load", predicate("signalled-load", is_signalled_load));
  add("cuda.tma-store", predicate("issued-store", is_issued_store));
  table.add({.primitive = "atomic",
             .target_kind = "cuda",
             .name = kTmaAddVariant,
             .priority = 30,
             .when = {predicate("issued-sum", is_issued_sum), needs_feature("tma")},
             .lower = lowering(lower_sum)});
}

}  // namespace tilec::cuda
