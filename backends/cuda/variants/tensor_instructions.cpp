#include "backends/cuda/variants/tensor_instructions.h"

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/variants/tcgen05_descriptors.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

Expr start_of(const Buffer& buffer) { return address(buffer, Exprs(buffer->shape.size(), Expr(0))); }
const Address& element(const Call& applied, size_t arg) { return *applied.args[arg].as<Address>(); }

/// Always the same thread of the group runs `body`, since a commit covers only its own thread's operations.
Stmt by_one_thread(const Stmt& body, bool by_pair, const TensorSite& at) {
  const Launch& launch = at.launch;
  const int64_t first = at.site.first_thread;
  Expr is_chosen = make_bool(true);
  for (size_t axis = 0; axis < launch.cluster.size() && by_pair; ++axis)
    is_chosen = logical_and(is_chosen, equal(floormod(launch.block_vars[axis], launch.cluster[axis]), 0));
  if (first % kWarpSize != 0 || at.site.thread_count < kWarpSize)
    return Unordered{only_if(logical_and(is_chosen, equal(launch.thread_var, first)), body)};
  return Unordered{
      only_if(logical_and(is_chosen, launch.thread_var < first + kWarpSize), only_if(call("elect_one", {}), body))};
}

Stmt write_product(const Call& applied, const TensorSite& at) {
  const TileProduct product(applied);
  if (const std::string obstacle = obstacle_to_tcgen05(product, at.site); !obstacle.empty())
    throw error({}, "no tcgen05 instruction computes this gemm: {}", obstacle);
  const Stmt instructions = tcgen05_instructions(product, at.locate);
  return by_one_thread(seq({perform("tcgen05_after_thread_sync"), instructions}), product.by_pair, at);
}

Stmt write_commit(const Call& applied, const TensorSite& at) {
  const Stmt commit = perform("tcgen05_commit", {applied.args[0], at.blocks, applied.args[1]});
  return by_one_thread(commit, immediate(applied, 1) != 0, at);
}

Stmt write_scale_copy(const Call& applied, const TensorSite& at) {
  Address first = element(applied, 1);
  first.indices.back() = first.indices.back() + applied.args[2];
  const TensorPlace place = at.locate(first);
  if (bits_of(first.buffer->dtype) != 32 || rows_of(first.buffer) != 128 ||
      !at.site.proves_multiple(first.indices.back(), 4))
    throw error({}, "scales are copied to 128 rows of words, from a multiple of 4 columns on");
  const Expr descriptor = constant({DType::UInt64, operand_descriptor({16, 32, false, 32, 16})});
  const Stmt copy = perform("tcgen05_cp", {place.buffer, applied.args[0], place.address, descriptor, at.blocks});
  return by_one_thread(seq({perform("tcgen05_after_thread_sync"), copy}), at.blocks == 2, at);
}

Stmt write_for_first_warp(const Call& applied, const TensorSite& at) {
  const Expr is_first = at.launch.thread_var < at.site.first_thread + kWarpSize;
  return Unordered{only_if(is_first, perform(applied.op->name, applied.args))};
}

template <size_t Tile>
Stmt write_rows(const Call& applied, const TensorSite& at) {
  const TensorPlace place = at.locate(element(applied, Tile));
  return move_rows(applied, place.buffer, place.address);
}

Stmt write_hold(const Call& applied, const TensorSite& at) {
  const Address& tile = element(applied, 0);
  return is_in_tensor_memory(tile.buffer) ? perform("hold_tile", {at.locate(tile).buffer}) : Stmt();
}

Stmt write_four_rows(const Call& applied, const TensorSite& at) { return copy_four_rows(applied, at.site); }

int64_t blocks_of_product(const Call& applied) { return TileProduct(applied).by_pair ? 2 : 1; }

/// An op whose last argument says whether it is for a pair.
template <int64_t Otherwise>
int64_t blocks_by_flag(const Call& applied) {
  return constant_of(applied.args.back()) != 0 ? 2 : Otherwise;
}

struct TileOpForm {
  std::string_view op;
  Stmt (*write)(const Call&, const TensorSite&);
  int64_t (*blocks)(const Call&) = nullptr;
};

constexpr TileOpForm kForms[] = {
    {"tcgen05_gemm", write_product, blocks_of_product},
    {"tcgen05_gemm_blockscaled", write_product, blocks_of_product},
    {"tcgen05_mma_arrive", write_commit, blocks_by_flag<0>},
    {"tcgen05_cp_warpx4", write_scale_copy, blocks_by_flag<1>},
    {"tcgen05_sf_warp_transpose", write_for_first_warp},
    {"tcgen05_load_rows", write_rows<1>},
    {"tcgen05_store_rows", write_rows<0>},
    {"hold_tile", write_hold},
    {"tma_gather4", write_four_rows},
    {"tma_scatter4", write_four_rows},
    {"deallocate_tmem", [](const Call&, const TensorSite&) { return seq({}); }},
};

const TileOpForm* form_of(const Call& applied) {
  const auto* form = std::ranges::find(kForms, applied.op->name, &TileOpForm::op);
  return form != std::end(kForms) ? form : nullptr;
}

}  // namespace

Stmt commit_products(const Expr& barrier) { return perform("tcgen05_mma_arrive", {barrier, make_bool(false)}); }
Stmt hold_tile(const Buffer& tile) { return perform("hold_tile", {start_of(tile)}); }
Stmt release_tile(const Buffer& tile) { return perform("deallocate_tmem", {start_of(tile)}); }

Stmt allocate_columns(const Buffer& slot, int64_t columns, int64_t blocks) {
  return perform("tcgen05_alloc", {start_of(slot), columns, blocks});
}

Stmt release_columns(const Buffer& storage, const Expr& start, int64_t columns, int64_t blocks) {
  return perform("tcgen05_dealloc", {start_of(storage), start, columns, blocks});
}

Stmt fenced_barrier(bool of_cluster) {
  return seq({perform("tcgen05_before_thread_sync"), perform(of_cluster ? "cluster_sync" : "sync_threads"),
              perform("tcgen05_after_thread_sync")});
}

int64_t blocks_needed(const Call& applied) {
  const TileOpForm* form = form_of(applied);
  return form != nullptr && form->blocks != nullptr ? form->blocks(applied) : 0;
}

Stmt instructions_for(const Call& applied, const TensorSite& at) {
  const TileOpForm* form = form_of(applied);
  return form != nullptr ? form->write(applied, at) : Stmt();
}

}  // namespace tilec::cuda
