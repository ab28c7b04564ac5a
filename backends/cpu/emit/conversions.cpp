#include <cmath>

#include "backends/cpu/emit/numbers.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr int kMantissaBits = 23;
constexpr int kBias = 127;

/// A float narrower than float32.
struct Format {
  explicit Format(DType dtype)
      : width(bits_of(dtype)),
        mantissa_bits(dtype == DType::Float16      ? 10
                      : dtype == DType::BFloat16   ? 7
                      : dtype == DType::Float8E4M3 ? 3
                                                   : 2),
        bias((1 << (width - mantissa_bits - 2)) - 1),
        largest(highest_value(dtype).bits),
        overflow(Scalar::from_double(dtype, HUGE_VAL).bits),
        nan((1 << (width - 1)) - 1),
        bits_type(width == 8 ? DType::UInt8 : DType::UInt16) {}

  int width;
  int mantissa_bits;
  int bias;
  int largest;   ///< the bits of the largest finite value
  int overflow;  ///< those that a larger one gets
  int nan;       ///< which is also the mask of all but the sign
  DType bits_type;
};

std::string half_type(int64_t lanes) { return lanes == 1 ? "half" : fmt::format("<{} x half>", lanes); }

Value widen(const Value& narrow, const Architecture& architecture) {
  Code& code = *narrow.code;
  if (narrow.dtype == DType::Float16 && architecture.converts_float16) {
    const std::string type = half_type(narrow.lanes);
    const Value half = code.define(DType::Void, narrow.lanes, fmt::format("bitcast {} to {}", narrow.typed(), type));
    return code.define(DType::Float32, narrow.lanes,
                       fmt::format("fpext {} {} to {}", type, half.text, llvm_type(DType::Float32, narrow.lanes)));
  }
  const Format format(narrow.dtype);
  const Value bits = convert("zext", narrow, DType::UInt32);
  if (narrow.dtype == DType::BFloat16) return bits_as(DType::Float32, bits << 16);

  const Value magnitude = bits & format.nan;
  const Value finite =
      bits_as(DType::Float32, magnitude << (kMantissaBits - format.mantissa_bits)) * std::exp2(kBias - format.bias);
  Value special = finite.like(NAN);
  if (narrow.dtype != DType::Float8E4M3)
    special = select(compare("eq", magnitude, format.largest + 1), finite.like(HUGE_VAL), special);
  const Value absolute = bits_as(DType::UInt32, select(compare("gt", magnitude, format.largest), special, finite));
  return bits_as(DType::Float32, absolute | (bits >> (format.width - 1) << 31));
}

/// The bits of a float32 that is not a NaN, rounded to nearest even.
Value rounded_bits(const Value& x, const Format& format) {
  const int dropped = kMantissaBits - format.mantissa_bits;
  const auto round = [&](const Value& bits) {
    return (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
  };
  const Value bits = bits_as(DType::UInt32, x);
  if (format.bias == kBias) return convert("trunc", round(bits), format.bits_type);

  const Value absolute = intrinsic("fabs", {x});
  const Value normal = round(bits_as(DType::UInt32, absolute) - ((kBias - format.bias) << kMantissaBits));
  // Added to this, a small number is rounded to a whole count of the least subnormal.
  const Value unit = x.like(std::exp2(dropped + 1 - format.bias));
  const Value steps = bits_as(DType::UInt32, absolute + unit);
  const Value subnormal = steps - bits_as(DType::UInt32, unit);
  const Value magnitude = select(compare("lt", absolute, std::exp2(1 - format.bias)), subnormal, normal);
  const Value limited = intrinsic("umin", {magnitude, magnitude.like(format.overflow)});
  return convert("trunc", limited | (bits >> 31 << (format.width - 1)), format.bits_type);
}

Value narrow_to(DType dtype, const Value& x, const Architecture& architecture) {
  const Format format(dtype);
  Value bits;
  if (dtype == DType::Float16 && architecture.converts_float16) {
    const std::string type = half_type(x.lanes);
    const Value half = x.code->define(DType::Void, x.lanes, fmt::format("fptrunc {} to {}", x.typed(), type));
    bits = x.code->define(format.bits_type, x.lanes,
                          fmt::format("bitcast {} {} to {}", type, half.text, llvm_type(dtype, x.lanes)));
  } else {
    bits = rounded_bits(x, format);
  }
  return bits_as(dtype, select(compare("ne", x, x), bits.like(format.nan), bits));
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
