// From `--in` to the arguments of a kernel.
#include <unistd.h>

#include <cstring>
#include <random>

#include "src/support/errors.h"
#include "src/support/hash.h"
#include "src/support/number_text.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/npy.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

std::optional<Scalar> parse_scalar(std::string_view text) {
  if (text == "True" || text == "true") return Scalar{DType::Bool, 1};
  if (text == "False" || text == "false") return Scalar{DType::Bool, 0};
  if (const auto value = parse_number<int64_t>(text)) return Scalar::from_int(DType::Int64, *value);
  if (const auto value = parse_number<uint64_t>(text)) return Scalar{DType::UInt64, *value};
  if (const auto value = parse_number<double>(text)) return Scalar::from_double(DType::Float64, *value);
  return std::nullopt;
}

/// The run-time sizes in the parameters' shapes and strides.
Vars size_variables(const std::vector<Parameter>& parameters) {
  Vars sizes;
  const auto add = [&](const VarNode&, const Object& var) { sizes.push_back(downcast<Var>(var)); };
  for (const Parameter& parameter : parameters) {
    if (!parameter.buffer) continue;
    for (const Expr& extent : parameter.buffer->shape) for_each<VarNode>(extent, add);
    for (const Expr& stride : parameter.buffer->strides) for_each<VarNode>(stride, add);
  }
  return sizes;
}

/// Sets the run-time sizes that `--in` names, and refuses a name that is neither that nor a parameter.
void set_named_sizes(const std::vector<Parameter>& parameters, const Inputs& inputs, HostValues& values) {
  const Vars sizes = size_variables(parameters);
  for (const auto& [name, input] : inputs) {
    bool known = std::ranges::count(parameters, name, &Parameter::name) > 0;
    const auto* scalar = std::get_if<Scalar>(&input);
    for (const Var& size : sizes) {
      if (size.name() != name || scalar == nullptr || !is_int(scalar->dtype)) continue;
      if (!values.has(size)) values.set(size, scalar->cast(size.dtype()));
      if (values.evaluate(size).as_int() != scalar->as_int()) {
        throw error(size.span(), "--in gives {} = {}, but the tensors give {}", name, scalar->as_int(),
                    values.evaluate(size).as_int());
      }
      known = true;
    }
    if (known) continue;
    std::string names;
    for (const Parameter& parameter : parameters) names += (names.empty() ? "" : ", ") + parameter.name;
    throw error({}, "the kernel has no parameter '{}'; it has {}", name, names);
  }
}

Argument given_for(const Parameter& parameter, const Inputs& inputs) {
  const auto found = inputs.find(parameter.name);
  if (found == inputs.end()) {
    if (parameter.buffer) return {};
    throw error(parameter.var.span(), "the scalar '{}' has no value", parameter.name)
        .help(fmt::format("give it with --in {}=VALUE", parameter.name));
  }
  const auto* tensor = std::get_if<Tensor>(&found->second);
  if (tensor != nullptr && !parameter.buffer && tensor->shape().empty()) return tensor->get(0);
  return found->second;
}

/// A file holds logical elements. What does not fit is left as it is, for the kernel's own check to refuse.
Tensor place(const Tensor& given, const Buffer& buffer, HostValues& sizes) {
  const DType dtype = given.dtype() == npy_dtype(buffer->dtype) ? buffer->dtype : given.dtype();
  const bool fits = given.shape().size() == buffer->shape.size() && given.shape() == sizes.evaluate(buffer->shape);
  const Extents strides = fits ? sizes.choose_strides(buffer) : given.strides();
  return dtype == given.dtype() && strides == given.strides() ? given : given.converted(dtype, strides);
}

/// Allocates a tensor that the user did not give. Its memory costs nothing until it is filled.
Tensor reserve(const Parameter& parameter, bool may_be_made_up, HostValues& sizes) {
  const Buffer& buffer = parameter.buffer;
  if (parameter.read && !is_float(buffer->dtype) && !may_be_made_up) {
    throw error(buffer.span(), "the kernel reads the {} tensor '{}', which is not given", name_of(buffer->dtype),
                parameter.name)
        .help(fmt::format("only floats are drawn at random; give it with --in {}=FILE.npy", parameter.name));
  }
  for (const Var& size : size_variables({parameter})) {
    const bool in_shape =
        std::ranges::any_of(buffer->shape, [&](const Expr& extent) { return mentions(extent, size); });
    if (sizes.has(size) || !in_shape) continue;
    throw error(buffer.span(), "the size '{}' of '{}' is not known", size.name(), parameter.name)
        .help(fmt::format("give a tensor that has it, or --in {}=SIZE", size.name()));
  }
  return {buffer->dtype, sizes.evaluate(buffer->shape), sizes.choose_strides(buffer)};
}

void fill(const Tensor& tensor, const Parameter& parameter, uint64_t seed) {
  if (!parameter.read || !is_float(tensor.dtype())) {
    std::memset(tensor.data(), tensor.dtype() == DType::Bool ? 1 : 0xFF, tensor.span_bytes());
    return;
  }

  std::mt19937_64 random(hash_bytes(parameter.name, seed));
  for (int64_t n = 0, size = tensor.size(); n < size; ++n) {
    const double uniform = static_cast<double>(random() >> 11) * 0x1p-52 - 1;  // in [-1, 1)
    tensor.set(n, Scalar::from_double(tensor.dtype(), uniform));
  }
}

}  // namespace

Inputs read_inputs(const Options& options) {
  Inputs inputs;
  for (const std::string& input : options.inputs) {
    const auto [name, value] = split_assignment(input, "--in");
    const std::optional<Scalar> scalar = parse_scalar(value);
    if (!inputs.emplace(name, scalar ? Argument(*scalar) : Argument(load_npy(value))).second) {
      throw UsageError(fmt::format("--in gives '{}' twice", name));
    }
  }
  return inputs;
}

Arguments make_arguments(const Kernel& kernel, const Inputs& inputs, uint64_t seed,
                         std::vector<std::string>* placeholders) {
  const std::vector<Parameter>& parameters = kernel.parameters();
  Arguments arguments;
  for (const Parameter& parameter : parameters) arguments.push_back(given_for(parameter, inputs));
  HostValues sizes = solve_sizes(parameters, arguments, /*strides=*/false);
  set_named_sizes(parameters, inputs, sizes);

  for (size_t n = 0; n < parameters.size(); ++n) {
    const auto* given = std::get_if<Tensor>(&arguments[n]);
    if (given != nullptr && parameters[n].buffer) arguments[n] = place(*given, parameters[n].buffer, sizes);
  }
  const auto memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  size_t bytes = 0;
  std::vector<size_t> invented;
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (!std::holds_alternative<std::monostate>(arguments[n])) continue;
    const bool is_output = std::ranges::count(kernel.outputs(), n) > 0;
    const Tensor tensor = reserve(parameters[n], is_output || placeholders != nullptr, sizes);
    if (placeholders != nullptr && parameters[n].read && !is_float(tensor.dtype()))
      placeholders->push_back(parameters[n].name);
    bytes += tensor.span_bytes();
    if (bytes > memory) {
      throw error(parameters[n].buffer.span(), "with '{}' the tensors take {} MiB, and this machine has {} MiB",
                  parameters[n].name, bytes >> 20, memory >> 20);
    }
    arguments[n] = tensor;
    invented.push_back(n);
  }
  for (const size_t n : invented) fill(std::get<Tensor>(arguments[n]), parameters[n], seed);

  bind_arguments(parameters, arguments);
  return arguments;
}

Arguments make_arguments(const Module& module, const Inputs& inputs, uint64_t seed,
                         std::vector<std::string>* placeholders) {
  return make_arguments(compile(module, {.target = "cpu", .engine = Engine::Ref}), inputs, seed, placeholders);
}

}  // namespace tilec::cli
