#include "tilec/driver/jit.h"

#include <mutex>

#include "src/support/errors.h"
#include "tilec/ir/structural.h"

namespace tilec {

struct JitKernel::State {
  using Shapes = std::vector<std::tuple<std::string, DType, Extents, Extents>>;

  std::string path;
  LoadOptions load;
  CompileOptions compile;
  std::mutex mutex;
  std::map<Shapes, Kernel> by_shapes;
  /// Shapes that differ only in run-time sizes give one module, and share its kernel.
  std::vector<std::pair<Module, Kernel>> by_module;
};

JitKernel::JitKernel(std::string path, LoadOptions load, CompileOptions compile) : state_(std::make_shared<State>()) {
  if (!load.target) load.target = resolve_target(compile.target);
  state_->path = std::move(path);
  state_->load = std::move(load);
  state_->compile = std::move(compile);
}

Kernel JitKernel::specialize(const NamedArguments& inputs) const {
  State::Shapes shapes;
  for (const auto& [name, argument] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&argument))
      shapes.emplace_back(name, tensor->dtype(), tensor->shape(), tensor->strides());
  }
  const std::scoped_lock lock(state_->mutex);
  if (const auto known = state_->by_shapes.find(shapes); known != state_->by_shapes.end()) return known->second;

  LoadOptions load = state_->load;
  for (const auto& [name, dtype, shape, strides] : shapes) load.inputs[name] = {dtype, shape, strides};
  const Module module = load_file(state_->path, load).module;
  auto compiled =
      std::ranges::find_if(state_->by_module, [&](const auto& known) { return structural_equal(known.first, module); });
  if (compiled == state_->by_module.end())
    compiled = state_->by_module.insert(compiled, {module, compile(module, state_->compile)});
  return state_->by_shapes.emplace(std::move(shapes), compiled->second).first->second;
}

std::vector<Tensor> JitKernel::operator()(const NamedArguments& inputs, Stream stream) const {
  const Kernel kernel = specialize(inputs);
  NamedArguments unused = inputs;
  Arguments ordered;
  for (size_t position = 0; position < kernel.parameters().size(); ++position) {
    if (std::ranges::count(kernel.outputs(), position) > 0) continue;
    const auto given = unused.extract(kernel.parameters()[position].name);
    ordered.push_back(given ? given.mapped() : Argument());
  }
  if (!unused.empty()) throw error({}, "the kernel has no input named '{}'", unused.begin()->first);
  return kernel(std::move(ordered), stream);
}

size_t JitKernel::specializations() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->by_module.size();
}

}  // namespace tilec
