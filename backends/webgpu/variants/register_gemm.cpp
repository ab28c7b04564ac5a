#include <bit>
#include <numeric>

#include "backends/common/warp_split.h"
#include "backends/webgpu/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "src/dispatch/tile_op.h"

namespace tilec::webgpu {
namespace {

/// Elements in a vector load, and steps along the depth that are loaded together.
constexpr int64_t kRun = 4;
/// Under T.GemmWarpPolicy.FullRow so many threads share a row, whatever its length, so that chained gemms agree.
constexpr int64_t kThreadsInFullRow = 8;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Threads take runs of one axis in turn.
struct AxisSplit {
  int64_t threads;
  int64_t run;
  int64_t rounds;

  AxisSplit(int64_t extent, int64_t thread_count, int64_t longest_run)
      : threads(thread_count), run(std::gcd(longest_run, extent % threads == 0 ? extent / threads : extent)) {
    while (run > 1 && ceil_div(extent, threads * run) * run > ceil_div(extent, threads)) run /= 2;
    rounds = ceil_div(extent, threads * run);
  }

  int64_t registers() const { return run * rounds; }
};

/// An operand whose lines (rows of A, columns of B) run along the depth is read a line for each thread, in which case
/// neighbours on adjacent lines meet no bank twice. Runs of two still make whole words of a 16-bit result.
FragmentLayout layout_for(const Gemm& gemm, const Site& site, int64_t row_threads, int64_t column_threads) {
  const GemmShape shape(gemm);
  const AxisSplit rows(shape.m, row_threads, gemm.transpose_a ? kRun : 1);
  const AxisSplit columns(shape.n, column_threads, gemm.transpose_b ? 2 : kRun);
  // In a square of four lanes each load has two addresses, which shared memory serves at twice the rate.
  const int64_t side = row_threads % 2 == 0 && column_threads % 2 == 0 ? 2 : 1;
  return {{shape.m, shape.n},
          {{1, side, columns.run},
           {0, side, rows.run},
           {1, column_threads / side, columns.run * side},
           {0, row_threads / side, rows.run * side},
           {.radix = site.thread_count / (row_threads * column_threads)}},
          {{1, columns.run, 1},
           {1, columns.rounds, columns.run * column_threads},
           {0, rows.run, 1},
           {0, rows.rounds, rows.run * row_threads}},
          site.first_thread};
}

/// The split with the fewest products for each thread, and then the fewest loads.
GemmLayouts choose_layouts(const Gemm& gemm, const Site& site) {
  if (gemm.c->buffer->layout) return {};
  const GemmShape shape(gemm);
  std::tuple<int64_t, int64_t, int64_t, int64_t> best{INT64_MAX, 0, 1, 1};
  for (int64_t rows = 1; rows <= std::min(site.thread_count, shape.m); ++rows) {
    for (int64_t columns = 1; columns <= std::min(site.thread_count / rows, shape.n); ++columns) {
      if (site.thread_count % (rows * columns) != 0) continue;
      const int64_t height = ceil_div(shape.m, rows);
      const int64_t width = ceil_div(shape.n, columns);
      const bool is_asked_for = gemm.policy == WarpPolicy::FullRow && columns == kThreadsInFullRow;
      best = std::min(best, {height * width, is_asked_for ? 0 : height + width, rows, columns});
    }
  }
  return {layout_for(gemm, site, std::get<2>(best), std::get<3>(best))};
}

/// The lines of one operand that a thread needs, under any layout of the result.
class Operand {
 public:
  Operand(const Region& region, bool lines_are_rows, const FragmentLayout& result, int axis, const Site& site)
      : region_(region),
        lines_are_rows_(lines_are_rows),
        extent_(result.shape()[axis]),
        is_padded_(result.padded_extent(axis) > extent_),
        first_line_(element_in(result, site.thread, 0)[axis]) {
    int64_t weight = 1;
    for (const Digit& digit : result.registers()) {
      if (digit.axis == axis) digits_.push_back(digit), weights_.push_back(weight);
      if (digit.axis == axis) lines_ *= digit.radix;
      weight *= digit.radix;
    }
    if (!digits_.empty() && digits_[0].stride == 1) run_ = std::gcd(std::gcd(digits_[0].radix, extent_), kRun);
  }

  int64_t lines() const { return lines_; }

  /// What the line adds to the number of a register of the result.
  Expr register_of(const Expr& line) const {
    return weighted(line, [&](size_t n) { return weights_[n]; });
  }

  /// Fills `held`, a row for each line, with `steps` elements along the depth.
  Stmt fetch(const Buffer& held, const Expr& depth, int64_t steps) const {
    const auto move = [&](const Expr& line, const Expr& within, const Expr& step) {
      Expr place = first_line_ + weighted(line, [&](size_t n) { return digits_[n].stride; });
      if (is_padded_) place = minimum(floordiv(place, run_), extent_ / run_ - 1) * run_ + floormod(place, run_);
      const Exprs at = lines_are_rows_ ? matrix_element(region_, place + within, depth + step)
                                       : matrix_element(region_, depth + step, place + within);
      return store(held, {(line + within) * steps + step}, load(region_->buffer, at));
    };
    if (lines_are_rows_) {
      return unrolled("line", lines_, [&](const Expr& line) {
        return loop("v", steps, LoopKind::Vectorized, [&](const Expr& step) { return move(line, 0, step); });
      });
    }
    return unrolled("step", steps, [&](const Expr& step) {
      return unrolled("part", lines_ / run_, [&](const Expr& part) {
        return loop("v", run_, LoopKind::Vectorized, [&](const Expr& v) { return move(part * run_, v, step); });
      });
    });
  }

 private:
  Expr weighted(const Expr& line, FunctionRef<int64_t(size_t)> weight) const {
    const Exprs values = digit_values(digits_, line);
    Expr sum = 0;
    for (size_t n = 0; n < values.size(); ++n) sum = sum + values[n] * weight(n);
    return sum;
  }

  const Region& region_;
  bool lines_are_rows_;
  int64_t extent_;
  bool is_padded_;
  Expr first_line_;
  std::vector<Digit> digits_;
  std::vector<int64_t> weights_;
  int64_t lines_ = 1;
  int64_t run_ = 1;
};

/// Writing out several rounds of a large block lets the loads of one overlap the products of another.
int64_t rounds_written_out(int64_t registers, int64_t rounds) {
  constexpr int64_t kLargeBlock = 64;
  constexpr int64_t kMostProducts = 1024;
  const auto most = static_cast<uint64_t>(registers < kLargeBlock ? 1 : kMostProducts / (registers * kRun));
  return std::gcd(rounds, static_cast<int64_t>(std::bit_floor(std::max<uint64_t>(most, 1))));
}

/// An accumulator that is narrower than float32 is widened for the whole gemm, and so rounded once.
Stmt lower(const Gemm& gemm, const Site& site) {
  const FragmentLayout& layout = *gemm.c->buffer->layout;
  const Operand a(gemm.a, !gemm.transpose_a, layout, 0, site);
  const Operand b(gemm.b, gemm.transpose_b, layout, 1, site);
  const Buffer c = site.registers(gemm.c->buffer);
  const DType wide = is_float(c->dtype) ? promote(c->dtype, DType::Float32) : c->dtype;
  const Buffer sums = c->dtype == wide ? c : temporary("sums", {layout.register_count()}, wide, Scope::Local);
  const int64_t depth = GemmShape(gemm).k;
  const int64_t steps = std::gcd(depth, kRun);

  const auto multiply = [&](const Expr& k) {
    const Buffer left = temporary("a_regs", {a.lines() * steps}, wide, Scope::Local);
    const Buffer right = temporary("b_regs", {b.lines() * steps}, wide, Scope::Local);
    const Stmt update = unrolled("step", steps, [&](const Expr& step) {
      return unrolled("i", a.lines(), [&](const Expr& i) {
        return unrolled("j", b.lines(), [&](const Expr& j) {
          const Expr r = a.register_of(i) + b.register_of(j);
          const Exprs terms{load(left, {i * steps + step}), load(right, {j * steps + step}), load(sums, {r})};
          return store(sums, {r}, is_float(wide) ? call("fma", terms) : terms[0] * terms[1] + terms[2]);
        });
      });
    });
    return seq({Alloc{left}, Alloc{right}, a.fetch(left, k * steps, steps), b.fetch(right, k * steps, steps), update});
  };
  const int64_t together = rounds_written_out(layout.register_count(), depth / steps);
  const Stmt products = loop("k", depth / steps / together, LoopKind::Serial, [&](const Expr& k) {
    return unrolled("ki", together, [&](const Expr& ki) { return multiply(k * together + ki); });
  });

  const auto assign = [&](const Buffer& to, const Buffer& from) {
    return unrolled("r", layout.register_count(),
                    [&](const Expr& r) { return store(to, {r}, from ? load(from, {r}) : Expr(0)); });
  };
  const Stmt clear = only_if(gemm.clear_accum, assign(c, {}));
  const Stmt all =
      sums.same_as(c) ? seq({clear, products}) : seq({clear, Alloc{sums}, assign(sums, c), products, assign(c, sums)});
  return Unordered{layout.thread_count() == site.thread_count ? all : only_if(takes_part(layout, site.thread), all)};
}

Verdict is_synchronous(const Gemm& gemm, const Site& /*site*/) {
  return gemm.async ? Verdict::no("WebGPU has no asynchronous gemm") : Verdict::yes();
}

}  // namespace

Variant register_gemm() {
  return {.primitive = "gemm",
          .target_kind = "webgpu",
          .name = "webgpu.registers",
          .priority = 10,
          .when = {predicate("synchronous", is_synchronous)},
          .lower = lowering(lower),
          .layouts = choose_layouts};
}

}  // namespace tilec::webgpu
