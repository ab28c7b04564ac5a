#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "passes/variants/variants.h"
#include "src/packed/lowering.h"

namespace tilec {
namespace {

bool is_innermost_lane_loop(const Stmt& stmt) {
  const auto* lanes = stmt.as<For>();
  return lanes != nullptr && lanes->kind == LoopKind::Vectorized &&
         !contains(lanes->body, [](const Object& node) { return node.kind() == NodeKind::For; });
}

class Unpacker final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const bool is_simple = stmt.kind() == NodeKind::Store || stmt.kind() == NodeKind::Let;
    if (is_simple ? !contains(stmt, has_packed_type) : !is_innermost_lane_loop(stmt)) return rewrite_children(stmt);
    const Stmt lowered = Dispatcher::global().lower(stmt, site());
    return contains(lowered, has_packed_type) ? rewrite(lowered) : lowered;
  }
};

}  // namespace

void add_unpack_variants(Dispatcher& table) {
  table.add({.primitive = "unpack", .name = "scalars", .lower = [](const Stmt& op, const Site& /*site*/) {
               return unpack_values(op);
             }});
}

/// Lets a variant decide how the lanes of a vectorised loop are computed, and so how vector and 4-bit values are taken
/// apart and put together. Those in conditions and in the arguments of ops become scalars.
Pass passes::unpack_values() {
  return {.name = "UnpackValues",
          .summary = "gives vector and 4-bit values their instructions, through the dispatcher",
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const PrimFunc chosen = Unpacker(context).run(func);
            return contains(chosen->body, has_packed_type) ? with_body(chosen, tilec::unpack_values(chosen->body))
                                                           : chosen;
          })};
}

}  // namespace tilec
