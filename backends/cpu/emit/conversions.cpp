#include <cmath>

#include "backends/cpu/emit/numbers.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec::cpu {
namespace {

constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr int kLeastPowerBits = 0x400000;  // 2^-127 as a float32

using Specials = FloatFormat::Specials;

DType bits_type(const FloatFormat& format) { return format.width <= 8 ? DType::UInt8 : DType::UInt16; }

std::string half_type(int64_t lanes) { return lanes == 1 ? "half" : fmt::format("<{} x half>", lanes); }

Value widen(const Value& narrow, const Architecture& architecture) {
  Code& code = *narrow.code;
  if (narrow.dtype == DType::Float16 && architecture.has("halves")) {
    const std::string type = half_type(narrow.lanes);
    const Value half = code.define(DType::Void, narrow.lanes, fmt::format("bitcast {} to {}", narrow.typed(), type));
    return code.define(DType::Float32, narrow.lanes,
                       fmt::format("fpext {} {} to {}", type, half.text, llvm_type(DType::Float32, narrow.lanes)));
  }
  const FloatFormat format = format_of(narrow.dtype);
  const Value bits = convert("zext", narrow, DType::UInt32);
  if (narrow.dtype == DType::BFloat16) return bits_as(DType::Float32, bits << 16);

  const Value magnitude = bits & format.magnitude_mask();
  const Value placed = magnitude << (kMantissaBits - format.mantissa_bits);
  Value absolute = format.is_exponent_only()
                       ? bits_as(DType::Float32, intrinsic("umax", {placed, placed.like(kLeastPowerBits)}))
                       : bits_as(DType::Float32, placed) * std::exp2(kBias - format.bias);
  const auto replace = [&](const Value& condition, double special) {
    absolute = select(condition, absolute.like(special), absolute);
  };
  if (format.largest < format.magnitude_mask()) replace(compare("gt", magnitude, format.largest), NAN);
  if (format.specials == Specials::Ieee) replace(compare("eq", magnitude, format.largest + 1), HUGE_VAL);
  if (format.specials == Specials::NanForMinus0) replace(compare("eq", bits, format.nan()), NAN);
  if (format.is_exponent_only()) return absolute;
  return bits_as(DType::Float32, bits_as(DType::UInt32, absolute) | (bits >> (format.width - 1) << 31));
}

/// The code of a float32 that is not a NaN, in a uint32.
Value rounded_bits(const Value& x, const FloatFormat& format) {
  const int dropped = kMantissaBits - format.mantissa_bits;
  const auto round = [&](const Value& bits) {
    return (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
  };
  const Value bits = bits_as(DType::UInt32, x);
  if (format.is_exponent_only()) {
    const Value size = bits & INT32_MAX;
    const Value power = intrinsic("umin", {(size + ((1 << dropped) - 1)) >> dropped, size.like(format.largest)});
    return select(compare("le", size, kLeastPowerBits), size.like(0), power);
  }
  if (format.bias == kBias) return round(bits);

  const Value absolute = intrinsic("fabs", {x});
  const Value normal = round(bits_as(DType::UInt32, absolute) - ((kBias - format.bias) << kMantissaBits));
  // Added to this, a small number is rounded to a whole count of the least subnormal.
  const Value unit = x.like(std::exp2(dropped + 1 - format.bias));
  const Value steps = bits_as(DType::UInt32, absolute + unit);
  const Value subnormal = steps - bits_as(DType::UInt32, unit);
  const Value magnitude = select(compare("lt", absolute, std::exp2(1 - format.bias)), subnormal, normal);
  const Value limited = intrinsic("umin", {magnitude, magnitude.like(format.overflow())});
  const Value code = limited | (bits >> 31 << (format.width - 1));
  return format.specials == Specials::NanForMinus0 ? select(compare("eq", limited, 0), limited, code) : code;
}

Value narrow_to(DType dtype, const Value& x, const Architecture& architecture) {
  const FloatFormat format = format_of(dtype);
  Value bits;
  if (dtype == DType::Float16 && architecture.has("halves")) {
    const std::string type = half_type(x.lanes);
    const Value half = x.code->define(DType::Void, x.lanes, fmt::format("fptrunc {} to {}", x.typed(), type));
    bits = x.code->define(bits_type(format), x.lanes,
                          fmt::format("bitcast {} {} to {}", type, half.text, llvm_type(dtype, x.lanes)));
  } else {
    bits = convert("trunc", rounded_bits(x, format), bits_type(format));
  }
  return bits_as(dtype, select(compare("ne", x, x), bits.like(format.nan()), bits));
}

/// A float64 as a float32 whose last bit is set if any was lost, so that rounding it again rounds only once.
Value round_to_odd(const Value& x) {
  const Value nearest = convert("fptrunc", x, DType::Float32);
  const Value back = convert("fpext", nearest, DType::Float64);
  const Value magnitude = intrinsic("fabs", {x});
  const Value went_up = compare("gt", intrinsic("fabs", {back}), magnitude);
  const Value bits = bits_as(DType::UInt32, nearest);
  const Value truncated = bits - convert("zext", went_up, DType::UInt32);
  return bits_as(DType::Float32, truncated | convert("zext", compare("ne", back, x), DType::UInt32));
}

/// The same for a 64-bit integer, on its way to a float64.
Value with_odd_high_bits(const Value& x) {
  constexpr int kLost = 0xfff;
  constexpr double kExactBelow = 0x1p52;
  const Value is_large = is_signed_int(x.dtype) ? compare("ge", x, kExactBelow) | compare("le", x, -kExactBelow)
                                                : compare("ge", x, kExactBelow);
  return select(is_large, (x | ((x & kLost) + kLost)) >> 12 << 12, x);
}

Value resize(DType dtype, const Value& value) {
  const int from = value.dtype == DType::Bool ? 1 : bits_of(value.dtype);
  if (from == bits_of(dtype)) return bits_as(dtype, value);
  return convert(from > bits_of(dtype) ? "trunc" : is_signed_int(value.dtype) ? "sext" : "zext", value, dtype);
}

Value truncate_to(DType dtype, const Value& x) {
  const DType wide = bytes_of(dtype) >= 4 ? dtype : DType::Int32;
  const std::string function = fmt::format("llvm.fpto{}i.sat.{}.{}", is_signed_int(wide) ? 's' : 'u',
                                           mangled(wide, x.lanes), mangled(x.dtype, x.lanes));
  return resize(dtype, x.code->call(function, wide, x.lanes, {x}));
}

}  // namespace

Value emit_cast(DType dtype, const Value& value, const Architecture& architecture) {
  const DType from = value.dtype;
  if (from == dtype) return value;
  if (is_narrow_float(from)) return emit_cast(dtype, widen(value, architecture), architecture);
  if (dtype == DType::Bool) return compare("ne", value, 0);
  if (is_narrow_float(dtype)) {
    const bool fits_float32 = from == DType::Float32 || bytes_of(from) < 4;
    const Value wide = emit_cast(fits_float32 ? DType::Float32 : DType::Float64,
                                 is_int(from) && bits_of(from) == 64 ? with_odd_high_bits(value) : value, architecture);
    return narrow_to(dtype, fits_float32 ? wide : round_to_odd(wide), architecture);
  }
  if (!is_float(dtype)) return is_float(from) ? truncate_to(dtype, value) : resize(dtype, value);
  if (is_float(from)) return convert(dtype == DType::Float64 ? "fpext" : "fptrunc", value, dtype);
  return convert(is_signed_int(from) ? "sitofp" : "uitofp", value, dtype);
}

}  // namespace tilec::cpu
