#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

/// One operand in shared memory, seen as lines (rows of A, columns of B) that run along the depth.
struct SharedOperand {
  Region region;
  bool lines_are_rows;
  int64_t tile_lines;

  int64_t lines() const { return *constant_of(region->extents[region->extents.size() - (lines_are_rows ? 2 : 1)]); }

  /// A line beyond the last only reaches the result's padding, so any other will do for it.
  Exprs at(const Expr& padded_line, const Expr& depth) const {
    const Expr line = lines() % tile_lines == 0 ? padded_line : floormod(padded_line, lines());
    return lines_are_rows ? matrix_element(region, line, depth) : matrix_element(region, depth, line);
  }
};

class MmaLowering {
 public:
  MmaLowering(const Gemm& gemm, const Site& site)
      : gemm_(gemm),
        site_(site),
        shape_(GemmShape(gemm).padded_to(kTileRows, kTileColumns)),
        tiling_(choose_tiling(gemm, site)),
        packed_(4 / bytes_of(gemm.a->buffer->dtype)),
        strips_(shape_.m / (kTileRows * tiling_.rows)),
        tiles_(shape_.n / (kTileColumns * tiling_.columns)),
        lane_(floormod(site.thread, kWarpSize)),
        warp_(floordiv(site.thread - site.first_thread, kWarpSize)) {}

  Stmt lower() const {
    const Buffer c = site_.registers(gemm_.c->buffer);
    const Stmt clear = unrolled("r", strips_ * tiles_ * 4, [&](const Expr& r) { return store(c, {r}, 0); });
    const Stmt steps = unrolled("ki", shape_.k / (8 * packed_), [&](const Expr& step) { return lower_step(c, step); });
    return Unordered{seq({only_if(gemm_.clear_accum, clear), steps})};
  }

 private:
  /// Loads all of the warp's A for one step, then B two tiles at a time.
  Stmt lower_step(const Buffer& c, const Expr& step) const {
    const Expr depth = step * (8 * packed_);
    const Buffer a = temporary("a_regs", {strips_ * 4 * packed_}, gemm_.a->buffer->dtype, Scope::Local);
    const Stmt load_a = unrolled("mi", strips_, [&](const Expr& strip) { return load_strip(a, strip, step); });
    if (gemm_.metadata) return seq({Alloc{a}, load_a, multiply_sparse(c, a, step)});
    const int64_t together = tiles_ % 2 == 0 ? 2 : 1;
    const Stmt multiply = unrolled("ni", tiles_ / together, [&](const Expr& pair) {
      const Buffer b = temporary("b_regs", {together * 2 * packed_}, gemm_.b->buffer->dtype, Scope::Local);
      const Expr column = floormod(floordiv(warp_, tiling_.rows), tiling_.columns) * (tiles_ * kTileColumns) +
                          pair * (together * kTileColumns);
      const auto corner = [&](const Expr& word) {
        return std::pair(column + floordiv(word, 2) * 8, depth + floormod(word, 2) * (4 * packed_));
      };
      const Stmt products = unrolled("mi", strips_, [&](const Expr& strip) {
        return unrolled("nj", together, [&](const Expr& tile) {
          return perform("mma_sync", {address(c, {(strip * tiles_ + pair * together + tile) * 4}),
                                      address(a, {strip * (4 * packed_)}), address(b, {tile * (2 * packed_)})});
        });
      });
      return seq(
          {Alloc{b}, load_words({gemm_.b, gemm_.transpose_b, kTileColumns}, b, 0, together * 2, corner), products});
    });
    return seq({Alloc{a}, load_a, multiply});
  }

  /// A step of a sparse gemm takes twice the depth of B.
  Stmt multiply_sparse(const Buffer& c, const Buffer& a, const Expr& step) const {
    const Buffer e = temporary("e_regs", {strips_}, DType::UInt32, Scope::Local);
    const Stmt load_e = unrolled("mi", strips_, [&](const Expr& strip) {
      return store(e, {strip}, tiling_.metadata_word(gemm_, site_.thread, strip, step));
    });
    const Stmt multiply = unrolled("ni", tiles_, [&](const Expr& tile) {
      const Buffer b = temporary("b_regs", {4 * packed_}, gemm_.b->buffer->dtype, Scope::Local);
      const Expr column = (floormod(floordiv(warp_, tiling_.rows), tiling_.columns) * tiles_ + tile) * kTileColumns;
      const auto corner = [&](const Expr& word) { return std::pair(column, (step * 4 + word) * (4 * packed_)); };
      const Stmt products = unrolled("mi", strips_, [&](const Expr& strip) {
        return perform("mma_sparse", {address(c, {(strip * tiles_ + tile) * 4}), address(a, {strip * (4 * packed_)}),
                                      address(b, {0}), address(e, {strip})});
      });
      return seq({Alloc{b}, load_words({gemm_.b, gemm_.transpose_b, kTileColumns}, b, 0, 4, corner), products});
    });
    return seq({Alloc{e}, load_e, multiply});
  }

  Stmt load_strip(const Buffer& a, const Expr& strip, const Expr& step) const {
    const int64_t count = 4 * packed_;
    if (gemm_.a->buffer->scope == Scope::Fragment) {
      const Expr first = (strip * (shape_.k / (8 * packed_)) + step) * count;
      return unrolled("e", count, [&](const Expr& e) {
        return store(a, {strip * count + e}, as_operand(load(site_.registers(gemm_.a->buffer), {first + e})));
      });
    }
    const Expr row = (strip * tiling_.rows + floormod(warp_, tiling_.rows)) * kTileRows;
    const auto corner = [&](const Expr& word) {
      return std::pair(row + floormod(word, 2) * 8, (step * 2 + floordiv(word, 2)) * (4 * packed_));
    };
    return load_words({gemm_.a, !gemm_.transpose_a, kTileRows}, a, strip * count, 4, corner);
  }

  static Expr as_operand(const Expr& value) {
    return value.dtype() == DType::Float32 ? call("to_tf32", {value}) : value;
  }

  /// Fills `words` 32-bit registers, each from a block of 8 lines and 16 bytes of depth whose corner is given.
  Stmt load_words(const SharedOperand& operand, const Buffer& registers, const Expr& first, int64_t words,
                  FunctionRef<std::pair<Expr, Expr>(const Expr&)> corner) const {
    const Buffer& source = operand.region->buffer;
    const bool is_aligned = is_aligned_in_every_row(source, operand.region->mins.back(), 4 * packed_, *site_.facts);
    if (!is_aligned || (!operand.lines_are_rows && (packed_ != 2 || operand.lines() % 8 != 0))) {
      return unrolled("e", words * packed_, [&](const Expr& e) {
        const auto [line, depth] = corner(floordiv(e, packed_));
        const Exprs element =
            operand.at(line + floordiv(lane_, 4), depth + floormod(lane_, 4) * packed_ + floormod(e, packed_));
        return store(registers, {first + e}, as_operand(load(source, element)));
      });
    }
    const auto [line, depth] = corner(floormod(floordiv(lane_, 8), words));
    const Expr within = floormod(lane_, 8);
    const Exprs row = operand.lines_are_rows ? operand.at(line + within, depth) : operand.at(line, depth + within);
    const Stmt fetch = perform(
        "ldmatrix", {address(registers, {first}), address(source, row), words, make_bool(!operand.lines_are_rows)});
    if (source->dtype != DType::Float32) return fetch;
    return seq({fetch, unrolled("e", words, [&](const Expr& e) {
                  return store(registers, {first + e}, as_operand(load(registers, {first + e})));
                })});
  }

  const Gemm& gemm_;
  const Site& site_;
  GemmShape shape_;
  WarpTiling tiling_;
  int64_t packed_;  ///< elements in a register
  int64_t strips_;  ///< of 16 rows, for each warp
  int64_t tiles_;   ///< of 8 columns, for each warp
  Expr lane_;
  Expr warp_;
};

Verdict is_whole_tiles(const Gemm& gemm, const Site& /*site*/) {
  const GemmShape shape(gemm);
  const int64_t depth = kDepthBytes / bytes_of(gemm.a->buffer->dtype);
  // Float32 operands of other shapes keep all their bits, on the plain loop.
  const bool may_be_padded = !gemm.metadata && gemm.a->buffer->dtype != DType::Float32;
  if (shape.k % depth == 0 && (may_be_padded || (shape.m % kTileRows == 0 && shape.n % kTileColumns == 0)))
    return Verdict::yes();
  return Verdict::no(fmt::format("{}x{}x{} is not a multiple of 16x8x{}", shape.m, shape.n, shape.k, depth));
}

Verdict runs_on_whole_warps(const Gemm& gemm, const Site& site) {
  if (gemm.async) return Verdict::no("mma.sync is not asynchronous");
  if (site.first_thread % kWarpSize == 0 && site.thread_count % kWarpSize == 0) return Verdict::yes();
  return Verdict::no("the threads do not fill whole warps");
}

GemmLayouts mma_layouts(const Gemm& gemm, const Site& site) {
  const WarpTiling tiling = choose_tiling(gemm, site);
  return {tiling.accumulator(GemmShape(gemm)), tiling.operand_a(GemmShape(gemm), gemm.a->buffer->dtype)};
}

Stmt lower_mma(const Gemm& gemm, const Site& site) { return MmaLowering(gemm, site).lower(); }

}  // namespace

void add_mma_gemm(Dispatcher& table) {
  for (const auto& [primitive, name] : {std::pair("gemm", "cuda.mma"), std::pair("gemm_sp", "cuda.mma-sparse")}) {
    table.add({.primitive = primitive,
               .target_kind = "cuda",
               .name = name,
               .priority = 20,
               .when = {needs_feature("mma"), predicate("types", has_tensor_core_types),
                        predicate("whole-tiles", is_whole_tiles), predicate("whole-warps", runs_on_whole_warps)},
               .lower = lowering(lower_mma),
               .layouts = mma_layouts});
  }
}

}  // namespace tilec::cuda
