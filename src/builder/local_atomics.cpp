// Who performs a tile atomic whose source is a local array.

#include "src/analysis/scoped_rewriter.h"
#include "src/builder/state.h"

namespace tilec::T {
namespace {

class AtomicSettler final : public ScopedRewriter {
 public:
  explicit AtomicSettler(const std::vector<std::pair<Stmt, Exprs>>& atomics) {
    for (const auto& [loop, place] : atomics) places_[loop.get()] = place;
  }

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const auto found = places_.find(stmt.get());
    if (found == places_.end()) return rewrite_children(stmt);
    const auto is_uniform = [&](const Expr& bound) { return uniformity().is_uniform(bound); };
    return !may_diverge() && std::ranges::all_of(found->second, is_uniform) ? stmt : stmt.as<Parallel>()->body;
  }

  std::unordered_map<const Node*, Exprs> places_;
};

}  // namespace

PrimFunc settle_local_atomics(const PrimFunc& func, const std::vector<std::pair<Stmt, Exprs>>& atomics) {
  return atomics.empty() ? func : AtomicSettler(atomics).run(func);
}

}  // namespace tilec::T
