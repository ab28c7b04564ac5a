// A back end for an imaginary machine on which one thread of each block does all the work of its tile ops. Its machine
// code is lowered IR as JSON, and its device is an emulator made of Tilec's interpreter.

#include <bit>

#include "tilec/dispatch/dispatcher.h"
#include "tilec/interp/interpreter.h"
#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/registry.h"
#include "tilec/runtime/backend.h"
#include "tilec/script/load.h"

namespace {

using namespace tilec;

/// The only variant that a new target must have: the portable ones turn every other tile op into parallel loops.
Stmt lower_parallel(const Stmt& op, const Site& site) {
  const Parallel& parallel = *op.as<Parallel>();
  Stmt nest = parallel.body;
  for (size_t axis = parallel.vars.size(); axis-- > 0;) {
    nest = For{.min = 0, .extent = parallel.extents[axis], .var = parallel.vars[axis], .body = nest};
  }
  return Unordered{If{equal(site.thread, site.first_thread), nest}};
}

/// This machine has no registers to spread a fragment over.
PrimFunc move_fragments_to_memory(const PrimFunc& func, PassContext& /*context*/) {
  Substitution moved;
  for_each<BufferNode>(func, [&](BufferNode buffer, const Object& node) {
    if (buffer.scope != Scope::Fragment) return;
    buffer.scope = Scope::SharedDynamic;
    buffer.layout.reset();
    moved.try_emplace(node.get(), Buffer(buffer, node.span()));
  });
  return substitute(func, moved);
}

class Emulator final : public Executable {
 public:
  Emulator(LaunchPlan plan, Module program) : plan_(std::move(plan)), program_(std::move(program)) {}

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    const PrimFunc func = program_->functions.get(plan_.functions[call.function].name);
    HostValues values;
    for (size_t i = 0; i < func->params.size(); ++i)
      values.set(func->params[i], {func->params[i].dtype(), call.arguments[i]});
    Arguments arguments;
    for (const Var& param : func->params)
      arguments.push_back(argument_for(buffer_of(func, param), values.evaluate(param), values));
    interpret(make_module(func), arguments);
  }

 private:
  static Argument argument_for(const Buffer& buffer, Scalar value, const HostValues& values) {
    if (!buffer) return value;
    const std::shared_ptr<void> borrowed(std::shared_ptr<void>(), std::bit_cast<void*>(value.bits));
    return Tensor(buffer->dtype, values.evaluate(buffer->shape), values.strides_of(buffer), borrowed, kHostDevice);
  }

  LaunchPlan plan_;
  Module program_;
};

class ScalarDevice final : public Device {
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<Emulator>(plan, downcast<Module>(load_json(binary)));
  }
};

class ScalarBackend final : public Backend {
  std::string kind() const override { return "scalar"; }
  Target target(std::string_view /*arch*/) const override { return {.kind = kind()}; }

  std::vector<Pass> pipeline(const Target& /*target*/) const override {
    std::vector<Pass> passes = make_passes(
        "Simplify,LowerTileOps,GuardAccesses,ExposeSyncPoints,ThreadSync(shared),ThreadSync(shared.dyn),MarkSynced,"
        "SplitHostDevice");
    passes.insert(passes.begin(), {.name = "MoveFragmentsToMemory", .run = on_each_function(move_fragments_to_memory)});
    return passes;
  }

  std::string emit_source(const Module& lowered, const PassContext& /*context*/) const override {
    return to_script(lowered);
  }

  std::string build(const std::string& source, const PassContext& /*context*/,
                    const BuildOptions& /*options*/) const override {
    return save_json(load_source(source).module);
  }

  std::shared_ptr<Device> open_device() const override { return std::make_shared<ScalarDevice>(); }
};

}  // namespace

extern "C" void tilec_register_plugin() {
  Dispatcher::global().add({.primitive = "parallel",
                            .target_kind = "scalar",
                            .name = "scalar.loops",
                            .priority = 10,
                            .lower = lower_parallel});
  register_backend(std::make_unique<ScalarBackend>());
}
