#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/rearrangements.h"

namespace tilec {
namespace {

class RearrangementLowerer final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (!is_rearrangement(stmt.kind())) return is_tile_op(stmt.kind()) ? stmt : rewrite_children(stmt);
    // Other variants count on the threads that run the op.
    return Dispatcher::global().lower(may_diverge() ? with_dispatch(stmt, "loop") : stmt, site());
  }
};

PrimFunc lower_in(const PrimFunc& func, PassContext& context) {
  const bool has_any = contains(func, [](const Object& node) { return is_rearrangement(node.kind()); });
  return has_any ? RearrangementLowerer(context).run(func) : func;
}

}  // namespace

/// Replaces each transpose and im2col by the copies and loops of the variant that the dispatcher picks. It runs first,
/// so that these get layouts and are scheduled like any others.
Pass passes::lower_rearrangements() {
  return {.name = "LowerRearrangements",
          .summary = "lowers transposes and im2col through the dispatcher",
          .needs = {Form::Tile},
          .run = on_each_function(lower_in)};
}

}  // namespace tilec
