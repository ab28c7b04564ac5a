#include "tilec/runtime/launch_plan.h"

#include "src/ir/arithmetic.h"
#include "src/runtime/host_steps.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

int64_t shared_bytes_of(const Stmt& body) {
  int64_t total = 0;
  for_each<Alloc>(body, [&](const Alloc& alloc, const Object&) {
    const Buffer& buffer = alloc.buffer;
    if (!is_shared(buffer->scope)) return;
    const HostValues constants;
    const int64_t alignment = std::max<int64_t>(buffer->alignment, bytes_of(buffer->dtype));
    total = ceil_divide(total, alignment) * alignment + buffer->byte_offset +
            Tensor::span_bytes(buffer->dtype, constants.evaluate(buffer->shape), constants.strides_of(buffer));
  });
  return total;
}

class Preparer final : public HostSteps {
 public:
  Preparer(const LaunchPlan& plan, HostValues values, FunctionRef<std::shared_ptr<void>(size_t)> allocate_workspace)
      : HostSteps(std::move(values)), plan_(plan), allocate_workspace_(allocate_workspace) {}

  Launches prepare() {
    for (const Parameter& parameter : plan_.parameters) {
      if (parameter.buffer) check_alignment(parameter.buffer, values_.evaluate(parameter.var).bits);
    }
    run(plan_.steps);
    return std::move(result_);
  }

 private:
  void check_alignment(const Buffer& buffer, uint64_t address) {
    if (buffer->alignment == 0 || address % buffer->alignment == 0 || result_.broken_assumption) return;
    result_.broken_assumption =
        error(buffer.span(), "'{}' is not aligned to {} bytes", buffer->name, buffer->alignment);
  }

  void assumption_broken(const Stmt& assume) override {
    if (!result_.broken_assumption)
      result_.broken_assumption = error(assume.span(), "the arguments break an assumption");
  }

  uint64_t allocate(const Buffer& /*buffer*/, size_t bytes) override {
    return reinterpret_cast<uintptr_t>(result_.workspaces.emplace_back(allocate_workspace_(bytes)).get());
  }

  void launch(const Stmt& stmt) override {
    const auto* invoke = stmt.as<Invoke>();
    if (invoke == nullptr) return;  // left in place by a pipeline that only the interpreter runs
    const auto callee = std::ranges::find(plan_.functions, invoke->callee, &DeviceFunction::name);
    if (callee == plan_.functions.end()) throw internal_error("there is no device function '{}'", invoke->callee);

    DeviceCall call{.function = static_cast<size_t>(callee - plan_.functions.begin())};
    HostValues inner;
    for (size_t n = 0; n < invoke->args.size(); ++n) {
      const Scalar value = values_.evaluate(invoke->args[n]);
      inner.set(callee->func->params[n], value);
      call.arguments.push_back(value.bits);
    }
    std::ranges::copy(inner.evaluate(callee->grid), call.grid.begin());
    if (std::ranges::min(call.grid) > 0) result_.calls.push_back(std::move(call));
  }

  const LaunchPlan& plan_;
  FunctionRef<std::shared_ptr<void>(size_t)> allocate_workspace_;
  Launches result_;
};

}  // namespace

LaunchPlan make_launch_plan(const Module& lowered) {
  LaunchPlan plan{.parameters = parameters_of(lowered), .steps = entry_of(lowered)->body};
  for (const auto& entry : lowered->functions) {
    const std::string& name = NameMap<PrimFunc>::name_of(entry);
    if (name == lowered->entry) continue;
    const auto* launch = entry.second->body.as<Launch>();
    if (launch == nullptr) throw error(entry.second.span(), "the body of device function '{}' is not one launch", name);

    plan.functions.push_back({name, entry.second, launch->grid, launch->threads, shared_bytes_of(launch->body),
                              launch->cooperative, launch->overlaps_previous});
  }
  return plan;
}

Launches prepare_launches(const LaunchPlan& plan, HostValues values,
                          FunctionRef<std::shared_ptr<void>(size_t bytes)> allocate_workspace) {
  return Preparer(plan, std::move(values), allocate_workspace).prepare();
}

}  // namespace tilec
