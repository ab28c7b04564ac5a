#include "backends/common/portable_passes.h"

#include "passes/elementwise.h"
#include "src/dispatch/tile_op.h"
#include "tilec/runtime/backend.h"

namespace tilec {
namespace {

/// For addresses, and operands on their way to a matrix unit.
constexpr int64_t kSpareRegisters = 64;

Verdict is_queued(const Copy& copy, const Site& /*site*/) {
  return copy.async && !copy.barrier ? Verdict::yes() : Verdict::no({});
}

Stmt lower_immediately(const Copy& copy, const Site& /*site*/) { return *as_parallel(copy); }

}  // namespace

Machinery register_machinery(int64_t (*registers)(const Target& target, int64_t threads)) {
  return {.registers = registers, .spare_registers = kSpareRegisters};
}

Pass prefetch_to_registers(Machinery machinery) { return schedule_pass("PrefetchToRegisters", std::move(machinery)); }

Pass check_emission() {
  return {.name = "CheckEmission",
          .summary = "refuses operations that the target's emitter cannot write",
          .needs = {Form::Synced},
          .run = [](const Module& module, PassContext& context) {
            if (const Backend* backend = find_backend(context.target.kind)) backend->emit_source(module, context);
            return module;
          }};
}

Variant immediate_copy(const std::string& target_kind) {
  return {.primitive = "copy",
          .target_kind = target_kind,
          .name = target_kind + ".immediate",
          .priority = 1,
          .when = {predicate("queued", is_queued)},
          .lower = lowering(lower_immediately)};
}

}  // namespace tilec
