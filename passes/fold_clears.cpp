#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

bool is_zero(const Expr& value) { return scalar_of(value) && scalar_of(value)->bits == 0; }

class ClearFolder final : public ScopedRewriter {
  Stmt rewrite(const Stmt& original) override {
    if (is_tile_op(original.kind())) return original;
    Stmt stmt = rewrite_children(original);
    if (stmt.kind() != NodeKind::Seq) return stmt;
    Stmts items = statements_of(stmt);
    bool changed = false;
    for (size_t i = 0; i < items.size(); ++i) changed = fold(items, i) || changed;
    return changed ? seq(items) : stmt;
  }

  /// Folds into `items[at]`, if it is a gemm, the last statement before it that touches its accumulator.
  bool fold(Stmts& items, size_t at) {
    const auto* gemm = items[at].as<Gemm>();
    if (gemm == nullptr || constant_of(gemm->clear_accum) != 0 || !is_whole(gemm->c)) return false;
    const Buffer& accumulator = gemm->c->buffer;
    if (accumulator->scope != Scope::Fragment || gemm->a->buffer->data.same_as(accumulator->data)) return false;
    size_t after_setter = at;
    while (after_setter > 0 && !touches_storage(items[after_setter - 1], accumulator) &&
           !jumps_out(items[after_setter - 1]))
      --after_setter;
    if (after_setter == 0) return false;
    const size_t setter = after_setter - 1;
    const Expr all_zero = sets_all_to_zero(items[setter], accumulator);
    if (constant_of(all_zero) == 0) return false;

    Gemm clearing = *gemm;
    clearing.clear_accum = all_zero;
    items[at] = Stmt(std::move(clearing), items[at].span());
    items[setter] = only_if(logical_not(all_zero), items[setter]);
    return true;
  }

  /// A condition under which the statement does nothing but zero the whole accumulator.
  Expr sets_all_to_zero(const Stmt& stmt, const Buffer& accumulator) {
    const std::optional<Parallel> parallel = as_parallel(stmt);
    const Store* write = parallel ? parallel->body.as<Store>() : nullptr;
    if (write == nullptr || !write->buffer.same_as(accumulator) ||
        !std::ranges::equal(write->indices, parallel->vars, same_expr) ||
        !std::ranges::equal(parallel->extents, accumulator->shape, same_expr)) {
      return make_bool(false);
    }
    const auto* select = write->value.as<Select>();
    if (select == nullptr || !is_arithmetic(select->condition)) return make_bool(is_zero(write->value));
    if (is_zero(select->true_value)) return everywhere(select->condition, true, *parallel);
    return is_zero(select->false_value) ? everywhere(select->condition, false, *parallel) : make_bool(false);
  }

  /// A condition under which `test` has that outcome in every iteration: a linear comparison need only hold at the
  /// worst corner.
  Expr everywhere(const Expr& test, bool outcome, const Parallel& parallel) {
    const auto* operation = test.as<Binary>();
    if (operation == nullptr) return make_bool(false);
    if (operation->op == (outcome ? BinaryOp::And : BinaryOp::Or)) {
      return logical_and(everywhere(operation->a, outcome, parallel), everywhere(operation->b, outcome, parallel));
    }
    if (operation->op < BinaryOp::Lt || operation->a.dtype() != DType::Int32) return make_bool(false);
    const Facts::Scope scope(facts());
    for (size_t axis = 0; axis < parallel.vars.size(); ++axis)
      facts().bind_loop(parallel.vars[axis], 0, parallel.extents[axis]);
    LinearForm difference = LinearForm::of(operation->a);
    const LinearForm right = LinearForm::of(operation->b);
    if (!facts().range(difference).fits(DType::Int32) || !facts().range(right).fits(DType::Int32))
      return make_bool(false);
    difference.add(right, -1);

    const bool needs_small = (operation->op == BinaryOp::Lt || operation->op == BinaryOp::Le) == outcome;
    Substitution corner;
    for (size_t axis = 0; axis < parallel.vars.size(); ++axis) {
      const Var& var = parallel.vars[axis];
      corner[var.get()] = Expr(0);
      for (const auto& [atom, factor] : difference.terms) {
        if (!atom.same_as(var) && mentions(atom, var)) return make_bool(false);
        if (atom.same_as(var) && (factor > 0) == needs_small) corner[var.get()] = parallel.extents[axis] - 1;
      }
    }
    const Expr worst = substitute(test, corner);
    return simplify(outcome ? worst : logical_not(worst), facts());
  }
};

}  // namespace

/// Lets a gemm overwrite its accumulator where the statement before it would only have zeroed it. A mask that is all
/// zero on most tiles is then computed only on the others.
Pass passes::fold_clears() {
  return {
      .name = "FoldClears",
      .summary = "folds the zeroing of an accumulator into its gemm",
      .needs = {Form::Tile},
      .skippable = true,
      .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) { return ClearFolder().run(func); })};
}

}  // namespace tilec
