#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// A loop whose run-time extents cannot pass this many iterations runs them all, under a condition.
constexpr int64_t kMostBoundedIterations = int64_t{1} << 15;

/// Collects the copies that go around one op.
class Staging {
 public:
  /// Makes `region` all of a new buffer, copied in before the op and out after it as asked.
  void stage(Region& region, Exprs shape, Scope scope, bool copy_in, bool copy_out) {
    if (!all_constant(shape)) {
      throw error({}, "this operation needs a region of '{}' whose size is known at compile time",
                  region->buffer->name);
    }
    const std::string name = region->buffer->name + (scope == Scope::Fragment ? "_regs" : "_shared");
    const Buffer staged = make_buffer(name, std::move(shape), region->buffer->dtype, scope, region->buffer.span());
    before_.emplace_back(Alloc{staged});
    if (copy_in) before_.emplace_back(Copy{region, whole(staged)});
    if (copy_out) after_.emplace_back(Copy{whole(staged), region});
    region = whole(staged);
  }

  Stmt around(const Stmt& op, const Stmt& unchanged) const {
    return before_.empty() ? unchanged : with_default_span(seq({seq(before_), op, seq(after_)}), unchanged.span());
  }

 private:
  Stmts before_;
  Stmts after_;
};

bool is_whole_fragment(const Region& region, const Exprs& shape) {
  return region->buffer->scope == Scope::Fragment && is_whole(region) &&
         std::ranges::equal(region->extents, shape, same_expr);
}

Exprs matrix_shape(const Region& region) { return {region->extents.end() - 2, region->extents.end()}; }

Stmt stage_gemm(Gemm gemm, const Stmt& unchanged) {
  Staging staging;
  const bool a_stays_in_registers =
      !gemm.transpose_a && !gemm.metadata && is_whole_fragment(gemm.a, matrix_shape(gemm.a));
  if (!is_shared(gemm.a->buffer->scope) && !a_stays_in_registers) {
    staging.stage(gemm.a, matrix_shape(gemm.a), Scope::SharedDynamic, true, false);
  }
  if (!is_shared(gemm.b->buffer->scope)) staging.stage(gemm.b, matrix_shape(gemm.b), Scope::SharedDynamic, true, false);
  if (gemm.metadata && !is_shared(gemm.metadata->buffer->scope))
    staging.stage(gemm.metadata, matrix_shape(gemm.metadata), Scope::SharedDynamic, true, false);
  if (!is_whole_fragment(gemm.c, matrix_shape(gemm.c))) {
    staging.stage(gemm.c, matrix_shape(gemm.c), Scope::Fragment, constant_of(gemm.clear_accum) != 1, true);
  }
  gemm.async = false;  // the copies around it do not wait
  return staging.around(gemm, unchanged);
}

Stmt stage_reduce(Reduce reduce, const Stmt& unchanged) {
  Staging staging;
  Exprs shape = reduce.src->extents;
  if (!is_whole_fragment(reduce.src, shape)) staging.stage(reduce.src, shape, Scope::Fragment, true, false);
  shape.erase(shape.begin() + reduce.dim);
  if (!is_whole_fragment(reduce.dst, shape)) staging.stage(reduce.dst, shape, Scope::Fragment, !reduce.clear, true);
  return staging.around(reduce, unchanged);
}

Stmt stage_scan(Scan scan, const Stmt& unchanged) {
  Staging staging;
  if (scan.src->buffer->scope == Scope::Fragment)
    staging.stage(scan.src, scan.src->extents, Scope::SharedDynamic, true, false);
  if (scan.dst->buffer->scope == Scope::Fragment)
    staging.stage(scan.dst, scan.dst->extents, Scope::SharedDynamic, false, true);
  return staging.around(scan, unchanged);
}

class OperandStager final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    try {
      if (const auto* gemm = stmt.as<Gemm>()) return stage_gemm(*gemm, stmt);
      if (const auto* reduce = stmt.as<Reduce>()) return stage_reduce(*reduce, stmt);
      if (const auto* scan = stmt.as<Scan>()) return stage_scan(*scan, stmt);
    } catch (Diagnostic& unsupported) {
      unsupported.locate(stmt.span());
      throw;
    }
    if (const auto parallel = as_parallel(stmt)) return with_constant_extents(*parallel, stmt);
    return rewrite_children(stmt);
  }

  Stmt with_constant_extents(Parallel parallel, const Stmt& unchanged) {
    if (std::ranges::any_of(parallel.extents, [&](const Expr& extent) { return facts().range(extent).hi <= 0; })) {
      return seq({});
    }
    if (all_constant(parallel.extents)) return unchanged;
    int64_t iterations = 1;
    Expr is_wanted = make_bool(true);
    for (size_t axis = 0; axis < parallel.extents.size(); ++axis) {
      const Expr extent = parallel.extents[axis];
      const int64_t most = facts().range(extent).hi;
      if (most > kMostBoundedIterations / iterations || !is_arithmetic(extent)) return unchanged;
      iterations *= most;
      if (!constant_of(extent)) is_wanted = logical_and(is_wanted, parallel.vars[axis] < extent);
      parallel.extents[axis] = most;
    }
    parallel.body = only_if(is_wanted, parallel.body);
    return with_default_span(parallel, unchanged.span());
  }
};

}  // namespace

PrimFunc stage_tile_operands(const PrimFunc& func) { return OperandStager().run(func); }

/// Brings operands to where their ops work on them. Afterwards a gemm has B in shared memory, A there or in a whole
/// fragment, and a whole fragment as C; a reduction goes from a whole fragment to one without the reduced axis; a scan
/// touches no fragment; and a loop with small run-time extents has constant ones.
Pass passes::stage_operands() {
  return {.name = "StageOperands",
          .summary = "copies the operands of gemms, reductions and scans to the memory that these work in",
          .needs = {Form::Tile},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& /*context*/) { return stage_tile_operands(func); })};
}

}  // namespace tilec
