#include "passes/passes.h"
#include "passes/scalars/legal_forms.h"
#include "src/analysis/scoped_rewriter.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/backend.h"

namespace tilec {
namespace {

class ScalarLegalizer final : public ScopedRewriter {
 public:
  explicit ScalarLegalizer(ScalarRules rules) : rules_(std::move(rules)) {}

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const Stmt inside = rewrite_children(stmt);
    // Emitters learn the ranges of integers from assumptions and the bounds of loops, and could not from a routine.
    const bool gives_facts = stmt.kind() == NodeKind::Assume || stmt.kind() == NodeKind::For;
    if (launch() == nullptr || stmt.kind() == NodeKind::Seq || gives_facts) return inside;
    return map_children(inside, [&](const Object& part) { return legalize(part); });
  }

  /// `//` and `%` by powers of two stay until they are printed, since indices are still analysed.
  Object legalize(const Object& node) {
    if (!is_expr(node.kind())) return node;
    const Expr value = downcast<Expr>(node);
    if (const Expr nearer = divides_by_power_of_two(value) ? Expr() : legal_form(value, rules_, facts()))
      return legalize(nearer);
    return map_child_objects(value, [&](const Object& operand) { return legalize(operand); });
  }

  ScalarRules rules_;
};

PrimFunc legalize_in(const PrimFunc& func, PassContext& context) {
  const auto* support = dynamic_cast<const ScalarSupport*>(find_backend(context.target.kind));
  return ScalarLegalizer(support != nullptr ? support->scalar_rules(context.target) : ScalarRules()).run(func);
}

}  // namespace

/// Gives each scalar operation of a kernel its meaning for the target, in the forms of "passes/scalars/legal_forms.h".
Pass passes::legalize_scalars() {
  return {.name = "LegalizeScalars",
          .summary = "writes each scalar operation in those that the target has",
          .needs = {Form::Thread, Form::Synced},
          .changes_rounding = true,
          .run = on_each_function(legalize_in)};
}

}  // namespace tilec
