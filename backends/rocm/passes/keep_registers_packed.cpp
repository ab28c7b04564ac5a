#include "backends/rocm/passes/rocm_passes.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/simplify.h"
#include "tilec/ir/rewrite.h"

namespace tilec::rocm {
namespace {

class WordMover final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    const auto* run = stmt.as<For>();
    const auto* write = run != nullptr ? run->body.as<Store>() : nullptr;
    const auto* read = write != nullptr ? write->value.as<Load>() : nullptr;
    if (read == nullptr || constant_of(run->min) != 0) return rewrite_children(stmt);
    const int64_t count = constant_of(run->extent).value_or(0);
    const int64_t element = bytes_of(read->buffer->dtype);
    const int64_t bytes = count * element;
    if (element >= 4 || (bytes != 4 && bytes != 8 && bytes != 16) || read->buffer->data.same_as(write->buffer->data))
      return stmt;
    const auto start_of = [&](const Buffer& array, const Exprs& indices) {
      if (array->scope != Scope::Local || indices.size() != 1 || !is_arithmetic(indices[0])) return Expr();
      const Expr first = simplify(indices[0] - run->var, facts());
      return !mentions(first, run->var) && is_aligned_run(array, {first}, count, facts()) ? address(array, {first})
                                                                                          : Expr();
    };
    const Expr to = start_of(write->buffer, write->indices);
    const Expr from = start_of(read->buffer, read->indices);
    return to && from ? with_default_span(perform("vector_move", {to, from, count}), stmt.span()) : stmt;
  }
};

}  // namespace

/// Clang gives each narrow element that is moved alone a register of its own. It then unpacks a load where it stands,
/// and so waits for it there.
Pass keep_registers_packed() {
  return {
      .name = "KeepRegistersPacked",
      .summary = "moves runs of narrow elements between registers as whole words",
      .needs = {Form::Thread},
      .skippable = true,
      .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) { return WordMover().run(func); })};
}

}  // namespace tilec::rocm
