#include "backends/cpu/backend.h"

#include "backends/cpu/architectures.h"
#include "backends/cpu/emit/emitter.h"
#include "backends/cpu/emit/numbers.h"
#include "backends/cpu/ops/block_product.h"
#include "backends/cpu/ops/block_transpose.h"
#include "backends/cpu/ops/processor_ops.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/runtime/object_code.h"
#include "backends/cpu/runtime/processor.h"
#include "backends/cpu/runtime/toolchain.h"
#include "backends/cpu/variants/variants.h"
#include "passes/passes.h"
#include "src/pass/origin_marks.h"
#include "tilec/pass/registry.h"

namespace tilec::cpu {
namespace {

class CpuBackend final : public Backend, public CpuObjects, public ScalarSupport {
 public:
  std::string kind() const override { return "cpu"; }

  Target target(std::string_view arch) const override { return target_of(find_architecture(arch)); }

  std::vector<Pass> pipeline(const Target& /*target*/) const override {
    return {passes::annotate_device_regions(),
            passes::lower_packed_buffers(),
            passes::unpack_values(),
            passes::lower_rearrangements(),
            passes::check_launches(),
            passes::name_deep_indices(),
            passes::unroll_loop(),
            passes::simplify(),
            passes::split_overlapping_copies(),
            reduce_updates(),
            passes::fold_clears(),
            bind_parallel_loops(),
            serialize_threads(),
            lift_loops(),
            forward_tiles(),
            passes::simplify(),
            merge_steps(),
            hold_sums(),
            pack_gemm_tiles(),
            transpose_reads(),
            passes::lower_tile_ops(),
            merge_blocks(),
            passes::guard_accesses(),
            passes::simplify(),
            split_interior_tiles(),
            vectorize_inner_loops(),
            passes::flatten_buffers(),
            passes::simplify(),
            prefetch_tensors(),
            passes::split_host_device(),
            passes::legalize_scalars()};
  }

  ScalarRules scalar_rules(const Target& target) const override {
    return emitter_rules(find_architecture(target.arch));
  }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    return emit_llvm_ir(lowered, find_architecture(context.target.arch), context.enabled(kMarkOriginsConfig));
  }

  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    return Toolchain::get().compile(source, find_architecture(context.target.arch), options.artifact);
  }

  std::shared_ptr<Device> open_device() const override { return open_processor(); }
  std::string toolchain_identity() const override { return Toolchain::identity(); }
};

}  // namespace

void register_backend() {
  for (Op& op : block_product_ops()) register_op(std::move(op));
  register_op(block_transpose_op());
  for (Op& op : processor_ops()) register_op(std::move(op));
  add_loop_nests(Dispatcher::global());
  add_microkernel_gemm(Dispatcher::global());
  add_padded_rows_gemm(Dispatcher::global());
  add_vector_reductions(Dispatcher::global());
  for (const Pass& pass : {bind_parallel_loops(), serialize_threads(), forward_tiles(), merge_steps(), hold_sums(),
                           pack_gemm_tiles(), merge_blocks(), split_interior_tiles(), vectorize_inner_loops(),
                           prefetch_tensors(), lift_loops(), transpose_reads()}) {
    register_pass(pass);
  }
  tilec::register_backend(std::make_unique<CpuBackend>());
}

}  // namespace tilec::cpu
