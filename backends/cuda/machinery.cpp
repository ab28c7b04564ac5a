#include "backends/cuda/machinery.h"

#include "backends/cuda/variants/tile_product.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/layout/placement.h"
#include "src/analysis/accesses.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kRegisterFile = 65536;
constexpr int64_t kMostRegisters = 255;
constexpr int64_t kSpareRegisters = 32;
constexpr int64_t kMostConsumerRegisters = 240;

/// Each quarter of a multiprocessor has its own registers, and takes every fourth warp.
int64_t registers_per_thread(const Target& /*target*/, int64_t threads) {
  const int64_t rounded = (threads + kWarpgroupSize - 1) / kWarpgroupSize * kWarpgroupSize;
  return std::min(kRegisterFile / rounded / 8 * 8, kMostRegisters);
}

class CpAsync final : public CopyQueue {
  Stmt commit() const override { return perform("ptx_commit_group"); }
  Stmt wait(int64_t pending) const override { return perform("ptx_wait_group", {pending}); }
  Stmt issue_gather(const Parallel& gather, const Site& site) const override {
    return cuda::issue_gather(gather, site);
  }
};

class Tma final : public CopyEngine {
  Stmt set_up(const Expr& barrier, int64_t arrivals) const override {
    return perform("mbarrier_init", {barrier, arrivals});
  }
  Stmt publish() const override { return perform("fence_proxy_async"); }
  Stmt arrive(const Expr& barrier) const override { return perform("mbarrier_arrive", {barrier}); }
  Stmt await(const Expr& barrier, const Expr& parity) const override {
    return perform("mbarrier_wait_parity", {barrier, parity});
  }

  /// A whole warpgroup can give its registers away, which pays once two blocks cannot be resident anyway.
  Shares share_registers(const Target& target, int64_t consumers, int64_t needed) const override {
    const int64_t even_share = registers_per_thread(target, consumers + kWarpSize);
    const bool can_move = target.has("setmaxnreg") && consumers > kWarpgroupSize && consumers % kWarpgroupSize == 0;
    if (!can_move || needed <= registers_per_thread(target, 2 * (consumers + kWarpSize)))
      return {kWarpSize, even_share};
    // With the least that can be kept, ptxas spills the producer of attention on later architectures than Hopper.
    const int64_t kept = target.has("wgmma") ? 24 : 40;
    const int64_t share =
        std::min(((even_share - kept) * kWarpgroupSize / consumers + even_share) / 8 * 8, kMostConsumerRegisters);
    return {kWarpgroupSize, share, perform("set_max_nreg", {kept, 0}), perform("set_max_nreg", {share, 1})};
  }
};

/// wgmma or tcgen05.mma, of which no target has both.
class TensorCores final : public MatrixUnit {
  bool runs(const Gemm& gemm) const override {
    return gemm.dispatch == kWgmmaVariant || gemm.dispatch == kTcgen05Variant;
  }
  Stmt wait(const Gemm& gemm, int64_t pending, bool follows_work) const override {
    if (gemm.dispatch == kTcgen05Variant) return perform("tcgen05_wait_gemms", {pending});
    return seq({follows_work ? perform("end_basic_block") : Stmt(), perform("wait_wgmma", {pending})});
  }
  Stmt hold_operands(const Gemm& gemm) const override {
    if (gemm.dispatch == kTcgen05Variant) return hold_shared_operands(gemm);
    return seq({hold(gemm.c->buffer), hold(gemm.a->buffer), hold(gemm.b->buffer)});
  }
};

class Tcgen05 final : public DetachedUnit {
  bool runs(const Gemm& gemm) const override { return gemm.dispatch == kTcgen05Variant; }

  int64_t room_for(const std::vector<Buffer>& accumulators) const override {
    int64_t columns = 0;
    for (const Buffer& accumulator : accumulators) columns += tensor_columns(accumulator);
    return kTensorColumns / columns;
  }

  Stmt start(const Gemm& gemm, bool by_pair) const override {
    TileProduct product(gemm);
    product.by_pair = by_pair;
    return product.as_op();
  }

  Stmt arrive_when_done(const Expr& barrier, bool by_pair) const override {
    return perform("tcgen05_mma_arrive", {barrier, make_bool(by_pair)});
  }

  /// A pair saves each block half of B's trip to and from shared memory, which matters once B is as large as A.
  Buffer half_of_b(const Gemm& gemm) const override {
    const GemmShape shape(gemm);
    const Buffer& tile = gemm.b->buffer;
    if (shape.m != 128 || shape.n < shape.m || shape.n > 256 || shape.n % 32 != 0 || tile->shape.size() != 2 ||
        !is_whole(gemm.b))
      return {};
    BufferNode fields = *tile;
    fields.data = Var(tile->name, DType::Handle, tile.span());
    fields.shape[gemm.transpose_b ? 0 : 1] = shape.n / 2;
    return bank_friendly_layout(fields) == tile->shared_layout ? Buffer(std::move(fields), tile.span()) : Buffer();
  }

  Expr in_first_block(const Expr& barrier) const override { return call("barrier_of_first_block", {barrier}); }
  Stmt arrive_in_first_block(const Expr& barrier) const override {
    return perform("mbarrier_arrive_in_block", {barrier, 0});
  }
  Stmt meet_pair() const override { return perform("cluster_sync"); }
};

}  // namespace

Machinery machinery() {
  return {registers_per_thread,
          kSpareRegisters,
          std::make_shared<CpAsync>(),
          std::make_shared<Tma>(),
          std::make_shared<TensorCores>(),
          std::make_shared<Tcgen05>()};
}

}  // namespace tilec::cuda
