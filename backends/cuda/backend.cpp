#include "backends/cuda/backend.h"

#include "backends/cuda/architectures.h"
#include "backends/cuda/cost_support.h"
#include "backends/cuda/dialect.h"
#include "backends/cuda/emitter.h"
#include "backends/cuda/machinery.h"
#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/runtime/device.h"
#include "backends/cuda/runtime/nvrtc.h"
#include "backends/cuda/runtime/object_code.h"
#include "backends/cuda/variants/tensor_tiles.h"
#include "backends/cuda/variants/variants.h"
#include "passes/passes.h"
#include "passes/variants/variants.h"
#include "src/pass/origin_marks.h"
#include "tilec/pass/registry.h"

namespace tilec::cuda {
namespace {

constexpr std::string_view kDefaultArch = "sm_80";

/// The pass, leaving the shared memory that the later passes for tensor memory add: its address and some mbarriers.
Pass with_room_to_spare(Pass pass) {
  constexpr int64_t kSpareBytes = 512;
  pass.run = [run = std::move(pass.run)](const Module& module, PassContext& context) {
    PassContext tighter = context;
    if (context.target.has(kTensorMemory)) tighter.target.max_shared_bytes -= kSpareBytes;
    Module result = run(module, tighter);
    context.remarks = std::move(tighter.remarks);
    return result;
  };
  return pass;
}

passes::GpuSlots own_passes(bool has_tensor_memory, bool has_scaled_mma) {
  passes::GpuSlots slots{
      .first = {check_instructions(), merge_barrier_setup(), deepen_handovers()},
      .before_layouts = {require_aligned_tensors(), round_operands(), swap_gemms()},
      .schedule = {hold_awaited_operands(), with_room_to_spare(schedule_pass("PipelineLoops", machinery())),
                   with_room_to_spare(stage_stores())},
      .after_lowering = {pack_halves()},
      .after_sync = {order_tensor_copies(), insert_proxy_fences(), share_warp_number()},
      .last = {passes::renumber_threads()}};
  if (has_scaled_mma) slots.first.push_back(expand_scaled_gemms());
  if (has_tensor_memory) {
    slots.first.push_back(prepare_tensor_memory());
    slots.schedule.push_back(place_accumulators());
    slots.after_lowering.push_back(assign_tensor_memory());
    slots.after_sync.insert(slots.after_sync.begin(), order_tensor_memory());
  }
  return slots;
}

class CudaBackend final : public Backend, public CudaObjects, public CudaCosts, public ScalarSupport {
 public:
  std::string kind() const override { return "cuda"; }

  Target target(std::string_view arch) const override {
    if (!arch.empty()) return target_of(arch);
    try {
      return device_target();
    } catch (const Unavailable&) {
      return target_of(kDefaultArch);
    }
  }

  std::vector<Pass> pipeline(const Target& target) const override {
    return passes::gpu_pipeline(own_passes(target.has(kTensorMemory), target.has("scaled mma")));
  }

  ScalarRules scalar_rules(const Target& target) const override { return emitter_rules(target); }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    return cuda::emit_source(lowered, context.target, context.enabled(kMarkOriginsConfig));
  }

  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    return compile_with_nvrtc(source, context, options);
  }

  std::shared_ptr<Device> open_device() const override { return cuda::open_device(); }
  std::shared_ptr<Device> open_device_at(int number) const override { return cuda::open_device(number); }
  Target target_at(int number) const override { return device_target(number); }
  std::string toolchain_identity() const override { return nvrtc_identity(); }
};

}  // namespace

void register_backend() {
  for (const Intrinsic& intrinsic : all_intrinsics()) register_op(intrinsic.op);
  register_dialect();
  add_mma_gemm(Dispatcher::global());
  add_wgmma_gemm(Dispatcher::global());
  add_tcgen05_gemm(Dispatcher::global());
  add_tensor_memory_copy(Dispatcher::global());
  add_cp_async_copy(Dispatcher::global());
  add_tma_copies(Dispatcher::global());
  add_matrix_copies(Dispatcher::global());
  add_matrix_transpose(Dispatcher::global());
  add_redux_reduce(Dispatcher::global());
  add_packed_reduce(Dispatcher::global());
  add_paired_lanes(Dispatcher::global());
  add_float4_conversions(Dispatcher::global());
  add_warp_scan(Dispatcher::global(), "cuda");
  add_shuffle_copy(Dispatcher::global(), "cuda");
  const passes::GpuSlots slots = own_passes(/*has_tensor_memory=*/true, /*has_scaled_mma=*/true);
  for (const auto* slot :
       {&slots.first, &slots.before_layouts, &slots.schedule, &slots.after_lowering, &slots.after_sync, &slots.last}) {
    for (const Pass& pass : *slot) register_pass(pass);
  }
  tilec::register_backend(std::make_unique<CudaBackend>());
}

}  // namespace tilec::cuda
