#include <numeric>

#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/rearrangements.h"
#include "src/layout/algebra.h"

namespace tilec::cuda {
namespace {

/// What one ldmatrix moves is a square of this side.
constexpr int64_t kSquareSide = 16;
constexpr int64_t kMostSquaresForAWarp = 16;

std::vector<int64_t> plane_of(const Region& matrix) {
  return constant_extents({matrix->extents.end() - 2, matrix->extents.end()});
}

/// The result as an accumulator, if the warps can share its squares evenly.
std::optional<FragmentLayout> turned_layout(const Transpose& turn, const Site& site) {
  const std::vector<int64_t> shape = plane_of(turn.dst);
  if (shape[0] % kSquareSide != 0 || shape[1] % kSquareSide != 0 || site.first_thread % kWarpSize != 0 ||
      site.thread_count % kWarpSize != 0)
    return std::nullopt;
  const int64_t warps = site.thread_count / kWarpSize;
  const int64_t down = std::gcd(warps, shape[0] / kSquareSide);
  const int64_t squares = shape[0] / kSquareSide * (shape[1] / kSquareSide);
  if (shape[1] / kSquareSide % (warps / down) != 0 || squares == 0 || squares > warps * kMostSquaresForAWarp)
    return std::nullopt;
  const int64_t width = shape[1] / (warps / down);
  return FragmentLayout(
      shape, {{1, 4, 2}, {0, 8, 1}, {0, down, kSquareSide}, {1, warps / down, width}},
      {{1, 2, 1}, {0, 2, 8}, {1, width / 8, 8}, {0, shape[0] / (kSquareSide * down), kSquareSide * down}},
      site.first_thread);
}

Verdict joins_shared_halves(const Transpose& turn, const Site& /*site*/) {
  const Buffer& src = turn.src->buffer;
  const Buffer& dst = turn.dst->buffer;
  if (!is_shared(src->scope) || !is_shared(dst->scope)) return Verdict::no({});
  return bits_of(src->dtype) == 16 && dst->dtype == src->dtype ? Verdict::yes()
                                                               : Verdict::no("its elements do not stay 16 bits wide");
}

Verdict has_whole_squares(const Transpose& turn, const Site& site) {
  if (!turned_layout(turn, site))
    return Verdict::no("the warps cannot share it evenly, in a few squares of 16 x 16 each");
  for (const Region& side : {turn.src, turn.dst}) {
    const Buffer& tile = side->buffer;
    if (!tile->strides.empty() || !site.proves_multiple(tile->shape.back(), 8) ||
        !site.proves_multiple(side->mins.back(), 8))
      return Verdict::no("its rows do not start on 16 bytes");
  }
  return Verdict::yes();
}

/// The two fragments have the same registers, so the loop between them moves nothing.
Stmt lower_through_registers(const Transpose& turn, const Site& site) {
  const auto fragment_for = [](const Region& side, const FragmentLayout& layout) {
    BufferNode fields = *temporary(side->buffer->name + "_held", layout.shape(), side->buffer->dtype, Scope::Fragment);
    fields.layout = layout;
    return Buffer(std::move(fields));
  };
  const FragmentLayout layout = *turned_layout(turn, site);
  const Buffer before = fragment_for(turn.src, transposed(layout));
  const Buffer after = fragment_for(turn.dst, layout);
  return seq({Alloc{before}, Alloc{after}, Copy{turn.src, whole(before)},
              as_element_loop(Transpose{whole(before), whole(after)}), Copy{whole(after), turn.dst}});
}

}  // namespace

void add_matrix_transpose(Dispatcher& table) {
  table.add({.primitive = "transpose",
             .target_kind = "cuda",
             .name = "cuda.ldmatrix-transpose",
             .priority = 20,
             .when = {predicate("shared-halves", joins_shared_halves), predicate("whole-squares", has_whole_squares)},
             .lower = lowering(lower_through_registers)});
}

}  // namespace tilec::cuda
