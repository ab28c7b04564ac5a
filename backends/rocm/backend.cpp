#include "backends/rocm/backend.h"

#include "backends/common/portable_passes.h"
#include "backends/rocm/architectures.h"
#include "backends/rocm/dialect.h"
#include "backends/rocm/emitter.h"
#include "backends/rocm/matrix_steps.h"
#include "backends/rocm/ops/intrinsics.h"
#include "backends/rocm/passes/rocm_passes.h"
#include "backends/rocm/runtime/clang.h"
#include "backends/rocm/runtime/device.h"
#include "backends/rocm/runtime/object_code.h"
#include "passes/passes.h"
#include "passes/variants/variants.h"
#include "src/pass/origin_marks.h"
#include "tilec/pass/registry.h"

namespace tilec::rocm {
namespace {

constexpr std::string_view kDefaultArch = "gfx942";

Machinery machinery() {
  Machinery result = register_machinery(registers_per_thread);
  result.awaits_loads_by_count = true;
  return result;
}

class RocmBackend final : public Backend, public RocmObjects, public ScalarSupport {
 public:
  std::string kind() const override { return "rocm"; }

  Target target(std::string_view arch) const override {
    if (!arch.empty()) return target_of(arch);
    try {
      return device_target(0);
    } catch (const Unavailable&) {
      return target_of(kDefaultArch);
    }
  }

  std::vector<Pass> pipeline(const Target& target) const override {
    std::vector<Pass> schedule{prefetch_to_registers(machinery()), transpose_tiles()};
    if (target.has("cdna4")) schedule.insert(schedule.begin(), load_to_shared());
    std::vector<Pass> all = passes::gpu_pipeline(
        {.schedule = schedule, .after_lowering = {keep_registers_packed()}, .after_sync = {count_barriers()}});
    allow_partial_barriers(all);
    all.push_back(check_emission());
    return all;
  }

  ScalarRules scalar_rules(const Target& /*target*/) const override { return emitter_rules(); }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    return rocm::emit_source(lowered, context.target, context.enabled(kMarkOriginsConfig));
  }

  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    return compile_with_clang(source, context, options.artifact);
  }

  std::shared_ptr<Device> open_device() const override { return rocm::open_device(0); }
  std::shared_ptr<Device> open_device_at(int number) const override { return rocm::open_device(number); }
  Target target_at(int number) const override { return number == 0 ? target("") : device_target(number); }
  std::string toolchain_identity() const override { return clang_identity(); }
};

}  // namespace

void register_backend() {
  for (const Intrinsic& intrinsic : all_intrinsics()) register_op(intrinsic.op);
  register_dialect();
  add_matrix_gemms(Dispatcher::global());
  Dispatcher::global().add(immediate_copy("rocm"));
  Dispatcher::global().add(direct_load());
  add_warp_scan(Dispatcher::global(), "rocm");
  add_shuffle_copy(Dispatcher::global(), "rocm");
  register_pass(prefetch_to_registers(machinery()));
  register_pass(load_to_shared());
  register_pass(transpose_tiles());
  register_pass(keep_registers_packed());
  register_pass(count_barriers());
  register_pass(check_emission());
  tilec::register_backend(std::make_unique<RocmBackend>());
}

}  // namespace tilec::rocm
