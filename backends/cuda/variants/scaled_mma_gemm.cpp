#include "backends/cuda/variants/scaled_mma_gemm.h"

#include "backends/cuda/ops/tile_level.h"
#include "backends/cuda/variants/tile_product.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

Exprs element_from(const Address& corner, const Expr& row, const Expr& column) {
  Exprs indices = corner.indices;
  indices[indices.size() - 2] = indices[indices.size() - 2] + row;
  indices.back() = indices.back() + column;
  return indices;
}

/// One block-scaled gemm as mma.sync instructions, which work on a thread's own elements of the accumulator.
class ScaledGemm {
 public:
  ScaledGemm(const Call& applied, const Site& site)
      : product_(applied), site_(site), lane_(floormod(site.thread, kWarpSize)) {
    const Buffer& c = product_.c.buffer;
    const Gemm shape{.a = Region({product_.a.buffer, {}, {product_.m, product_.k}}), .c = whole(c)};
    if (const std::string reason = obstacle(); !reason.empty())
      throw error({}, "no mma.sync instruction computes this gemm: {}", reason);
    tiling_ = choose_tiling(shape, site);
    layout = tiling_.accumulator(GemmShape(shape));
    if (c->layout && c->layout != layout) throw error({}, "'{}' is not laid out as an accumulator", c->name);
  }

  std::optional<FragmentLayout> layout;

  Stmt expand() const {
    const Buffer sums = temporary("sums", {layout->register_count()}, DType::Float32, Scope::Local);
    const Buffer& c = product_.c.buffer;
    const auto own = [&](const Expr& reg) { return element_in(*layout, site_.thread, reg); };
    const auto each_sum = [&](FunctionRef<Stmt(const Expr&)> body) {
      return unrolled("r", layout->register_count(), body);
    };
    return seq(
        {Alloc{sums},
         each_sum([&](const Expr& r) { return store(sums, {r}, if_then_else(product_.clear, 0.0, load(c, own(r)))); }),
         unrolled("ki", product_.k / product_.step_depth(), [&](const Expr& step) { return multiply(sums, step); }),
         each_sum([&](const Expr& r) { return store(c, own(r), load(sums, {r})); })});
  }

 private:
  bool is_in_chunks() const { return product_.by_pair; }

  std::string obstacle() const {
    const Buffer& c = product_.c.buffer;
    if (c->scope != Scope::Fragment || !std::ranges::equal(c->shape, Exprs{product_.m, product_.n}, same_expr))
      return "the accumulator must be a whole fragment";
    if (site_.first_thread % kWarpSize != 0 || site_.thread_count % kWarpSize != 0)
      return "the threads do not fill whole warps";
    if (product_.transpose_a || !product_.transpose_b) return "both operands must have the depth along their rows";
    if (std::string reason = product_.obstacle_to_scales(site_); !reason.empty()) return reason;
    const int64_t lines = is_in_chunks() ? 32 : kTileColumns;
    if (product_.m % std::max(lines, kTileRows) != 0 || product_.n % lines != 0 ||
        product_.k % product_.step_depth() != 0)
      return fmt::format("{}x{}x{} is not made of whole instructions", product_.m, product_.n, product_.k);
    for (const TileProduct::Scales& side : product_.scales) {
      if (is_in_chunks() && product_.k % (4 * side.depth) != 0) return "scales in chunks must fill their words";
    }
    for (const Address* operand : {&product_.a, &product_.b}) {
      if (!is_aligned_in_every_row(operand->buffer, operand->indices.back(), 16, *site_.facts))
        return fmt::format("the rows of '{}' do not start on 16 bytes", operand->buffer->name);
    }
    return {};
  }

  /// A line's scales for one step, from the low byte up.
  Expr scales_of(size_t side, const Expr& line, const Expr& step) const {
    const auto& [place, depth] = product_.scales[side];
    const Expr index =
        floordiv((is_in_chunks() ? Expr(0) : product_.depth_start) + step * product_.step_depth(), depth);
    Exprs element = element_from(place, line, floordiv(index, 4));
    if (is_in_chunks()) {
      const int64_t lines = side == 0 ? product_.m : product_.n;
      const int64_t words = product_.k / depth / 4;
      const Expr word = floordiv(index, 4) * lines + floormod(line, 32) * (lines / 32) + floordiv(line, 32);
      element = element_from(place, floordiv(word, words), floormod(word, words));
    }
    return cast(DType::UInt32, load(place.buffer, element)) >> cast(DType::UInt32, floormod(index, 4) * 8);
  }

  Stmt multiply(const Buffer& sums, const Expr& step) const {
    const int64_t strips = product_.m / (kTileRows * tiling_.rows);
    const int64_t tiles = product_.n / (kTileColumns * tiling_.columns);
    const Expr warp = floordiv(site_.thread - site_.first_thread, kWarpSize);
    const Buffer a = temporary("a_regs", {strips * 16}, product_.a.buffer->dtype, Scope::Local);
    const Buffer a_scales = temporary("a_scales", {strips}, DType::UInt32, Scope::Local);
    const Stmt load_a = unrolled("mi", strips, [&](const Expr& strip) {
      const Expr row = (strip * tiling_.rows + floormod(warp, tiling_.rows)) * kTileRows;
      const Exprs from =
          element_from(product_.a, row + floormod(lane_, 16), step * kDepthBytes + floordiv(lane_, 16) * 16);
      return seq(
          {perform("ldmatrix", {address(a, {strip * 16}), address(product_.a.buffer, from), 4, make_bool(false)}),
           store(a_scales, {strip}, scales_of(0, row + floordiv(lane_, 4) + floormod(lane_, 2) * 8, step))});
    });
    const Stmt products = unrolled("ni", tiles, [&](const Expr& tile) {
      const Buffer b = temporary("b_regs", {8}, product_.b.buffer->dtype, Scope::Local);
      const Buffer b_scales = temporary("b_scales", {1}, DType::UInt32, Scope::Local);
      const Expr column = (floormod(floordiv(warp, tiling_.rows), tiling_.columns) * tiles + tile) * kTileColumns;
      const Exprs from = element_from(product_.b, column + floormod(lane_, 8),
                                      step * kDepthBytes + floormod(floordiv(lane_, 8), 2) * 16);
      return seq({Alloc{b}, Alloc{b_scales},
                  perform("ldmatrix", {address(b, {0}), address(product_.b.buffer, from), 2, make_bool(false)}),
                  store(b_scales, {0}, scales_of(1, column + floordiv(lane_, 4), step)),
                  unrolled("mi", strips, [&](const Expr& strip) {
                    return perform("mma_scaled", {address(sums, {(strip * tiles + tile) * 4}), address(a, {strip * 16}),
                                                  address(b, {0}), address(a_scales, {strip}), address(b_scales, {0}),
                                                  std::min<int64_t>(product_.scales[0].depth, 32)});
                  })});
    });
    return seq({Alloc{a}, Alloc{a_scales}, load_a, products});
  }

  TileProduct product_;
  const Site& site_;
  Expr lane_;
  WarpTiling tiling_;
};

}  // namespace

std::optional<ExpandedGemm> expand_scaled_gemm(const Expr& op, FunctionRef<Site()> site) {
  const Call* applied = as_call(op, "mma_gemm_blockscaled");
  if (applied == nullptr) return std::nullopt;
  const Site here = site();
  const ScaledGemm gemm(*applied, here);
  return ExpandedGemm{gemm.expand(), applied->args[kScaleArguments + kGemmC].as<Address>()->buffer, *gemm.layout};
}

}  // namespace tilec::cuda
