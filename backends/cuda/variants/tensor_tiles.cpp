#include "backends/cuda/variants/tensor_tiles.h"

#include <numeric>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

/// The columns of the narrowest copy, of which four threads have a quarter each.
int64_t narrowest_copy(DType dtype) { return bytes_of(dtype) == 1 ? 16 : 8; }

int64_t strip_columns(const Exprs& shape, DType dtype) {
  return (*constant_of(shape.back()) * bytes_of(dtype) + 15) / 16 * 4;
}

Verdict reaches_tensor_memory(const Copy& copy, const Site& /*site*/) {
  return is_in_tensor_memory(copy.src->buffer) || is_in_tensor_memory(copy.dst->buffer) ? Verdict::yes()
                                                                                        : Verdict::no({});
}

/// The other side is a whole fragment with the layout of tensor_copy_layout.
Stmt lower_tensor_tile_copy(const Copy& copy, const Site& site) {
  const bool is_load = is_in_tensor_memory(copy.src->buffer);
  const Region& tile = is_load ? copy.src : copy.dst;
  const Buffer& fragment = (is_load ? copy.dst : copy.src)->buffer;
  const DType dtype = tile->buffer->dtype;
  const bool is_staged = fragment->layout && fragment->dtype == dtype && fragment->shape.size() == 2 &&
                         is_whole(is_load ? copy.dst : copy.src) &&
                         fragment->layout == tensor_copy_layout(rows_of(fragment), fragment->layout->shape()[1], dtype,
                                                                {site.first_thread, site.thread_count});
  if (!is_staged) throw error({}, "this copy of tensor memory needs PrepareTensorMemory to have run");

  const FragmentLayout& layout = *fragment->layout;
  int64_t share = layout.shape()[1];
  for (const Digit& digit : layout.threads()) share = digit.axis == 1 && digit.stride > 4 ? digit.stride : share;
  constexpr int64_t kMostRepeats = 16;
  const int64_t width = std::gcd(share, kMostRepeats * narrowest_copy(dtype));
  const Stmt moves = unrolled("piece", layout.register_count() / (width / 2), [&](const Expr& piece) {
    const Exprs corner = element_in(layout, floordiv(site.thread, kWarpSize) * kWarpSize, piece * (width / 2));
    const Expr place = address(tile->buffer, matrix_element(tile, corner[0], corner[1]));
    const Expr held = address(site.registers(fragment), {piece * (width / 2)});
    return is_load ? perform("tcgen05_load_rows", {held, place, width})
                   : perform("tcgen05_store_rows", {place, held, width});
  });
  const Stmt awaited = is_load
                           ? seq({moves, perform("tcgen05_wait_ld"), hold(fragment)})
                           : seq({only_if(is_first_replica(layout, site.thread), moves), perform("tcgen05_wait_st")});
  return Unordered{seq({perform("tcgen05_after_thread_sync"), awaited, perform("tcgen05_before_thread_sync")})};
}

}  // namespace

int64_t tensor_columns(const Exprs& shape, DType dtype) {
  const std::vector<int64_t> extents = constant_extents(shape);
  const int64_t rows = extents[extents.size() - 2];
  const int64_t matrices = std::accumulate(extents.begin(), extents.end() - 2, int64_t{1}, std::multiplies());
  return matrices * ((rows - 1) / strip_rows(rows) + 1) * strip_columns(shape, dtype);
}

Expr tensor_offset(const Address& element) {
  const Buffer& tile = element.buffer;
  const size_t rank = tile->shape.size();
  const int64_t height = strip_rows(rows_of(tile));
  const auto index = [&](size_t axis) { return cast(DType::Int32, element.indices[axis]); };
  Expr strip = 0;
  for (size_t axis = 0; axis + 2 < rank; ++axis) strip = strip * tile->shape[axis] + index(axis);
  strip = strip * (rows_of(tile) / height) + floordiv(index(rank - 2), height);
  const Expr row = floormod(index(rank - 2), height);
  const Expr lane = height == 128 ? row : floordiv(row, 16) * 32 + floormod(row, 16);
  return lane * (1 << 16) + strip * strip_columns(tile->shape, tile->dtype) +
         floordiv(index(rank - 1), 4 / bytes_of(tile->dtype));
}

std::string obstacle_to_tensor_copy(int64_t rows, int64_t columns, DType dtype, const ThreadRange& threads) {
  if (threads.first % kWarpgroupSize != 0 || threads.count % kWarpgroupSize != 0 || threads.count == 0) {
    return fmt::format(
        "threads {} to {} do not fill whole warpgroups, and a warp reaches only its own quarter of the "
        "lanes of tensor memory",
        threads.first, threads.end() - 1);
  }
  if (rows % 64 == 0 && columns % narrowest_copy(dtype) == 0) return {};
  return fmt::format("{}x{} is not a multiple of 64x{}", rows, columns, narrowest_copy(dtype));
}

FragmentLayout tensor_copy_layout(int64_t rows, int64_t columns, DType dtype, const ThreadRange& threads) {
  const int64_t height = strip_rows(rows);
  const int64_t unit = narrowest_copy(dtype);
  int64_t groups = threads.count / kWarpgroupSize;
  const auto take_groups = [&](int64_t parts) {
    const int64_t taken = std::gcd(groups, parts);
    groups /= taken;
    return taken;
  };
  const int64_t by_strip = take_groups(rows / height);
  const int64_t by_half = take_groups(height / 64);
  const int64_t by_column = take_groups(columns / unit);
  const int64_t share = columns / by_column;
  return {{rows, columns},
          {{1, 4, unit / 4},
           {0, 8, 1},
           {0, 4, height / 4},
           {0, by_half, 16},
           {0, by_strip, height},
           {1, by_column, share},
           {.radix = groups}},
          {{1, unit / 4, 1},
           {0, 2, 8},
           {1, share / unit, unit},
           {0, height / 64 / by_half, 16 * by_half},
           {0, rows / height / by_strip, height * by_strip}},
          threads.first};
}

Stmt move_rows(const Call& rows, const Expr& buffer, const Expr& address) {
  const DType dtype = element_type(rows, 0);
  const Expr bits = bytes_of(dtype) == 4 ? 256 : 128;
  const Expr repeats = immediate(rows, 2) / narrowest_copy(dtype);
  return rows.op->name == "tcgen05_load_rows" ? perform("tcgen05_ld", {rows.args[0], buffer, address, bits, repeats})
                                              : perform("tcgen05_st", {buffer, rows.args[1], address, bits, repeats});
}

void add_tensor_memory_copy(Dispatcher& table) {
  table.add({.primitive = "copy",
             .target_kind = "cuda",
             .name = "cuda.tmem-copy",
             .priority = 40,
             .when = {predicate("tensor-memory", reaches_tensor_memory), needs_feature(kTensorMemory)},
             .lower = lowering(lower_tensor_tile_copy)});
}

}  // namespace tilec::cuda
