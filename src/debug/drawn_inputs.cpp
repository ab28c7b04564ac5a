#include "src/debug/drawn_inputs.h"

#include <cmath>
#include <cstring>
#include <random>
#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/support/float_format.h"
#include "src/support/hash.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

using Random = std::mt19937_64;
using Values = std::unordered_set<const Node*>;

/// Elements are picked from this many drawn values, which is much quicker than converting each.
constexpr size_t kPoolSize = 4096;
/// Above the made-up values of a tensor that steers the kernel but indexes nothing.
constexpr int64_t kLimitOfBounds = 8;

/// The variables and storages that `roots` may be computed from.
Values sources_of(const Exprs& roots, const Stmt& body) {
  Values sources;
  const auto add = [&](const Object& operand) {
    walk(operand, [&](const Object& node) {
      if (node.kind() == NodeKind::VarNode) sources.insert(node.get());
      if (const auto* buffer = node.as<BufferNode>()) sources.insert(buffer->data.get());
      return true;
    });
  };
  std::ranges::for_each(roots, add);
  for (size_t known = 0; std::exchange(known, sources.size()) != sources.size();) {
    walk(body, [&](const Object& node) {
      if (const auto* let = node.as<Let>(); let != nullptr && sources.contains(let->var.get())) add(let->value);
      if (const auto* write = node.as<Store>(); write != nullptr && sources.contains(write->buffer->data.get()))
        add(write->value);
      if (const auto* copy = node.as<Copy>(); copy != nullptr && sources.contains(copy->dst->buffer->data.get()))
        add(copy->src->buffer);
      if (const auto* atomic = node.as<Atomic>(); atomic != nullptr && sources.contains(atomic->result.get()))
        add(atomic->buffer);
      return is_stmt(node.kind());
    });
  }
  return sources;
}

Exprs sparse_metadata_of(const Stmt& body) {
  Exprs storages;
  for_each<Gemm>(body, [&](const Gemm& gemm, const Object&) {
    if (gemm.metadata) storages.push_back(gemm.metadata->buffer->data);
  });
  return storages;
}

/// Each four bits keep the first two of four elements.
Tensor sparse_metadata_like(const Tensor& model) {
  const Tensor tensor(model.dtype(), model.shape(), model.strides());
  std::memset(tensor.data(), 0x44, tensor.span_bytes());
  return tensor;
}

Values steering_values(const Stmt& body) {
  Exprs roots = sparse_metadata_of(body);
  for (const Access& access : accesses_of(body)) std::ranges::copy(access.indices(), std::back_inserter(roots));
  walk(body, [&](const Object& node) {
    if (const auto* serial = node.as<For>()) roots.insert(roots.end(), {serial->min, serial->extent});
    if (const auto* repeat = node.as<While>()) roots.push_back(repeat->condition);
    if (const auto* launch = node.as<Launch>()) std::ranges::copy(launch->grid, std::back_inserter(roots));
    if (const auto* binary = node.as<Binary>()) {
      const bool divides = binary->op >= BinaryOp::FloorDiv && binary->op <= BinaryOp::TruncMod;
      if (divides || binary->op == BinaryOp::Shl || binary->op == BinaryOp::Shr) roots.push_back(binary->b);
    }
    return true;
  });
  return sources_of(roots, body);
}

/// The shortest axis that the elements of a tensor may index.
int64_t index_limit(const Buffer& tensor, const Stmt& body, const HostValues& sizes) {
  const auto is_unknown = [&](const Object& node) { return node.kind() == NodeKind::VarNode && !sizes.has(node); };
  std::optional<int64_t> limit;
  for (const Access& access : accesses_of(body)) {
    for (size_t axis = 0; axis < access.indices().size(); ++axis) {
      const Expr& extent = access.buffer->shape[axis];
      if (contains(extent, is_unknown) || !sources_of({access.indices()[axis]}, body).contains(tensor->data.get()))
        continue;
      limit = std::min(limit.value_or(INT64_MAX), sizes.evaluate(extent).as_int());
    }
  }
  return std::max<int64_t>(limit.value_or(kLimitOfBounds), 1);
}

std::vector<double> constants_of(const Module& module) {
  std::vector<double> constants;
  for_each<FloatImm>(module, [&](const FloatImm& constant, const Object&) {
    if (std::isfinite(constant.value)) constants.push_back(constant.value);
  });
  for_each<Binary>(module, [&](const Binary& binary, const Object&) {
    const std::optional<int64_t> bound = constant_of(binary.b);
    if (bound && is_comparison(binary.op)) constants.push_back(static_cast<double>(*bound));
  });
  return constants;
}

class Drawer {
 public:
  Drawer(Scale scale, const std::vector<double>& constants, uint64_t seed)
      : scale_(scale), constants_(constants), random_(seed) {}

  Scalar value(DType dtype) {
    if (dtype == DType::Bool) return {dtype, random_() % 2};
    if (scale_ == Scale::Wide && !constants_.empty() && random_() % 4 == 0) return near_a_constant(dtype);
    if (!is_float(dtype)) return Scalar::from_int(dtype, integer(dtype));
    const double largest = highest_value(dtype).as_double();
    return Scalar::from_double(dtype, std::clamp(real(dtype), -largest, largest));
  }

  Tensor like(const Tensor& model) {
    const Tensor tensor(model.dtype(), model.shape(), model.strides());
    const size_t width = bytes_of(tensor.dtype());
    const size_t bytes = tensor.span_bytes();
    std::vector<uint64_t> pool(std::min(kPoolSize, bytes / width));
    for (uint64_t& bits : pool) bits = value(tensor.dtype()).bits;
    for (size_t n = 0; n < bytes / width; ++n) {
      const uint64_t bits = pool[n < pool.size() ? n : random_() % kPoolSize];
      std::memcpy(static_cast<std::byte*>(tensor.data()) + n * width, &bits, width);
    }
    return tensor;
  }

  /// Counts up, which suits offsets and permutations alike; for the other scales, in a random order.
  Tensor indices_like(const Tensor& model, int64_t limit) {
    const Tensor tensor(model.dtype(), model.shape(), model.strides());
    std::vector<int64_t> values(tensor.size());
    for (int64_t n = 0; n < std::ssize(values); ++n) values[n] = n % limit;
    if (scale_ != Scale::Given) std::ranges::shuffle(values, random_);
    for (int64_t n = 0; n < std::ssize(values); ++n) tensor.set(n, Scalar::from_int(tensor.dtype(), values[n]));
    return tensor;
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  double fraction(int64_t low, int64_t high, int64_t parts) {
    return static_cast<double>(between(low, high)) / static_cast<double>(parts);
  }

  Scalar near_a_constant(DType dtype) {
    const double constant = constants_[random_() % constants_.size()];
    const double step = is_float(dtype) ? constant / 64 : 1;
    return Scalar::from_double(dtype, constant + step * fraction(-1, 1, 1));
  }

  int64_t integer(DType dtype) {
    const auto up_to = [&](int64_t most) { return between(is_signed_int(dtype) ? -most : 0, most); };
    switch (scale_) {
      case Scale::Given: return up_to(8);
      case Scale::Integers: return up_to(2);
      case Scale::Positive: return between(1, 100);
      case Scale::Large: return up_to(bits_of(dtype) > 16 ? 30'000 : 255);
      default: return static_cast<int64_t>(random_()) >> between(64 - bits_of(dtype), 63);
    }
  }

  /// Large and wide values have few digits, so that their products are exact on any matrix unit.
  double real(DType dtype) {
    const int largest_exponent = std::ilogb(highest_value(dtype).as_double());
    switch (scale_) {
      case Scale::Given: return fraction(-(1 << 24), 1 << 24, 1 << 24);
      case Scale::Integers: return fraction(-2, 2, 1);
      case Scale::Positive: return fraction(1 << 18, 1 << 25, 1 << 24);
      case Scale::Large: return std::ldexp(fraction(-64, 64, 64), std::min(largest_exponent / 3, 10));
      default: break;
    }
    const int reach = random_() % 2 == 0 ? largest_exponent : std::min(largest_exponent, 24);
    return std::ldexp(fraction(64, 127, 64), static_cast<int>(between(-reach, reach))) * (random_() % 2 == 0 ? 1 : -1);
  }

  Scale scale_;
  const std::vector<double>& constants_;
  Random random_;
};

}  // namespace

std::string_view name_of(Scale scale) {
  constexpr std::string_view kNames[] = {"the first inputs", "small integers", "positive values", "large values",
                                         "values of all magnitudes"};
  return kNames[static_cast<size_t>(scale)];
}

int digits_of(DType dtype) {
  if (is_float(dtype) && bytes_of(dtype) < 4) return format_of(dtype).mantissa_bits + 1;
  return dtype == DType::Float32 ? 24 : 53;
}

Arguments placeholder_arguments(const Module& module, int64_t size) {
  const std::vector<Parameter> parameters = parameters_of(module);
  HostValues sizes;
  for (const Parameter& parameter : parameters) {
    for (const Expr& extent : parameter.buffer ? parameter.buffer->shape : Exprs()) {
      for_each<VarNode>(extent, [&](const VarNode& var, const Object& node) {
        sizes.set(downcast<Var>(node), Scalar::from_int(var.dtype, size));
      });
    }
  }
  Arguments arguments;
  for (const auto& [name, var, buffer, read, written] : parameters) {
    if (buffer) {
      arguments.emplace_back(Tensor(buffer->dtype, sizes.evaluate(buffer->shape), sizes.choose_strides(buffer)));
    } else {
      arguments.emplace_back(Scalar::from_int(var.dtype(), size));
    }
  }
  return arguments;
}

std::vector<std::string> steering_parameters(const Module& module) {
  Values steering = steering_values(entry_of(module)->body);
  const std::vector<Parameter> parameters = parameters_of(module);
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    for (const Expr& extent : parameter.buffer ? parameter.buffer->shape : Exprs())
      for_each<VarNode>(extent, [&](const VarNode&, const Object& size) { steering.insert(size.get()); });
  }
  for (const auto& [name, var, buffer, read, written] : parameters) {
    // What device functions do with an argument is not followed.
    const bool steers = module->functions.size() > 1 || steering.contains(buffer ? buffer->data.get() : var.get());
    if (steers && !is_float(buffer ? buffer->dtype : var.dtype()) && (read || !buffer)) names.push_back(name);
  }
  return names;
}

std::vector<InputSet> draw_input_sets(const Module& module, const Arguments& given,
                                      const std::vector<std::string>& placeholders, uint64_t seed) {
  const std::vector<Parameter> parameters = parameters_of(module);
  const std::vector<std::string> steering = steering_parameters(module);
  const std::vector<double> constants = constants_of(module);
  const HostValues sizes = bind_arguments(parameters, given);
  const Stmt body = entry_of(module)->body;
  const Values metadata = sources_of(sparse_metadata_of(body), body);
  std::vector<InputSet> sets;
  for (const Scale scale : {Scale::Given, Scale::Integers, Scale::Positive, Scale::Large, Scale::Wide}) {
    Arguments arguments = given;
    for (size_t n = 0; n < given.size(); ++n) {
      const Parameter& parameter = parameters[n];
      const bool is_placeholder = std::ranges::count(placeholders, parameter.name) > 0;
      const bool steers = std::ranges::count(steering, parameter.name) > 0;
      Drawer draw(scale, constants, hash_bytes(parameter.name, hash_combine(seed, sets.size())));
      if (const auto* tensor = std::get_if<Tensor>(&given[n])) {
        if (is_placeholder && steers && metadata.contains(parameter.buffer->data.get())) {
          arguments[n] = sparse_metadata_like(*tensor);
        } else if (is_placeholder && steers) {
          arguments[n] = draw.indices_like(*tensor, index_limit(parameter.buffer, body, sizes));
        } else if (!steers && (is_placeholder || scale != Scale::Given)) {
          arguments[n] = draw.like(*tensor);
        }
      } else if (!parameter.buffer && is_placeholder && !steers) {
        arguments[n] = draw.value(parameter.var.dtype());
      }
    }
    sets.push_back({scale, std::move(arguments)});
  }
  return sets;
}

Arguments perturbed(const Arguments& arguments, double& amount, uint64_t seed) {
  Random random(seed);
  const double least = amount;
  Arguments result = arguments;
  for (Argument& argument : result) {
    auto* tensor = std::get_if<Tensor>(&argument);
    if (tensor == nullptr || !is_float(tensor->dtype())) continue;
    *tensor = tensor->clone();
    const double share = std::max(least, std::ldexp(1, 1 - digits_of(tensor->dtype())));
    amount = std::max(amount, share);
    for (int64_t n = 0, size = tensor->size(); n < size; ++n) {
      const double factor = random() % 2 == 0 ? 1 + share : 1 - share;
      tensor->set(n, Scalar::from_double(tensor->dtype(), tensor->get(n).as_double() * factor));
    }
  }
  return result;
}

}  // namespace tilec
