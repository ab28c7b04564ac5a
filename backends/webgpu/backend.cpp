#include "backends/webgpu/backend.h"

#include "backends/common/portable_passes.h"
#include "backends/webgpu/emit/emitter.h"
#include "backends/webgpu/ops.h"
#include "backends/webgpu/passes/webgpu_passes.h"
#include "backends/webgpu/runtime/adapter.h"
#include "backends/webgpu/runtime/device.h"
#include "backends/webgpu/variants/variants.h"
#include "passes/passes.h"
#include "tilec/pass/registry.h"

namespace tilec::webgpu {
namespace {

/// WebGPU does not tell. This is what most GPUs have.
int64_t registers_per_thread(const Target& /*target*/, int64_t threads) {
  return std::min<int64_t>(65536 / threads, 255);
}

class WebGpuBackend final : public Backend, public ScalarSupport {
 public:
  std::string kind() const override { return "webgpu"; }

  Target target(std::string_view arch) const override {
    try {
      return (arch.empty() ? Adapter::get().profile : Profile::parse(arch)).target();
    } catch (const Unavailable&) {
      return Profile().target();
    }
  }

  std::vector<Pass> pipeline(const Target& /*target*/) const override {
    std::vector<Pass> all = passes::gpu_pipeline(
        {.schedule = {prefetch_to_registers(register_machinery(registers_per_thread))},
         .last = {unroll_marked_loops(), passes::simplify(), shuffle_through_memory(), converge_barriers()}});
    all.push_back(check_emission());
    return all;
  }

  ScalarRules scalar_rules(const Target& /*target*/) const override { return emitter_rules(); }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    return webgpu::emit_source(lowered, context);
  }

  /// The driver compiles a shader when it is loaded, so there is no toolchain to run.
  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    if (options.artifact == Artifact::Assembly)
      throw UsageError("WebGPU has no assembly; --emit source gives the WGSL");
    return to_binary(source, context.target);
  }

  std::string toolchain_identity() const override { return "wgpu"; }
  std::shared_ptr<Device> open_device() const override { return webgpu::open_device(); }
};

}  // namespace

void register_backend() {
  register_op(uniform_op());
  for (const Variant& variant : {immediate_copy("webgpu"), register_gemm(), subgroup_reduce(), subgroup_scan()})
    Dispatcher::global().add(variant);
  for (const Pass& pass : {unroll_marked_loops(), shuffle_through_memory(), converge_barriers()}) register_pass(pass);
  tilec::register_backend(std::make_unique<WebGpuBackend>());
}

}  // namespace tilec::webgpu
