#include <unordered_set>

#include "backends/cuda/passes/cuda_passes.h"
#include "passes/assumptions.h"
#include "passes/build.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

class RequirementWriter final : public ScopedRewriter {
 public:
  explicit RequirementWriter(int64_t alignment) : alignment_(alignment) {}

  std::unordered_set<const Node*> storages;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const auto* started = stmt.as<Launch>();
    if (started == nullptr) return rewrite_children(stmt);
    const Facts::Scope scope(facts());
    std::unordered_set<const Node*> own_views;
    for_each<View>(stmt, [&](const View& view, const Object&) { own_views.insert(view.buffer.get()); });
    Stmts checks;
    for_each<Copy>(stmt, [&](const Copy& copy, const Object& op) {
      const Buffer& tensor = (copy.src->buffer->scope == Scope::Global ? copy.src : copy.dst)->buffer;
      if (!copy.async || tensor->scope != Scope::Global) return;
      storages.insert(tensor->data.get());
      if (!own_views.contains(tensor.get())) require_sizes(tensor, copy.dispatch != "cuda.cp-async", op.span(), checks);
    });
    for_each<Evaluate>(stmt, [&](const Evaluate& step, const Object& op) {
      if (!is_call_with(step.value, Trait::MapsTensor)) return;
      const Buffer& tensor = step.value.as<Call>()->args[1].as<Address>()->buffer;
      storages.insert(tensor->data.get());
      if (!own_views.contains(tensor.get())) require_sizes(tensor, /*needs_map=*/true, op.span(), checks);
    });
    if (checks.empty()) return stmt;
    Expr has_blocks = make_bool(true);
    for (const Expr& extent : started->grid) has_blocks = logical_and(has_blocks, extent > 0);
    return with_default_span(only_if(has_blocks, seq({seq(checks), stmt})), stmt.span());
  }

  void require_sizes(const Buffer& tensor, bool needs_map, const Span& span, Stmts& checks) {
    const auto require = [&](const Expr& condition, const std::string& message) {
      if (constant_of(condition) || facts().proves(condition)) return;
      checks.insert(checks.end(), {Stmt(Assert{condition, message}, span), Stmt(Assume{condition}, span)});
      facts().assume(condition);
    };
    for (const Expr& size : needs_map ? tensor->shape : Exprs()) {
      if (size.kind() == NodeKind::VarNode)
        require(size >= 1, fmt::format("a tensor copy needs '{}' not to be empty", tensor->name));
    }
    for (const Expr& condition : rows_are_aligned(tensor, alignment_)) {
      require(condition, fmt::format("an asynchronous copy needs the rows of '{}' to start on {} bytes", tensor->name,
                                     alignment_));
    }
  }

  int64_t alignment_;
};

}  // namespace

/// The user's asynchronous copies have no general form, so their tensors must be aligned even where some other
/// argument breaks the assumptions of AssumeAlignedArguments. The launch checks that, for these tensors alone.
Pass require_aligned_tensors() {
  return {.name = "RequireAlignedTensors",
          .summary = "has the launch check the tensors of the user's asynchronous copies",
          .needs = {Form::Tile},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            RequirementWriter writer(context.target.vector_bytes);
            const PrimFunc checked = writer.run(func);
            return with_aligned_tensors(checked, context.target.vector_bytes, [&](const Buffer& tensor) {
              return writer.storages.contains(tensor->data.get());
            });
          })};
}

}  // namespace tilec::cuda
