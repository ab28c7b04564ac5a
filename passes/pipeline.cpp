#include "passes/passes.h"
#include "passes/scalars/routines.h"
#include "passes/variants/variants.h"
#include "tilec/pass/registry.h"

namespace tilec {

std::vector<Pass> passes::gpu_pipeline(const GpuSlots& slots) {
  std::vector<Pass> pipeline;
  const auto add = [&](const std::vector<Pass>& passes) {
    pipeline.insert(pipeline.end(), passes.begin(), passes.end());
  };
  add({annotate_device_regions(), lower_packed_buffers(), lower_rearrangements()});
  add(slots.first);
  add({check_launches(), assume_aligned_arguments(), name_deep_indices(), unroll_loop()});
  add({drop_implicit_order(), separate_roles(), simplify(), split_overlapping_copies()});
  add({narrow_shared_tiles(), widen_blocks(), fold_clears(), order_blocks()});
  add({place_fragments(), stage_operands(), swizzle_shared_tiles()});
  add(slots.before_layouts);
  add({lower_reducers(), infer_layouts()});
  add(slots.schedule);
  add({lower_tile_ops(), guard_accesses(), simplify(), vectorize_loops(), unpack_values()});
  add(slots.after_lowering);
  add({forward_stores(), expose_sync_points(), order_global_accesses()});
  add({flatten_buffers(), simplify(), plan_shared_memory(), thread_sync("shared.dyn")});
  add(slots.after_sync);
  add({mark_synced(), split_host_device()});
  add(slots.last);
  add({legalize_scalars()});
  return pipeline;
}

void register_standard_passes() {
  for (const Pass& pass : passes::gpu_pipeline({})) {
    if (pass.name != "Simplify" && pass.name != "ThreadSync") register_pass(pass);
  }
  register_pass(passes::simplify());
  register_pass("ThreadSync", [](std::string_view scope) {
    return passes::thread_sync(scope.empty() ? "shared.dyn" : std::string(scope));
  });
  for (Op& op : routine_ops()) register_op(std::move(op));
  add_loop_variants(Dispatcher::global());
  add_unpack_variants(Dispatcher::global());
  add_parallel_variants(Dispatcher::global());
  add_fragment_reduce_variants(Dispatcher::global());
}

}  // namespace tilec
