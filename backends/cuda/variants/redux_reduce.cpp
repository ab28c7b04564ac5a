#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"

namespace tilec::cuda {
namespace {

Verdict reduces_integers(const Reduce& reduce, const Site& /*site*/) {
  const DType dtype = reduce.dst->buffer->dtype;
  const bool has_layouts = reduce.src->buffer->layout && reduce.dst->buffer->layout;
  return has_layouts && is_int(dtype) && bits_of(dtype) == 32 ? Verdict::yes() : Verdict::no({});
}

Verdict has_warps_along_lines(const Reduce& reduce, const Site& /*site*/) {
  const FragmentLayout& layout = *reduce.src->buffer->layout;
  int64_t lanes = 1;
  for (const Digit& digit : layout.threads()) {
    if (digit.axis != reduce.dim || lanes >= kWarpSize || kWarpSize % lanes != 0) break;
    lanes *= digit.radix;
  }
  if (lanes % kWarpSize == 0 && layout.first_thread() % kWarpSize == 0) return Verdict::yes();
  return Verdict::no("a warp holds parts of several lines");
}

Stmt lower_redux(const Reduce& reduce, const Site& site) {
  return reduce_fragment(reduce, site, [](Combiner op, const Expr& value) {
    return call("warp_redux", {value, static_cast<int64_t>(op)});
  });
}

}  // namespace

void add_redux_reduce(Dispatcher& table) {
  table.add({.primitive = "reduce",
             .target_kind = "cuda",
             .name = "cuda.redux",
             .priority = 20,
             .when = {predicate("integers", reduces_integers), needs_feature("redux"),
                      predicate("warps-along-lines", has_warps_along_lines)},
             .lower = lowering(lower_redux)});
}

}  // namespace tilec::cuda
