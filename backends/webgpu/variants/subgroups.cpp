#include "backends/webgpu/profile.h"
#include "backends/webgpu/variants/variants.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"

namespace tilec::webgpu {
namespace {

/// Calls `use` with the site as it would be if warps were subgroups. Shuffles of that width are right in any warp.
template <class Use>
auto within_subgroups(const Site& site, const Use& use) {
  PassContext context{site.target()};
  context.target.warp_size = Profile::of(site.target()).subgroup;
  return use(Site{context, site.scope, site.thread, site.first_thread, site.thread_count, site.facts, site.registers});
}

const Dispatcher& shared_variants() {
  static Dispatcher table;
  [[maybe_unused]] static const bool is_filled =
      (add_fragment_reduce_variants(table), add_warp_scan(table, "webgpu"), true);
  return table;
}

Choice choose_shared(const Stmt& op, const Site& site) { return shared_variants().choose(with_dispatch(op, ""), site); }

Variant narrowed_variant(const std::string& primitive, std::vector<Predicate> when) {
  when.push_back({"shuffles", [](const Stmt& op, const Site& site) {
                    const Choice choice = within_subgroups(site, std::bind_front(choose_shared, op));
                    return choice.variant != nullptr ? Verdict::yes() : Verdict::no(choice.refusals.back().reason);
                  }});
  const auto lower = [](const Stmt& op, const Site& site) {
    return within_subgroups(site,
                            [&](const Site& narrow) { return choose_shared(op, narrow).variant->lower(op, narrow); });
  };
  return {.primitive = primitive,
          .target_kind = "webgpu",
          .name = "webgpu.subgroups",
          .priority = 20,
          .when = std::move(when),
          .lower = lower};
}

Verdict has_subgroups(const Scan& /*scan*/, const Site& site) {
  return Profile::of(site.target()).subgroup > 1 ? Verdict::yes() : Verdict::no("the target has no subgroups");
}

}  // namespace

Variant subgroup_reduce() { return narrowed_variant("reduce", {}); }
Variant subgroup_scan() { return narrowed_variant("scan", {predicate("subgroups", has_subgroups)}); }

}  // namespace tilec::webgpu
