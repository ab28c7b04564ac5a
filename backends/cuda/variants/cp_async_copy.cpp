#include "backends/cuda/variants/variants.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr const char* kName = "cuda.cp-async";

/// The layout of a copy that the user issues and waits for. A thread may then read its own part with no barrier.
const FragmentLayout* promised_layout(const Copy& copy) {
  return copy.loop_layout && !copy.dispatch.empty() ? &*copy.loop_layout : nullptr;
}

/// The layout of the transfers of `width` elements, if no transfer would span two threads' elements.
std::optional<FragmentLayout> in_transfers(const FragmentLayout& layout, int64_t width) {
  std::vector<Projection> indices(layout.rank());
  for (int axis = 0; axis < layout.rank(); ++axis) indices[axis].axis = axis;
  indices.back().divisor = width;
  std::vector<int64_t> shape = layout.shape();
  shape.back() /= width;
  const auto transfers = project(layout, indices, shape);
  return transfers && transfers->replicas() == layout.replicas() ? transfers : std::nullopt;
}

/// The elements of the widest transfer that is aligned on both sides and never straddles the tensor's edge, or 0.
int64_t transfer_width(const Copy& copy, const Site& site) {
  const Buffer& src = copy.src->buffer;
  const int64_t length = constant_of(copy.dst->extents.back()).value_or(0);
  if (length <= 1 || constant_of(copy.src->extents.back()) != length) return 0;
  const Expr& start = copy.src->mins.back();
  for (int64_t bytes = 16; bytes >= std::max(4, bytes_of(src->dtype)); bytes /= 2) {
    const int64_t width = bytes / bytes_of(src->dtype);
    const bool respects_edge =
        site.proves_multiple(src->shape.back(), width) || site.proves(start + length <= src->shape.back());
    const FragmentLayout* layout = promised_layout(copy);
    if (length % width != 0 || (layout != nullptr && !in_transfers(*layout, width))) continue;
    if (respects_edge && is_aligned_in_every_row(src, start, width, *site.facts) &&
        is_aligned_in_every_row(copy.dst->buffer, copy.dst->mins.back(), width, *site.facts)) {
      return width;
    }
  }
  return 0;
}

bool stays_inside(const Region& region, const Site& site) {
  Exprs last;
  for (size_t axis = 0; axis < region->mins.size(); ++axis)
    last.push_back(region->mins[axis] + region->extents[axis] - 1);
  return site.proves(logical_and(in_bounds(region->buffer, region->mins), in_bounds(region->buffer, last)));
}

/// A T.async_copy has no other variant to go to, so it is made at once where a proof fails.
bool is_named(const Copy& copy) { return copy.dispatch == kName; }

Verdict is_plain_prefetch(const Copy& copy, const Site& site) {
  const Buffer& src = copy.src->buffer;
  const Buffer& dst = copy.dst->buffer;
  if (!copy.async || copy.barrier || src->scope != Scope::Global || !is_shared(dst->scope)) return Verdict::no({});
  if (src->dtype != dst->dtype) return Verdict::no("it converts its elements");
  if (src->padding) return Verdict::no("it pads with something other than zero");
  if (src->shape.empty() || dst->shape.empty() || !all_constant(copy.dst->extents))
    return Verdict::no("its shape is not a constant tile");
  if (!is_named(copy) && !stays_inside(copy.dst, site))
    return Verdict::no(fmt::format("it may reach outside '{}'", dst->name));
  return Verdict::yes();
}

Verdict is_aligned(const Copy& copy, const Site& site) {
  if (is_named(copy) || transfer_width(copy, site) > 0) return Verdict::yes();
  return Verdict::no(fmt::format("the rows taken from '{}' are not known to be aligned runs of 4 bytes or more",
                                 copy.src->buffer->name));
}

Stmt lower_cp_async(const Copy& copy, const Site& site) {
  const Buffer& src = copy.src->buffer;
  const int64_t width = transfer_width(copy, site);
  if (width == 0 || !stays_inside(copy.dst, site)) {
    site.context.remark(copy.src.span(), "copy: made at once, since it is not known to be aligned and in bounds");
    return *as_parallel(copy);
  }
  Exprs extents = spanned_extents(copy.dst);
  extents.back() = floordiv(extents.back(), width);
  Parallel transfers = parallel_loop(extents, [&](Exprs position) {
    position.back() = position.back() * width;
    const Exprs from = element_of(copy.src, position);
    return perform("ptx_cp_async", {address(copy.dst->buffer, element_of(copy.dst, position)), address(src, from),
                                    width * bytes_of(src->dtype), in_bounds(src, from)});
  });
  const FragmentLayout* layout = promised_layout(copy);
  transfers.loop_layout = layout != nullptr
                              ? in_transfers(*layout, width)
                              : spread(constant_extents(extents), site.thread_count, 1, site.first_thread);
  return transfers;
}

}  // namespace

void add_cp_async_copy(Dispatcher& table) {
  table.add(
      {.primitive = "copy",
       .target_kind = "cuda",
       .name = kName,
       .priority = 20,
       .when = {predicate("prefetch", is_plain_prefetch), needs_feature("cp.async"), predicate("aligned", is_aligned)},
       .lower = lowering(lower_cp_async)});
}

}  // namespace tilec::cuda
