#include "backends/common/matrix_gemm.h"

#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec {
namespace {

std::vector<Digit> followed_by(std::vector<Digit> digits, const std::vector<Digit>& more) {
  digits.insert(digits.end(), more.begin(), more.end());
  return digits;
}

/// Warps take strips of rows in turn, and one block of columns each. Registers run through a tile, then along the
/// columns, then down the strips.
FragmentLayout accumulator_layout(const MatrixStep& unit, const GemmShape& shape, const WarpSplit& split) {
  const int64_t tile = unit.tile();
  const int64_t width = shape.n / split.columns;
  const int64_t band = tile * split.rows;
  const Digit idle{.radix = split.warps / (split.rows * split.columns)};
  return {{shape.m, shape.n},
          followed_by(unit.c.threads(), {{0, split.rows, tile}, {1, split.columns, width}, idle}),
          followed_by(unit.c.registers(), {{1, width / tile, tile}, {0, shape.m / band, band}}),
          split.first_thread};
}

FragmentLayout operand_layout(const MatrixStep& unit, const GemmShape& shape, const WarpSplit& split) {
  const FragmentLayout& held = unit.held_a ? *unit.held_a : unit.a;
  const int64_t band = unit.tile() * split.rows;
  return {{shape.m, shape.k},
          followed_by(held.threads(), {{0, split.rows, unit.tile()}, {.radix = split.warps / split.rows}}),
          followed_by(held.registers(), {{1, shape.k / unit.depth(), unit.depth()}, {0, shape.m / band, band}}),
          split.first_thread};
}

WarpSplit split_for(const MatrixStep& unit, const Gemm& gemm, const Site& site) {
  return split_warps(gemm, site, {unit.tile(), unit.tile()},
                     [&](const WarpSplit& split) { return accumulator_layout(unit, GemmShape(gemm), split); });
}

/// An operand in shared memory, seen as lines (rows of A, columns of B) that run along the depth.
struct SharedOperand {
  const Region& region;
  bool lines_are_rows;
  const FragmentLayout& layout;
};

class MatrixLowering {
 public:
  MatrixLowering(MatrixStep unit, const Gemm& gemm, const Site& site)
      : unit_(std::move(unit)),
        gemm_(gemm),
        site_(site),
        shape_(gemm),
        split_(split_for(unit_, gemm, site)),
        strips_(shape_.m / (unit_.tile() * split_.rows)),
        tiles_(shape_.n / (unit_.tile() * split_.columns)),
        lane_(floormod(site.thread, site.target().warp_size)),
        warp_(floordiv(site.thread - site.first_thread, site.target().warp_size)) {}

  /// An accumulator that is narrower than the unit's is widened for the whole gemm, and so rounded once.
  Stmt lower() const {
    const Buffer c = site_.registers(gemm_.c->buffer);
    const int64_t count = strips_ * tiles_ * unit_.c.register_count();
    const Buffer sums = c->dtype == unit_.c_type ? c : temporary("sums", {count}, unit_.c_type, Scope::Local);
    const auto assign = [&](const Buffer& to, const Buffer& from) {
      return unrolled("r", count, [&](const Expr& r) { return store(to, {r}, from ? load(from, {r}) : Expr(0)); });
    };
    const Stmt clear = only_if(gemm_.clear_accum, assign(c, {}));
    const Stmt steps =
        unrolled("ki", shape_.k / unit_.depth(), [&](const Expr& step) { return lower_step(sums, step); });
    if (sums.same_as(c)) return Unordered{seq({clear, steps})};
    return Unordered{seq({clear, Alloc{sums}, assign(sums, c), steps, assign(c, sums)})};
  }

 private:
  /// Loads all of the warp's A for one step, then B a tile at a time.
  Stmt lower_step(const Buffer& c, const Expr& step) const {
    const int64_t a_count = unit_.a.register_count();
    const int64_t b_count = unit_.b.register_count();
    const Buffer a = temporary("a_regs", {strips_ * a_count}, unit_.a_type, Scope::Local);
    const Stmt load_a = unrolled("mi", strips_, [&](const Expr& strip) { return load_strip(a, strip, step); });
    const Stmt multiply = unrolled("ni", tiles_, [&](const Expr& tile) {
      const Buffer b = temporary("b_regs", {b_count}, unit_.b_type, Scope::Local);
      const Expr column = (floormod(floordiv(warp_, split_.rows), split_.columns) * tiles_ + tile) * unit_.tile();
      const Stmt products = unrolled("kp", unit_.instructions, [&](const Expr& piece) {
        return unrolled("mi", strips_, [&](const Expr& strip) {
          return unit_.multiply(address(c, {(strip * tiles_ + tile) * unit_.c.register_count()}),
                                address(a, {strip * a_count + piece * (a_count / unit_.instructions)}),
                                address(b, {piece * (b_count / unit_.instructions)}));
        });
      });
      return seq({Alloc{b}, load_tile({gemm_.b, gemm_.transpose_b, unit_.b}, column, step, b, 0), products});
    });
    return seq({Alloc{a}, load_a, multiply});
  }

  Stmt load_strip(const Buffer& a, const Expr& strip, const Expr& step) const {
    const int64_t count = unit_.a.register_count();
    if (gemm_.a->buffer->scope != Scope::Fragment) {
      const Expr row = (strip * split_.rows + floormod(warp_, split_.rows)) * unit_.tile();
      return load_tile({gemm_.a, !gemm_.transpose_a, unit_.a}, row, step, a, strip * count);
    }
    const int64_t held = unit_.held_a ? unit_.held_a->register_count() : count;
    const Expr first = (strip * (shape_.k / unit_.depth()) + step) * held;
    const auto own = [&](const Expr& reg) { return load(site_.registers(gemm_.a->buffer), {first + reg}); };
    const auto put = [&](const Expr& reg, const Expr& value) { return store(a, {strip * count + reg}, value); };
    if (unit_.held_a) return unit_.gather_a(lane_, own, put);
    return unrolled("e", count, [&](const Expr& e) { return put(e, own(e)); });
  }

  /// Registers that are neighbours in memory are filled by a vectorised loop.
  Stmt load_tile(const SharedOperand& operand, const Expr& line, const Expr& step, const Buffer& registers,
                 const Expr& first) const {
    const std::vector<Digit>& digits = operand.layout.registers();
    const bool is_contiguous =
        !digits.empty() && digits[0].stride == 1 && (digits[0].axis == 1) == operand.lines_are_rows;
    const int64_t run = is_contiguous ? digits[0].radix : 1;
    return unrolled("e", operand.layout.register_count() / run, [&](const Expr& part) {
      const Exprs within = element_in(operand.layout, lane_, part * run);
      Expr row = line + within[0];
      Expr column = step * unit_.depth() + within[1];
      if (!operand.lines_are_rows) std::swap(row, column);
      return loop("v", run, LoopKind::Vectorized, [&](const Expr& v) {
        const Expr value = load(operand.region->buffer, matrix_element(operand.region, row, column + v));
        return store(registers, {first + part * run + v}, value);
      });
    });
  }

  MatrixStep unit_;
  const Gemm& gemm_;
  const Site& site_;
  GemmShape shape_;
  WarpSplit split_;
  int64_t strips_;  ///< of rows, for each warp
  int64_t tiles_;   ///< in a strip, for each warp
  Expr lane_;
  Expr warp_;
};

bool divides(const MatrixStep& step, const GemmShape& shape) {
  return shape.m % step.tile() == 0 && shape.n % step.tile() == 0 && shape.k % step.depth() == 0;
}

Verdict has_step(const Gemm& gemm, const Site& site, FindMatrixSteps find_steps) {
  const std::vector<MatrixStep> steps = find_steps(gemm, site);
  if (steps.empty()) {
    return Verdict::no(fmt::format("{} has no instruction for {} x {} into {}", site.target().str(),
                                   name_of(gemm.a->buffer->dtype), name_of(gemm.b->buffer->dtype),
                                   name_of(gemm.c->buffer->dtype)));
  }
  const GemmShape shape(gemm);
  if (std::ranges::any_of(steps, [&](const MatrixStep& step) { return divides(step, shape); })) return Verdict::yes();
  const MatrixStep& least =
      *std::ranges::min_element(steps, {}, [](const MatrixStep& step) { return std::pair(step.tile(), step.depth()); });
  return Verdict::no(fmt::format("{0}x{1}x{2} is not a multiple of {3}x{3}x{4}", shape.m, shape.n, shape.k,
                                 least.tile(), least.depth()));
}

MatrixStep choose_step(const Gemm& gemm, const Site& site, FindMatrixSteps find_steps) {
  const GemmShape shape(gemm);
  std::vector<MatrixStep> steps = find_steps(gemm, site);
  std::erase_if(steps, [&](const MatrixStep& step) { return !divides(step, shape); });
  const auto fitting = std::ranges::find_if(steps, [&](const MatrixStep& step) {
    return gemm.c->buffer->layout == accumulator_layout(step, shape, split_for(step, gemm, site));
  });
  return fitting != steps.end() ? *fitting : steps.front();
}

Verdict runs_on_whole_warps(const Gemm& gemm, const Site& site) {
  const int64_t warp = site.target().warp_size;
  if (gemm.async) return Verdict::no("the instruction is not asynchronous");
  if (site.first_thread % warp == 0 && site.thread_count % warp == 0) return Verdict::yes();
  return Verdict::no(fmt::format("the threads do not fill whole warps of {}", warp));
}

}  // namespace

Variant matrix_gemm(const std::string& target_kind, const std::string& name, const std::string& feature,
                    FindMatrixSteps find_steps) {
  const auto fits = [=](const Stmt& op, const Site& site) { return has_step(*op.as<Gemm>(), site, find_steps); };
  const auto lower = [=](const Stmt& op, const Site& site) {
    const Gemm& gemm = *op.as<Gemm>();
    return MatrixLowering(choose_step(gemm, site, find_steps), gemm, site).lower();
  };
  const auto layouts = [=](const Gemm& gemm, const Site& site) {
    const MatrixStep unit = choose_step(gemm, site, find_steps);
    const WarpSplit split = split_for(unit, gemm, site);
    return GemmLayouts{accumulator_layout(unit, GemmShape(gemm), split), operand_layout(unit, GemmShape(gemm), split)};
  };
  return {.primitive = "gemm",
          .target_kind = target_kind,
          .name = name,
          .priority = 20,
          .when = {needs_feature(feature), {"types-and-tiles", fits}, predicate("whole-warps", runs_on_whole_warps)},
          .lower = lower,
          .layouts = layouts};
}

std::optional<DType> exact_operand_type(const Gemm& gemm) {
  const DType a = gemm.a->buffer->dtype;
  const DType b = gemm.b->buffer->dtype;
  for (const DType dtype : {a, b, gemm.c->buffer->dtype}) {
    if (!is_float(dtype) || dtype == DType::Float64) return std::nullopt;
  }
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    const auto fits = [&](DType dtype) { return dtype == half || (bits_of(dtype) == 8 && dtype != DType::Float8E8M0); };
    if (fits(a) && fits(b)) return half;
  }
  return DType::Float32;
}

}  // namespace tilec
