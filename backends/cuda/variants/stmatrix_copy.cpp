#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

/// One instruction stores a 16x16 block, from eight registers of each lane.
constexpr int64_t kBlock = 16;
constexpr int64_t kBlockRegisters = 8;

/// Whether `digits` start with `prefix`, of which the last may be the lower part of a longer digit.
bool starts_with(const std::vector<Digit>& digits, const std::vector<Digit>& prefix) {
  if (digits.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end() - 1, digits.begin())) return false;
  const Digit& last = digits[prefix.size() - 1];
  return last.axis == prefix.back().axis && last.stride == prefix.back().stride &&
         last.radix % prefix.back().radix == 0;
}

Verdict stores_fragment(const Copy& copy, const Site& /*site*/) {
  return copy.src->buffer->layout && is_shared(copy.dst->buffer->scope) && !copy.async ? Verdict::yes()
                                                                                       : Verdict::no({});
}

Verdict has_accumulator_layout(const Copy& copy, const Site& site) {
  const FragmentLayout& layout = *copy.src->buffer->layout;
  if (bits_of(copy.dst->buffer->dtype) != 16) return Verdict::no("its elements are not 16 bits wide");
  const bool is_tiled = layout.rank() == 2 && starts_with(layout.threads(), {{1, 4, 2}, {0, 8, 1}}) &&
                        starts_with(layout.registers(), {{1, 2, 1}, {0, 2, 8}, {1, 2, 8}});
  const bool is_plain = is_tiled && layout.replicas() == 1 && layout.thread_count() == site.thread_count &&
                        site.first_thread % kWarpSize == 0 && layout.padded_extent(0) == layout.shape()[0] &&
                        layout.padded_extent(1) == layout.shape()[1];
  return is_plain ? Verdict::yes()
                  : Verdict::no(fmt::format("'{}' is not laid out as an accumulator", copy.src->buffer->name));
}

Verdict is_whole_blocks(const Copy& copy, const Site& site) {
  const Region& src = copy.src;
  const Region& dst = copy.dst;
  bool fits = all_constant(src->mins) && all_constant(src->extents) && constant_of(dst->extents.back()) != 1;
  for (size_t axis = 0; fits && axis < 2; ++axis) {
    fits = *constant_of(src->mins[axis]) % kBlock == 0 && *constant_of(src->extents[axis]) % kBlock == 0;
  }
  for (const Region& region : {src, dst}) {
    if (!fits) break;
    const Exprs last = element_of(region, {src->extents[0] - 1, src->extents[1] - 1});
    fits = site.proves(logical_and(in_bounds(region->buffer, region->mins), in_bounds(region->buffer, last)));
  }
  fits = fits && is_aligned_in_every_row(dst->buffer, dst->mins.back(), 8, *site.facts);
  return fits ? Verdict::yes() : Verdict::no("it is not made of aligned 16x16 blocks");
}

Stmt lower_stmatrix(const Copy& copy, const Site& site) {
  const FragmentLayout& layout = *copy.src->buffer->layout;
  const Buffer registers = site.registers(copy.src->buffer);
  const Expr lane = floormod(site.thread, kWarpSize);
  return Unordered{unrolled("block", layout.register_count() / kBlockRegisters, [&](const Expr& block) {
    Exprs corner = element_in(layout, floordiv(site.thread, kWarpSize) * kWarpSize, block * kBlockRegisters);
    Expr is_wanted = make_bool(true);
    for (size_t axis = 0; axis < 2; ++axis) {
      corner[axis] = corner[axis] - copy.src->mins[axis];
      is_wanted = logical_and(is_wanted, logical_and(corner[axis] >= 0, corner[axis] < copy.src->extents[axis]));
    }
    const Buffer halves = temporary("halves", {kBlockRegisters}, copy.dst->buffer->dtype, Scope::Local);
    const Stmt convert = loop("v", kBlockRegisters, LoopKind::Vectorized, [&](const Expr& v) {
      return store(halves, {v}, load(registers, {block * kBlockRegisters + v}));
    });
    const Exprs row =
        element_of(copy.dst, {corner[0] + floormod(lane, kBlock), corner[1] + floordiv(lane, kBlock) * 8});
    const Stmt write = perform("stmatrix", {address(copy.dst->buffer, row), address(halves, {0}), 4, make_bool(false)});
    return only_if(is_wanted, seq({Alloc{halves}, convert, write}));
  })};
}

}  // namespace

void add_stmatrix_copy(Dispatcher& table) {
  table.add(
      {.primitive = "copy",
       .target_kind = "cuda",
       .name = "cuda.stmatrix",
       .priority = 20,
       .when = {predicate("fragment-to-shared", stores_fragment), needs_feature("stmatrix"),
                predicate("accumulator-layout", has_accumulator_layout), predicate("whole-blocks", is_whole_blocks)},
       .lower = lowering(lower_stmatrix)});
}

}  // namespace tilec::cuda
