#pragma once

#include "tilec/passes/standard.h"

// The passes that pipelines are made of, in the order in which they run. Each is described where it is defined.

namespace tilec::passes {

Pass lower_packed_buffers();
Pass lower_rearrangements();
Pass assume_aligned_arguments();
Pass check_launches();
Pass name_deep_indices();
Pass split_overlapping_copies();
Pass drop_implicit_order();
Pass separate_roles();
Pass narrow_shared_tiles();
Pass widen_blocks();
Pass fold_clears();
Pass order_blocks();

Pass place_fragments();
Pass stage_operands();
Pass swizzle_shared_tiles();
Pass lower_reducers();
Pass infer_layouts();

Pass lower_tile_ops();
Pass guard_accesses();
Pass vectorize_loops();
Pass unpack_values();
Pass forward_stores();
Pass expose_sync_points();
Pass order_global_accesses();
Pass flatten_buffers();
Pass plan_shared_memory();
Pass renumber_threads();
Pass mark_synced();
Pass legalize_scalars();

/// What a GPU back end adds to the shared pipeline.
struct GpuSlots {
  std::vector<Pass> first;           ///< tile form, as it was written
  std::vector<Pass> before_layouts;  ///< tile form, operands staged
  std::vector<Pass> schedule;        ///< tile form, layouts known
  std::vector<Pass> after_lowering;  ///< thread form, vectorised, buffers not yet flat
  std::vector<Pass> after_sync;      ///< thread form, barriers placed
  std::vector<Pass> last;            ///< device functions, split from the host's
};
std::vector<Pass> gpu_pipeline(const GpuSlots& slots);

}  // namespace tilec::passes

namespace tilec {

/// Registers the passes above by name, and the portable variants.
void register_standard_passes();

}  // namespace tilec
