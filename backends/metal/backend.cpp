#include "backends/metal/backend.h"

#include <atomic>

#include "backends/common/matrix_gemm.h"
#include "backends/common/portable_passes.h"
#include "backends/metal/checks.h"
#include "backends/metal/dialect.h"
#include "backends/metal/emitter.h"
#include "backends/metal/host.h"
#include "backends/metal/simdgroup.h"
#include "passes/build.h"
#include "passes/passes.h"
#include "passes/variants/variants.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/pass/registry.h"
#include "tilec/runtime/backend.h"

namespace tilec::metal {
namespace {

constexpr int64_t kThreadgroupBytes = 32768;
constexpr int64_t kTypicalCores = 10;

std::atomic<std::shared_ptr<Device> (*)()> device_opener = nullptr;

/// Of 32 bits. Apple publishes no limit; this is what its instructions can name.
int64_t registers_per_thread(const Target& /*target*/, int64_t /*threads*/) { return 128; }

Machinery machinery() {
  constexpr int64_t kSpareRegisters = 32;  // its matrices are small
  return {.registers = registers_per_thread, .spare_registers = kSpareRegisters};
}

/// Operands and results have one layout, so a result can be the A of another gemm as it is.
std::vector<MatrixStep> find_steps(const Gemm& gemm, const Site& /*site*/) {
  const std::optional<DType> exact = exact_operand_type(gemm);
  if (!exact) return {};
  const DType type = *exact;
  const auto matrix = [](int rows, int columns) {
    return FragmentLayout({8, 8}, {{columns, 2, 2}, {rows, 4, 1}, {columns, 2, 4}, {rows, 2, 4}}, {{columns, 2, 1}});
  };
  const auto multiply = [](const Expr& c, const Expr& a, const Expr& b) {
    return perform("simdgroup_multiply_accumulate", {c, a, b, c});
  };
  return {{type, type, DType::Float32, matrix(0, 1), matrix(1, 0), matrix(0, 1), 1, multiply}};
}

class MetalBackend final : public Backend, public ScalarSupport {
 public:
  std::string kind() const override { return "metal"; }

  Target target(std::string_view arch) const override {
    if (!arch.empty()) throw UsageError(fmt::format("the target metal takes no architecture, but '{}' is given", arch));
    return {.kind = "metal",
            .warp_size = kSimdWidth,
            .max_shared_bytes = kThreadgroupBytes,
            .processors = kTypicalCores,
            .features = {"simdgroup-matrix", "immediate copies"}};
  }

  std::vector<Pass> pipeline(const Target& /*target*/) const override {
    std::vector<Pass> all = passes::gpu_pipeline({.first = {check_metal_types()},
                                                  .schedule = {prefetch_to_registers(machinery())},
                                                  .after_sync = {check_early_returns()}});
    all.push_back(check_emission());
    return all;
  }

  ScalarRules scalar_rules(const Target& /*target*/) const override { return emitter_rules(); }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    return metal::emit_source(lowered, context);
  }

  /// The device compiles the source as it loads it.
  std::string build(const std::string& source, const PassContext& /*context*/,
                    const BuildOptions& options) const override {
    if (device_opener == nullptr || options.artifact != Artifact::Binary) {
      throw Unavailable(
          "Apple's Metal compiler is missing; write the source with --emit source, and build it on a Mac as "
          "docs/metal.md shows");
    }
    return source;
  }

  std::shared_ptr<Device> open_device() const override {
    if (const auto open = device_opener.load()) return open();
    throw Unavailable("kernels run on Metal through PyTorch, so use the Python package or python -m tilec");
  }

  std::string toolchain_identity() const override { return device_opener != nullptr ? "source" : ""; }
};

}  // namespace

void set_device_opener(std::shared_ptr<Device> (*open)()) { device_opener = open; }

std::vector<size_t> tensors_updated_by_words(const DeviceFunction& function) {
  const std::vector<Access> accesses = accesses_of(function.func->body);
  std::vector<size_t> positions;
  for (size_t n = 0; n < function.func->params.size(); ++n) {
    const Buffer tensor = buffer_of(function.func, function.func->params[n]);
    const auto updates = [&](const Access& access) {
      return access.is_atomic && access.storage() == tensor->data.get();
    };
    if (tensor && std::ranges::any_of(accesses, updates)) positions.push_back(n);
  }
  return positions;
}

void register_backend() {
  for (const Op& op : simdgroup_ops()) register_op(op);
  register_dialect();
  Dispatcher::global().add(matrix_gemm("metal", "metal.simdgroup", "simdgroup-matrix", find_steps));
  Dispatcher::global().add(immediate_copy("metal"));
  add_warp_scan(Dispatcher::global(), "metal");
  add_shuffle_copy(Dispatcher::global(), "metal");
  register_pass(check_metal_types());
  register_pass(check_early_returns());
  tilec::register_backend(std::make_unique<MetalBackend>());
}

}  // namespace tilec::metal
