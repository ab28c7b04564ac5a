#include "backends/cuda/machinery.h"

#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kRegisterFile = 65536;
constexpr int64_t kMostRegisters = 255;
constexpr int64_t kSpareRegisters = 32;
constexpr int64_t kProducerRegisters = 24;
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
    const int64_t share = std::min(
        ((even_share - kProducerRegisters) * kWarpgroupSize / consumers + even_share) / 8 * 8, kMostConsumerRegisters);
    return {kWarpgroupSize, share, perform("set_max_nreg", {kProducerRegisters, 0}),
            perform("set_max_nreg", {share, 1})};
  }
};

class Wgmma final : public MatrixUnit {
  bool runs(const Gemm& gemm) const override { return gemm.dispatch == kWgmmaVariant; }
  Stmt wait(int64_t pending, bool follows_work) const override {
    return seq({follows_work ? perform("end_basic_block") : Stmt(), perform("wait_wgmma", {pending})});
  }
  Stmt hold_operands(const Gemm& gemm) const override {
    return seq({hold(gemm.c->buffer), hold(gemm.a->buffer), hold(gemm.b->buffer)});
  }
};

}  // namespace

Machinery machinery() {
  return {registers_per_thread, kSpareRegisters, std::make_shared<CpAsync>(), std::make_shared<Tma>(),
          std::make_shared<Wgmma>()};
}

}  // namespace tilec::cuda
