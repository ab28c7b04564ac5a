#include "backends/cpu/emit/numbers.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec::cpu {
namespace {

std::string half_type(int64_t lanes) { return lanes == 1 ? "half" : fmt::format("<{} x half>", lanes); }

Value from_half(const Value& bits) {
  const std::string type = half_type(bits.lanes);
  const Value half = bits.code->define(DType::Void, bits.lanes, fmt::format("bitcast {} to {}", bits.typed(), type));
  return bits.code->define(DType::Float32, bits.lanes,
                           fmt::format("fpext {} {} to {}", type, half.text, llvm_type(DType::Float32, bits.lanes)));
}

Value to_half(const Value& x) {
  const std::string type = half_type(x.lanes);
  const Value half = x.code->define(DType::Void, x.lanes, fmt::format("fptrunc {} to {}", x.typed(), type));
  const Value bits = x.code->define(
      DType::UInt16, x.lanes, fmt::format("bitcast {} {} to {}", type, half.text, llvm_type(DType::UInt16, x.lanes)));
  return bits_as(DType::Float16, select(compare("ne", x, x), bits.like(format_of(DType::Float16).nan()), bits));
}

Value resize(DType dtype, const Value& value) {
  const int from = value.dtype == DType::Bool ? 1 : bits_of(value.dtype);
  if (from == bits_of(dtype)) return bits_as(dtype, value);
  return convert(from > bits_of(dtype) ? "trunc" : is_signed_int(value.dtype) ? "sext" : "zext", value, dtype);
}

Value truncate_to(DType dtype, const Value& x) {
  const std::string function = fmt::format("llvm.fpto{}i.sat.{}.{}", is_signed_int(dtype) ? 's' : 'u',
                                           mangled(dtype, x.lanes), mangled(x.dtype, x.lanes));
  return x.code->call(function, dtype, x.lanes, {x});
}

}  // namespace

ScalarRules emitter_rules(const Architecture& architecture) {
  const auto converts = [&architecture](DType from, DType to) {
    return is_int(to) || ((from == DType::Float16 || to == DType::Float16) && architecture.has("halves"));
  };
  return {.converts = converts, .fused_type = DType::Float64};
}

Value converted(DType dtype, const Value& value) {
  const DType from = value.dtype;
  if (from == dtype) return value;
  if (from == DType::Float16) return from_half(value);
  if (dtype == DType::Float16) return to_half(value);
  if (!is_float(dtype)) return is_float(from) ? truncate_to(dtype, value) : resize(dtype, value);
  if (is_float(from)) return convert(dtype == DType::Float64 ? "fpext" : "fptrunc", value, dtype);
  return convert(is_signed_int(from) ? "sitofp" : "uitofp", value, dtype);
}

Value reinterpreted(DType dtype, const Value& value) {
  const Value bits = value.dtype == DType::Bool ? convert("zext", value, DType::UInt8) : value;
  return dtype == DType::Bool ? compare("ne", bits_as(DType::UInt8, bits), 0) : bits_as(dtype, bits);
}

}  // namespace tilec::cpu
