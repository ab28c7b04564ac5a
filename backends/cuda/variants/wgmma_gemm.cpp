#include "backends/cuda/variants/wgmma_gemm.h"

#include "backends/cuda/ops/wgmma_descriptor.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kWarpsPerGroup = 4;
constexpr int64_t kMostWgmmaColumns = 256;

/// The elements of B's depth for each one of A's.
int64_t sparsity_of(const Gemm& gemm) { return gemm.metadata ? 2 : 1; }

int64_t words_of(const Buffer& fragment) { return fragment->layout->register_count() * bytes_of(fragment->dtype) / 4; }

/// Whether it is computed as its transpose. Only a gemm that names this variant is.
bool is_swapped(const Gemm& gemm) {
  return gemm.dispatch == kWgmmaVariant && GemmShape(gemm).m % kWgmmaRows != 0 && GemmShape(gemm).n % kWgmmaRows == 0 &&
         is_shared(gemm.a->buffer->scope);
}

/// The gemm that the instructions compute. The transpose of the accumulator has the same registers.
Gemm as_issued(const Gemm& gemm) {
  if (!is_swapped(gemm)) return gemm;
  BufferNode result = *gemm.c->buffer;
  result.shape = {GemmShape(gemm).n, GemmShape(gemm).m};
  if (result.layout) result.layout = transposed(*result.layout);
  Gemm swapped = gemm;
  std::swap(swapped.a, swapped.b);
  swapped.c = whole(Buffer(std::move(result), gemm.c->buffer.span()));
  swapped.transpose_a = !gemm.transpose_b;
  swapped.transpose_b = !gemm.transpose_a;
  swapped.policy = WarpPolicy::FullRow;
  return swapped;
}

WarpTiling tiling_of(const Gemm& gemm, const Site& site) {
  // Whole rows for each warpgroup cost the least shared-memory traffic, and keep a row's reductions within a warp.
  Gemm by_rows = gemm;
  if (gemm.policy == WarpPolicy::Square) by_rows.policy = WarpPolicy::FullRow;
  return choose_tiling(by_rows, site, kWarpsPerGroup);
}

/// The columns that one instruction computes: the most that divide a warpgroup's share and suit B's panels, or 0.
int64_t instruction_width(const Gemm& gemm, int64_t share) {
  const int64_t panel = gemm.b->buffer->shared_layout.panel;
  for (int64_t width = std::min(share, kMostWgmmaColumns); width > 0; width -= kTileColumns) {
    const bool suits_panels = gemm.transpose_b || width % panel == 0 || panel % width == 0;
    const bool suits_type = is_float(gemm.b->buffer->dtype) || width <= 32 || width % 16 == 0;
    if (share % width == 0 && suits_panels && suits_type) return width;
  }
  return 0;
}

WgmmaDescriptor describe(const Buffer& buffer, bool transposed) {
  if (buffer->scope == Scope::Fragment) return {};
  const int64_t row_bytes = buffer->shared_layout.panel * bytes_of(buffer->dtype);
  const int64_t rows = *constant_of(buffer->shape[buffer->shape.size() - 2]);
  return {transposed, row_bytes, transposed ? rows * row_bytes : 16, 8 * row_bytes};
}

Stmt lower_wgmma(const Gemm& written, const Site& site) {
  const Gemm gemm = as_issued(written);
  const GemmShape shape(gemm);
  const WarpTiling tiling = tiling_of(gemm, site);
  const int64_t depth = kDepthBytes / bytes_of(gemm.a->buffer->dtype);
  const int64_t share = shape.n / tiling.columns;
  const int64_t width = instruction_width(gemm, share);
  const int64_t groups_down = tiling.rows / kWarpsPerGroup;
  const Expr group = floordiv(site.thread - site.first_thread, kWarpgroupSize);
  const bool a_in_registers = gemm.a->buffer->scope == Scope::Fragment;
  const int64_t steps = shape.k / depth;
  const int64_t strips = shape.m / (kWgmmaRows * groups_down);
  const Buffer words = gemm.metadata ? temporary("e_regs", {steps * strips}, DType::UInt32, Scope::Local) : Buffer();

  const auto instruction = [&](const Expr& step, const Expr& strip, const Expr& part) {
    const Expr row = (strip * groups_down + floormod(group, groups_down)) * kWgmmaRows;
    const Expr column = floormod(floordiv(group, groups_down), tiling.columns) * share + part * width;
    const Expr k = step * depth;
    const Expr a = a_in_registers ? address(site.registers(gemm.a->buffer), {(strip * steps + step) * (depth / 2)})
                                  : address(gemm.a->buffer, gemm.transpose_a ? matrix_element(gemm.a, k, row)
                                                                             : matrix_element(gemm.a, row, k));
    const Expr d = address(site.registers(gemm.c->buffer), {strip * (share / 2) + part * (width / 2)});
    const Expr dense = k * sparsity_of(gemm);
    const Expr b = address(gemm.b->buffer, gemm.transpose_b ? matrix_element(gemm.b, column, dense)
                                                            : matrix_element(gemm.b, dense, column));
    Exprs args{d,
               a,
               b,
               width,
               logical_or(step > 0, logical_not(gemm.clear_accum)),
               describe(gemm.a->buffer, gemm.transpose_a).as_expr(),
               describe(gemm.b->buffer, !gemm.transpose_b).as_expr()};
    if (words) args.push_back(address(words, {step * strips + strip}));
    return perform(words ? "wgmma_sparse" : "wgmma_async", args);
  };
  const Stmt instructions = unrolled("ki", steps, [&](const Expr& step) {
    return unrolled("mi", strips, [&](const Expr& strip) {
      return unrolled("ni", share / width, [&](const Expr& part) { return instruction(step, strip, part); });
    });
  });
  const Stmt start = seq({hold(written.c->buffer), a_in_registers ? hold(gemm.a->buffer) : Stmt(),
                          perform("warpgroup_arrive"), instructions, perform("warpgroup_commit_batch")});
  const Stmt finish = seq({perform("wait_wgmma", {0}), hold(written.c->buffer)});
  if (!words) return Unordered{gemm.async ? start : seq({start, finish})};
  // The instructions own these registers until they are complete, so a sparse gemm is never left running.
  const Stmt load_words = unrolled("e", steps * strips, [&](const Expr& e) {
    return store(words, {e}, tiling.metadata_word(gemm, site.thread, floormod(e, strips), floordiv(e, strips)));
  });
  return Unordered{seq({Alloc{words}, load_words, hold(words), start, finish})};
}

Verdict is_wgmma_enabled(const Gemm& gemm, const Site& site) {
  if (!gemm.dispatch.empty()) return Verdict::yes();
  if (gemm.a->buffer->dtype == DType::Float32) return Verdict::no("it would truncate float32 operands, not round them");
  return site.context.enabled("tl.disable_wgmma") ? Verdict::no("TL_DISABLE_WGMMA is set") : Verdict::yes();
}

Verdict suits_warpgroups(const Gemm& gemm, const Site& site) {
  const GemmShape shape(as_issued(gemm));
  const int64_t depth = kDepthBytes / bytes_of(gemm.a->buffer->dtype);
  if (site.first_thread % kWarpgroupSize != 0 || site.thread_count % kWarpgroupSize != 0)
    return Verdict::no("the threads do not fill whole warpgroups");
  if (shape.m % kWgmmaRows == 0 && shape.n % kTileColumns == 0 && shape.k % depth == 0) return Verdict::yes();
  return Verdict::no(fmt::format("{}x{}x{} is not a multiple of 64x8x{}", shape.m, shape.n, shape.k, depth));
}

Verdict is_describable(const Region& operand, bool transposed, int64_t depth_bytes, const Site& site) {
  const Buffer& buffer = operand->buffer;
  const SharedLayout& layout = buffer->shared_layout;
  const size_t rank = buffer->shape.size();
  if (transposed && bits_of(buffer->dtype) != 16)
    return Verdict::no(fmt::format("'{}' would have to be transposed, which needs a 16-bit type", buffer->name));
  if (layout.is_row_major() || layout != bank_friendly_layout(*buffer) ||
      buffer->alignment < swizzle_alignment(*buffer)) {
    return Verdict::no(fmt::format("'{}' is not swizzled", buffer->name));
  }
  if (!transposed && layout.panel * bytes_of(buffer->dtype) < depth_bytes)
    return Verdict::no(fmt::format("the panels of '{}' are shorter than an instruction's depth", buffer->name));
  const bool is_aligned =
      site.proves_multiple(buffer->shape[rank - 2], 8) && site.proves_multiple(operand->mins[rank - 2], 8) &&
      site.proves_multiple(operand->mins.back(), transposed ? layout.panel : depth_bytes / bytes_of(buffer->dtype));
  return is_aligned ? Verdict::yes()
                    : Verdict::no(fmt::format("the region of '{}' does not start on a core matrix", buffer->name));
}

Verdict has_describable_operands(const Gemm& written, const Site& site) {
  const Gemm gemm = as_issued(written);
  const Buffer& a = gemm.a->buffer;
  // A fragment may yet be converted, and then lands in a swizzled buffer of its own.
  Verdict verdict =
      a->scope == Scope::Fragment ? Verdict::yes() : is_describable(gemm.a, gemm.transpose_a, kDepthBytes, site);
  if (verdict.accepted) verdict = is_describable(gemm.b, !gemm.transpose_b, kDepthBytes * sparsity_of(gemm), site);
  if (verdict.accepted && instruction_width(gemm, GemmShape(gemm).n / tiling_of(gemm, site).columns) == 0) {
    return Verdict::no("a warpgroup's columns do not suit the panels of B");
  }
  return verdict;
}

GemmLayouts wgmma_layouts(const Gemm& written, const Site& site) {
  const Gemm gemm = as_issued(written);
  const WarpTiling tiling = tiling_of(gemm, site);
  if (is_swapped(written)) return {transposed(tiling.accumulator(GemmShape(gemm)))};
  return {tiling.accumulator(GemmShape(gemm)), tiling.operand_a(GemmShape(gemm), gemm.a->buffer->dtype)};
}

}  // namespace

const Gemm* as_wgmma(const Object& stmt) {
  const auto* gemm = stmt.as<Gemm>();
  return gemm != nullptr && gemm->dispatch == kWgmmaVariant ? gemm : nullptr;
}

Stmt hold(const Buffer& buffer) {
  const int64_t words = buffer->layout ? words_of(buffer) : buffer->scope == Scope::Local ? bytes_of(buffer) / 4 : 0;
  return perform("hold_operand", {address(buffer, Exprs(buffer->shape.size(), Expr(0))), words});
}

void add_wgmma_gemm(Dispatcher& table) {
  for (const auto& [primitive, name] : {std::pair("gemm", kWgmmaVariant), std::pair("gemm_sp", "cuda.wgmma-sparse")}) {
    table.add({.primitive = primitive,
               .target_kind = "cuda",
               .name = name,
               .priority = 30,
               .when = {needs_feature("wgmma"), predicate("enabled", is_wgmma_enabled),
                        predicate("types", has_tensor_core_types), predicate("warpgroup-tiles", suits_warpgroups),
                        predicate("descriptors", has_describable_operands)},
               .lower = lowering(lower_wgmma),
               .layouts = wgmma_layouts});
  }
}

}  // namespace tilec::cuda
