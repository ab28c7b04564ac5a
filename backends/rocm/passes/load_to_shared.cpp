#include "backends/common/portable_passes.h"
#include "backends/rocm/architectures.h"
#include "backends/rocm/passes/rocm_passes.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/schedule/tile_loads.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::rocm {
namespace {

constexpr const char* kVariant = "rocm.load-to-shared";
constexpr int64_t kLoadBytes = 16;

/// Whether the copy fills the last two axes of a dense tile, in aligned pieces of 16 bytes that keep whole waves busy.
bool can_load_directly(const Copy& copy, const Site& site) {
  const Buffer& src = copy.src->buffer;
  const Buffer& dst = copy.dst->buffer;
  const Exprs extents = spanned_extents(copy.dst);
  if (!site.target().has("cdna4") || src->scope != Scope::Global || !is_shared(dst->scope) ||
      src->dtype != dst->dtype || src->padding || !dst->strides.empty() || extents.size() != 2 ||
      !all_constant(extents) || !std::equal(extents.begin(), extents.end(), dst->shape.end() - 2, same_expr) ||
      !std::equal(extents.begin(), extents.end(), copy.dst->extents.end() - 2, same_expr) ||
      !same_expr(extents[1], copy.src->extents.back()))
    return false;
  const int64_t width = kLoadBytes / bytes_of(src->dtype);
  const int64_t wave = site.target().warp_size;
  const std::vector<int64_t> shape = constant_extents(extents);
  const Expr& start = copy.src->mins.back();
  return shape[1] % width == 0 && shape[0] * shape[1] % (width * wave) == 0 && site.first_thread % wave == 0 &&
         site.thread_count % wave == 0 && constant_of(copy.dst->mins.back()) == 0 &&
         constant_of(copy.dst->mins.end()[-2]) == 0 &&
         (site.proves_multiple(src->shape.back(), width) || site.proves(start + shape[1] <= src->shape.back())) &&
         is_aligned_in_every_row(src, start, width, *site.facts) && is_aligned_in_every_row(dst, 0, width, *site.facts);
}

Verdict is_named_and_fits(const Copy& copy, const Site& site) {
  if (copy.dispatch != kVariant || !copy.async) return Verdict::no({});
  return can_load_directly(copy, site) ? Verdict::yes() : Verdict::no("it is no whole tile of aligned rows");
}

/// A wave writes 1 KB as it lies in memory, so the tile's swizzle is applied to what each lane reads.
Stmt lower(const Copy& copy, const Site& site) {
  const Buffer& dst = copy.dst->buffer;
  const std::vector<int64_t> shape = constant_extents(spanned_extents(copy.dst));
  const int64_t width = kLoadBytes / bytes_of(dst->dtype);
  const SharedLayout layout = dst->shared_layout.is_row_major() ? SharedLayout{shape[1], width} : dst->shared_layout;
  const int64_t pieces = shape[0] * shape[1] / width;
  return Unordered{unrolled("r", (pieces + site.thread_count - 1) / site.thread_count, [&](const Expr& round) {
    const Expr piece = round * site.thread_count + site.thread - site.first_thread;
    const Expr line = floordiv(piece, layout.panel / width);
    const Expr row = floormod(line, shape[0]);
    const Expr phase = floormod(floordiv(row, layout.period), layout.phases) * (layout.chunk / width);
    const Expr column =
        floordiv(line, shape[0]) * layout.panel + (floormod(piece, layout.panel / width) ^ phase) * width;
    const Exprs from = element_of(copy.src, {row, column});
    return only_if(piece < pieces,
                   perform("load_to_shared", {address(dst, element_of(copy.dst, {row, column})),
                                              address(copy.src->buffer, from), in_bounds(copy.src->buffer, from)}));
  })};
}

/// The hardware counts instructions, not groups, and a group may be empty. So every wait is for all loads, which then
/// have one iteration to arrive however many slots there are.
class DirectLoads final : public CopyQueue {
  Stmt commit() const override { return seq({}); }
  Stmt wait(int64_t /*pending*/) const override { return perform("wait_for_loads"); }
  Stmt issue_gather(const Parallel& /*gather*/, const Site& /*site*/) const override { return {}; }
};

/// Names the variant in the asynchronous copies that can take it; the others are made at once. It also notes whether
/// direct loads suit the function.
class CopyNamer final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

  /// Clang does not count these loads, so its wait for a load into registers would be one for them too. A tile that is
  /// read down its columns is better transposed in registers.
  bool suits() const { return loads_in_loops_ > 0 && !has_obstacle_; }

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* gemm = stmt.as<Gemm>()) has_obstacle_ = has_obstacle_ || gemm->transpose_a || !gemm->transpose_b;
    const auto* copy = stmt.as<Copy>();
    const bool is_direct = copy != nullptr && launch() != nullptr && !may_diverge() && can_load_directly(*copy, site());
    if (copy != nullptr && copy->async) {
      has_obstacle_ = true;
      return is_direct ? with_dispatch(stmt, kVariant) : stmt;
    }
    if (is_tile_op(stmt.kind())) {
      if (loops_ == 0 || !filled_by(stmt)) return stmt;
      ++loads_in_loops_;
      has_obstacle_ = has_obstacle_ || !is_direct;
      return stmt;
    }
    const int entered = stmt.kind() == NodeKind::For && launch() != nullptr ? 1 : 0;
    loops_ += entered;
    Stmt result = rewrite_children(stmt);
    loops_ -= entered;
    return result;
  }

  int loops_ = 0;
  int loads_in_loops_ = 0;
  bool has_obstacle_ = false;
};

}  // namespace

Variant direct_load() {
  return {.primitive = "copy",
          .target_kind = "rocm",
          .name = kVariant,
          .priority = 20,
          .when = {predicate("whole-tile", is_named_and_fits)},
          .lower = lowering(lower)};
}

/// The scheduler with a queue, for the functions in which every tile that a loop loads can use it.
Pass load_to_shared() {
  Machinery machinery = register_machinery(registers_per_thread);
  machinery.queue = std::make_shared<DirectLoads>();
  Pass pass = schedule_pass("LoadToShared", std::move(machinery));
  pass.summary = "runs loads ahead of their readers, straight into shared memory";
  pass.run = on_each_function([schedule = pass.run](const PrimFunc& func, PassContext& context) {
    CopyNamer survey(context);
    survey.run(func);
    return survey.suits() ? CopyNamer(context).run(entry_of(schedule(make_module(func), context))) : func;
  });
  return pass;
}

}  // namespace tilec::rocm
