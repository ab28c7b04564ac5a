#include "tilec/c_api.h"

#include <charconv>
#include <deque>
#include <mutex>

#include "src/runtime/argument_kinds.h"
#include "src/runtime/host_tensors.h"
#include "src/support/errors.h"
#include "tilec/driver/jit.h"

struct TilecKernel {
  tilec::Kernel kernel;
};

struct TilecSource {
  TilecSource(const char* path, const tilec::LoadOptions& load, tilec::CompileOptions compile)
      : jit(path, load, collecting_warnings(std::move(compile))) {}

  tilec::CompileOptions collecting_warnings(tilec::CompileOptions options) {
    options.warn = [this](const std::string& warning) {
      const std::scoped_lock lock(mutex);
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    };
    return options;
  }

  std::mutex mutex;
  std::deque<std::string> warnings;
  size_t warnings_taken = 0;
  tilec::JitKernel jit;
  /// Copies of a Kernel share its parameters, whose address is therefore its identity.
  std::map<const void*, TilecKernel> kernels;
};

namespace tilec {
namespace {

thread_local std::string last_error;

int fail(int status, const std::exception& failure) {
  last_error = failure.what();
  return status;
}

template <class Action>
int guarded(const Action& action) {
  try {
    action();
    return TILEC_OK;
  } catch (const Diagnostic& failure) {
    return fail(TILEC_BAD_INPUT, failure);
  } catch (const UsageError& failure) {
    return fail(TILEC_WRONG_USAGE, failure);
  } catch (const Fault& failure) {
    return fail(TILEC_FAULT, failure);
  } catch (const Unavailable& failure) {
    return fail(TILEC_UNAVAILABLE, failure);
  } catch (const std::exception& failure) {
    return fail(TILEC_INTERNAL_ERROR, failure);
  }
}

template <class Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) throw UsageError(fmt::format("'{}' is null", name));
  return *pointer;
}

int to_int(std::string_view name, std::string_view text) {
  int value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem == std::errc() && end == text.data() + text.size()) return value;
  throw UsageError(fmt::format("the option '{}' takes an integer, not '{}'", name, text));
}

void set_option(std::string_view name, const std::string& value, LoadOptions& load, CompileOptions& compile) {
  if (name == "kernel") {
    load.kernel = value;
  } else if (name == "define") {
    const size_t equals = value.find('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("a define is NAME=VALUE, not '{}'", value));
    load.defines.emplace_back(value.substr(0, equals), value.substr(equals + 1));
  } else if (name == "include_dir") {
    load.include_dirs.push_back(value);
  } else if (name == "target") {
    compile.target = value;
  } else if (name == "device") {
    compile.device = to_int(name, value);
  } else if (name == "out_idx") {
    if (!compile.out_idx) compile.out_idx.emplace();
    compile.out_idx->push_back(to_int(name, value));
  } else if (name == "cache") {
    compile.use_cache = to_int(name, value) != 0;
  } else {
    throw UsageError(fmt::format("there is no option '{}'", name));
  }
}

Argument to_argument(const TilecArgument& given) {
  switch (given.kind) {
    case TILEC_NOTHING: return {};
    case TILEC_TENSOR:
    case TILEC_READ_ONLY_TENSOR:
      if (given.as.tensor.ndim < 0 || (given.as.tensor.ndim > 0 && given.as.tensor.shape == nullptr)) {
        throw UsageError("a tensor has no shape");
      }
      return Tensor::borrow(given.as.tensor);
    case TILEC_SIGNED: return Scalar::from_int(DType::Int64, given.as.signed_value);
    case TILEC_UNSIGNED: return Scalar{DType::UInt64, given.as.unsigned_value};
    case TILEC_REAL: return Scalar::from_double(DType::Float64, given.as.real_value);
    default: throw UsageError(fmt::format("{} is not a kind of argument", given.kind));
  }
}

Arguments to_arguments(const TilecArgument* given, size_t count) {
  if (count > 0) required(given, "arguments");
  Arguments arguments;
  arguments.reserve(count);
  for (const TilecArgument& argument : std::span(given, count)) arguments.push_back(to_argument(argument));
  return arguments;
}

void refuse_writes_to_read_only(const Kernel& kernel, std::span<const TilecArgument> arguments) {
  for (size_t n = 0; n < std::min(arguments.size(), kernel.parameters().size()); ++n) {
    const Parameter& parameter = kernel.parameters()[n];
    if (arguments[n].kind == TILEC_READ_ONLY_TENSOR && parameter.written)
      throw error(parameter.buffer.span(), "the kernel writes '{}', whose argument is read-only", parameter.name);
  }
}

/// DLPack 1's DLManagedTensorVersioned, which its 0.6 header lacks. Only the version is the same in other majors.
struct VersionedTensor {
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kCopied = 2;

  uint32_t major;
  uint32_t minor;
  void* manager;
  void (*deleter)(void*);
  uint64_t flags;
  DLTensor tensor;
};

const Parameter& parameter_at(const Kernel& kernel, size_t position) {
  if (position < kernel.parameters().size()) return kernel.parameters()[position];
  throw UsageError(fmt::format("the kernel has {} parameters, so none is at {}", kernel.parameters().size(), position));
}

void describe_output(const Kernel& kernel, const Arguments& arguments, size_t position, DLTensor& tensor) {
  const std::vector<Parameter>& parameters = kernel.parameters();
  const Buffer& buffer = parameter_at(kernel, position).buffer;
  if (!buffer) throw UsageError(fmt::format("'{}' is a scalar", parameters[position].name));
  if (arguments.size() != parameters.size()) {
    throw error({}, "the kernel takes {} arguments, not {}", parameters.size(), arguments.size());
  }
  check_kinds_given(parameters, arguments);
  HostValues sizes = solve_sizes(parameters, arguments);
  const Extents shape = sizes.evaluate(buffer->shape);
  const Extents strides = sizes.choose_strides(buffer);
  Tensor::span_bytes(buffer->dtype, shape, strides);
  if (!shape.empty()) {
    std::ranges::copy(shape, &required(tensor.shape, "shape"));
    std::ranges::copy(strides, &required(tensor.strides, "strides"));
  }
  tensor.device = place_for_callers(kernel.device());
  tensor.ndim = static_cast<int>(shape.size());
  tensor.dtype = to_dlpack(buffer->dtype);
  tensor.byte_offset = 0;
}

}  // namespace
}  // namespace tilec

using namespace tilec;

const char* tilec_version() { return TILEC_VERSION; }
const char* tilec_last_error() { return last_error.c_str(); }

int tilec_load(const char* path, const char* const* options, TilecSource** source) {
  return guarded([&] {
    TilecSource*& result = required(source, "source");
    LoadOptions load;
    CompileOptions compile;
    for (; options != nullptr && options[0] != nullptr; options += 2) {
      set_option(options[0], &required(options[1], options[0]), load, compile);
    }
    result = new TilecSource(&required(path, "path"), load, compile);
  });
}

void tilec_release(TilecSource* source) { delete source; }

const char* tilec_take_warning(TilecSource* source) {
  if (source == nullptr) return nullptr;
  const std::scoped_lock lock(source->mutex);
  return source->warnings_taken < source->warnings.size() ? source->warnings[source->warnings_taken++].c_str()
                                                          : nullptr;
}

int tilec_borrow_versioned(const void* managed, TilecArgument* argument) {
  return guarded([&] {
    const auto& versioned = required(static_cast<const VersionedTensor*>(managed), "managed");
    if (versioned.major != 1) throw error({}, "a tensor is of DLPack {}, and Tilec reads DLPack 1", versioned.major);
    const bool is_read_only = (versioned.flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) != 0;
    required(argument, "argument") = {is_read_only ? TILEC_READ_ONLY_TENSOR : TILEC_TENSOR, {versioned.tensor}};
  });
}

int tilec_specialize(TilecSource* source, const TilecArgument* arguments, size_t count, const TilecKernel** kernel) {
  return guarded([&] {
    const Kernel found = required(source, "source").jit.kernel_for(to_arguments(arguments, count));
    const std::scoped_lock lock(source->mutex);
    required(kernel, "kernel") = &source->kernels.try_emplace(&found.parameters(), found).first->second;
  });
}

size_t tilec_parameter_count(const TilecKernel* kernel) {
  return kernel != nullptr ? kernel->kernel.parameters().size() : 0;
}

int tilec_parameter(const TilecKernel* kernel, size_t position, TilecParameter* parameter) {
  return guarded([&] {
    const Parameter& own = parameter_at(required(kernel, "kernel").kernel, position);
    const std::vector<size_t>& outputs = kernel->kernel.outputs();
    const auto output = std::ranges::find(outputs, position);
    required(parameter, "parameter") = {.name = own.name.c_str(),
                                        .rank = own.buffer ? static_cast<int32_t>(own.buffer->shape.size()) : -1,
                                        .is_written = own.written ? 1 : 0,
                                        .output = output != outputs.end() ? int32_t(output - outputs.begin()) : -1};
  });
}

int tilec_describe_output(const TilecKernel* kernel, const TilecArgument* arguments, size_t count, size_t position,
                          DLTensor* tensor) {
  return guarded([&] {
    describe_output(required(kernel, "kernel").kernel, to_arguments(arguments, count), position,
                    required(tensor, "tensor"));
  });
}

int tilec_launch(const TilecKernel* kernel, const TilecArgument* arguments, size_t count, void* stream) {
  return guarded([&] {
    const Arguments given = to_arguments(arguments, count);
    refuse_writes_to_read_only(required(kernel, "kernel").kernel, {arguments, count});
    kernel->kernel.launch(given, stream);
  });
}

int tilec_synchronize(const TilecKernel* kernel, void* stream) {
  return guarded([&] { required(kernel, "kernel").kernel.device().synchronize(stream); });
}
