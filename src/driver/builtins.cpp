// The one place that names the built-in passes and back ends.
#include <mutex>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "backends/metal/backend.h"
#include "backends/rocm/backend.h"
#include "backends/webgpu/backend.h"
#include "passes/passes.h"
#include "src/debug/stage_checker.h"
#include "src/driver/extensions.h"
#include "src/support/startup.h"
#include "tilec/driver/compile.h"

namespace tilec {
namespace {

void register_builtins() {
  set_pass_judge(make_pass_judge);
  register_standard_passes();
  cpu::register_backend();
  cuda::register_backend();
  rocm::register_backend();
  metal::register_backend();
  webgpu::register_backend();
}

[[gnu::constructor]] void offer_builtins() {
  builtin_registration = initialize;
  loaded_plugins = plugin_paths;
  has_foreign_code = has_registered_anything;
}

}  // namespace

void initialize() {
  static std::once_flag once;
  std::call_once(once, register_as_built_in, register_builtins);
}

}  // namespace tilec
