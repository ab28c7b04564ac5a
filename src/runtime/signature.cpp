#include "tilec/runtime/signature.h"

#include "src/analysis/accesses.h"
#include "src/runtime/argument_kinds.h"
#include "src/runtime/overlap.h"
#include "src/runtime/storage_use.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// The variables of `expr` that have no value yet, each once.
Vars unknowns_of(const Expr& expr, const HostValues& values) {
  Vars unknowns;
  for_each<VarNode>(expr, [&](const VarNode&, const Object& var) {
    const bool listed = std::ranges::any_of(unknowns, [&](const Var& other) { return other.same_as(var); });
    if (!values.has(var) && !listed) unknowns.push_back(downcast<Var>(var));
  });
  return unknowns;
}

/// Solves `size == actual` if it is a linear equation in one unknown. The later check catches any other kind.
bool solve(const Expr& size, int64_t actual, HostValues& values) {
  if (size.as<IntImm>() != nullptr) return false;
  if (const Var var = downcast<Var>(size)) {
    if (values.has(var)) return false;
    values.set(var, Scalar::from_int(var.dtype(), actual));
    return true;
  }
  const Vars unknowns = unknowns_of(size, values);
  if (unknowns.size() != 1) return false;
  const Var& var = unknowns.front();
  HostValues trial = values;
  const auto size_at = [&](int64_t guess) {
    trial.set(var, Scalar::from_int(var.dtype(), guess));
    return trial.evaluate(size).as_int();
  };
  const int64_t offset = size_at(0);
  const int64_t slope = size_at(1) - offset;
  constexpr int64_t kProbe = 1031;
  if (slope == 0 || size_at(kProbe) != offset + slope * kProbe) return false;
  values.set(var, Scalar::from_int(var.dtype(), std::max<int64_t>((actual - offset) / slope, 0)));
  return true;
}

bool solve_all(const Exprs& sizes, const Extents& actual, HostValues& values) {
  if (sizes.size() != actual.size()) return false;
  bool progress = false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) progress |= solve(sizes[axis], actual[axis], values);
  return progress;
}

Span place_of(const Parameter& parameter) {
  return parameter.buffer && parameter.buffer.span() ? parameter.buffer.span() : parameter.var.span();
}

void check_kind(const Parameter& parameter, const Argument& argument) {
  const Span place = place_of(parameter);
  if (!parameter.buffer) {
    const auto* scalar = std::get_if<Scalar>(&argument);
    const DType dtype = parameter.var.dtype();
    if (scalar == nullptr) throw error(place, "'{}' needs a scalar of type {}", parameter.name, name_of(dtype));
    if (!is_float(dtype) && (is_float(scalar->dtype) || scalar->cast(dtype).as_int() != scalar->as_int())) {
      throw error(place, "'{}' is {}, which cannot hold {}", parameter.name, name_of(dtype), scalar->as_double());
    }
    return;
  }
  const auto* tensor = std::get_if<Tensor>(&argument);
  if (tensor == nullptr) {
    if (std::holds_alternative<std::monostate>(argument) && !parameter.read && !parameter.written) return;
    throw error(place, "'{}' needs a tensor", parameter.name);
  }
  if (tensor->dtype() != parameter.buffer->dtype) {
    throw error(place, "'{}' is declared as {}, but its argument holds {}", parameter.name,
                name_of(parameter.buffer->dtype), name_of(tensor->dtype()));
  }
  if (tensor->shape().size() != parameter.buffer->shape.size()) {
    throw error(place, "'{}' is declared with {} axes, but its argument has shape {}", parameter.name,
                parameter.buffer->shape.size(), format_shape(tensor->shape()));
  }
  if (tensor->data() == nullptr && tensor->size() > 0 && (parameter.read || parameter.written))
    throw error(place, "the argument for '{}' has no memory", parameter.name);
  if (reinterpret_cast<uintptr_t>(tensor->data()) % bytes_of(tensor->dtype()) != 0) {
    throw error(place, "the argument for '{}' is not aligned to its element size", parameter.name);
  }
}

void check_sizes(const Parameter& parameter, const Tensor& tensor, const HostValues& values) {
  const Extents shape = values.evaluate(parameter.buffer->shape);
  if (shape != tensor.shape()) {
    Diagnostic mismatch = error(place_of(parameter), "'{}' must have shape {}, but its argument has shape {}",
                                parameter.name, format_shape(shape), format_shape(tensor.shape()));
    for (const Expr& size : parameter.buffer->shape) {
      for (const Var& var : unknowns_of(size, {})) {
        mismatch.note({}, fmt::format("the arguments give {} = {}", var.name(), values.evaluate(var).as_int()));
      }
    }
    throw Diagnostic(mismatch);
  }
  const Extents strides = values.strides_of(parameter.buffer);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || tensor.size() == 0) continue;
    if (tensor.strides()[axis] < 0) throw error(place_of(parameter), "'{}' has a negative stride", parameter.name);
    if (strides[axis] == tensor.strides()[axis]) continue;
    throw error(place_of(parameter), "'{}' must have strides {}, but its argument has strides {}", parameter.name,
                format_shape(strides), format_shape(tensor.strides()));
  }
}

void check_aliases(std::span<const Parameter> parameters, std::span<const Argument> arguments) {
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (!parameters[n].written) continue;
    if (!all_constant(parameters[n].buffer->strides) && may_overlap_itself(std::get<Tensor>(arguments[n]))) {
      throw error(place_of(parameters[n]), "the kernel writes '{}', whose argument has elements that share memory",
                  parameters[n].name);
    }
    for (size_t other = 0; other < parameters.size(); ++other) {
      if (other == n || !(parameters[other].read || parameters[other].written)) continue;
      if (!may_overlap(std::get<Tensor>(arguments[n]), std::get<Tensor>(arguments[other]))) continue;
      throw error(place_of(parameters[n]), "the kernel writes '{}', whose argument shares memory with that of '{}'",
                  parameters[n].name, parameters[other].name);
    }
  }
}

}  // namespace

std::vector<Parameter> parameters_of(const Module& module) {
  const PrimFunc entry = entry_of(module);
  const StorageUse use = find_storage_use(module, entry->body);
  std::vector<Parameter> parameters;
  for (const Var& var : entry->params) {
    const Buffer buffer = buffer_of(entry, var);
    const Node* data = buffer ? buffer->data.get() : nullptr;
    parameters.push_back(
        {buffer ? buffer->name : var.name(), var, buffer, use.read.contains(data), use.written.contains(data)});
  }
  return parameters;
}

HostValues solve_sizes(std::span<const Parameter> parameters, std::span<const Argument> arguments, bool strides) {
  HostValues values;
  for (size_t n = 0; n < parameters.size(); ++n) {
    const auto* scalar = std::get_if<Scalar>(&arguments[n]);
    if (scalar == nullptr || parameters[n].buffer) continue;
    const DType dtype = parameters[n].var.dtype();
    values.set(parameters[n].var, scalar->dtype == dtype ? *scalar : scalar->cast(dtype));
  }
  for (bool progress = true; std::exchange(progress, false);) {
    for (size_t n = 0; n < parameters.size(); ++n) {
      const auto* tensor = std::get_if<Tensor>(&arguments[n]);
      if (tensor == nullptr || !parameters[n].buffer) continue;
      progress |= solve_all(parameters[n].buffer->shape, tensor->shape(), values);
      if (strides) progress |= solve_all(parameters[n].buffer->strides, tensor->strides(), values);
    }
  }
  return values;
}

void check_kinds_given(std::span<const Parameter> parameters, std::span<const Argument> arguments) {
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (!std::holds_alternative<std::monostate>(arguments[n])) check_kind(parameters[n], arguments[n]);
  }
}

HostValues bind_arguments(std::span<const Parameter> parameters, std::span<const Argument> arguments) {
  if (arguments.size() != parameters.size()) {
    throw error({}, "the kernel takes {} arguments, not {}", parameters.size(), arguments.size());
  }
  for (size_t n = 0; n < parameters.size(); ++n) check_kind(parameters[n], arguments[n]);
  HostValues values = solve_sizes(parameters, arguments);
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (!parameters[n].buffer) continue;
    const auto* tensor = std::get_if<Tensor>(&arguments[n]);
    if (tensor != nullptr) check_sizes(parameters[n], *tensor, values);
    const Scalar address{DType::Handle, reinterpret_cast<uintptr_t>(tensor != nullptr ? tensor->data() : nullptr)};
    values.set(parameters[n].var, address);
    values.set(parameters[n].buffer->data, address);
  }
  check_aliases(parameters, arguments);
  return values;
}

}  // namespace tilec
