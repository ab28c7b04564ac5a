#include "tilec/support/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "src/support/float_format.h"

namespace tilec {
namespace {

using Specials = FloatFormat::Specials;

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

double decode(uint64_t bits, const FloatFormat& format) {
  const uint64_t magnitude = bits & format.magnitude_mask();
  const double sign = (bits & format.sign_bit()) != 0 ? -1.0 : 1.0;
  if (format.specials == Specials::Ieee && magnitude == format.largest + 1) return sign * HUGE_VAL;
  if (magnitude > format.largest || (format.specials == Specials::NanForMinus0 && bits == format.nan()))
    return std::numeric_limits<double>::quiet_NaN();
  if (format.is_exponent_only()) return power_of_two(static_cast<int>(magnitude) - format.bias);
  const int exponent = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const uint64_t steps = magnitude - (static_cast<uint64_t>(exponent - 1) << format.mantissa_bits);
  return sign * static_cast<double>(steps) * power_of_two(exponent - format.bias - format.mantissa_bits);
}

uint64_t encode(double value, const FloatFormat& format) {
  if (std::isnan(value)) return format.nan();
  const double magnitude = std::min(std::fabs(value), 0x1p200);
  const int own_exponent = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
  if (format.is_exponent_only()) {
    const int exponent = std::max(own_exponent, -format.bias);
    return std::min<uint64_t>(exponent + format.bias + (magnitude > power_of_two(exponent) ? 1 : 0), format.largest);
  }
  const int exponent = std::max(own_exponent, 1 - format.bias);
  // Adding 2^52 rounds to the nearest even integer. A carry out of the mantissa lands in the exponent.
  const double steps = (magnitude * power_of_two(format.mantissa_bits - exponent) + 0x1p52) - 0x1p52;
  const uint64_t bits =
      (static_cast<uint64_t>(exponent + format.bias - 1) << format.mantissa_bits) + static_cast<uint64_t>(steps);
  const bool has_sign = std::signbit(value) && (bits != 0 || format.specials != Specials::NanForMinus0);
  return (has_sign ? format.sign_bit() : 0) | std::min<uint64_t>(bits, format.overflow());
}

template <class Int>
int64_t truncate(double value) {
  using Limits = std::numeric_limits<Int>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return static_cast<int64_t>(Limits::min());
  if (value >= static_cast<double>(Limits::max())) return static_cast<int64_t>(Limits::max());
  return static_cast<int64_t>(static_cast<Int>(value));
}

uint64_t mask_of(DType dtype) { return bits_of(dtype) == 64 ? ~uint64_t{0} : (uint64_t{1} << bits_of(dtype)) - 1; }

}  // namespace

/// As a double, but if `dtype` is narrower, with the last bit set if any was lost, so that it is rounded only once.
template <class Integer>
static double on_its_way_to(DType dtype, Integer value) {
  constexpr Integer kLost = 0xfff;
  const auto nearest = static_cast<double>(value);
  if (dtype == DType::Float64 || std::abs(nearest) < 0x1p52) return nearest;
  return static_cast<double>((value | ((value & kLost) + kLost)) & ~kLost);
}

Scalar Scalar::from_int(DType dtype, int64_t value) {
  if (dtype == DType::Float32) return {dtype, std::bit_cast<uint32_t>(static_cast<float>(value))};
  if (is_float(dtype)) return from_double(dtype, on_its_way_to(dtype, value));
  if (dtype == DType::Bool) return {dtype, value != 0 ? 1U : 0U};
  return {dtype, static_cast<uint64_t>(value) & mask_of(dtype)};
}

Scalar Scalar::from_double(DType dtype, double value) {
  switch (dtype) {
    case DType::Float64: return {dtype, std::bit_cast<uint64_t>(value)};
    case DType::Float32: return {dtype, std::bit_cast<uint32_t>(static_cast<float>(value))};
    case DType::Bool: return {dtype, value != 0 ? 1U : 0U};
    case DType::UInt64: return from_int(dtype, truncate<uint64_t>(value));
    case DType::Int64: return from_int(dtype, truncate<int64_t>(value));
    case DType::UInt32: return from_int(dtype, truncate<uint32_t>(value));
    default: break;
  }
  if (is_float(dtype)) return {dtype, encode(value, format_of(dtype))};
  return from_int(dtype, truncate<int32_t>(value));
}

int64_t Scalar::as_int() const {
  if (!is_signed_int(dtype)) return static_cast<int64_t>(bits);
  const int unused = 64 - bits_of(dtype);
  return static_cast<int64_t>(bits << unused) >> unused;
}

double Scalar::as_double() const {
  if (dtype == DType::Float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::Float64) return std::bit_cast<double>(bits);
  if (is_float(dtype)) return decode(bits, format_of(dtype));
  return is_signed_int(dtype) ? static_cast<double>(as_int()) : static_cast<double>(bits);
}

Scalar Scalar::cast(DType to) const {
  if (to == dtype) return *this;
  if (dtype == DType::UInt64 && is_float(to)) return from_double(to, on_its_way_to(to, bits));
  return is_float(dtype) ? from_double(to, as_double()) : from_int(to, as_int());
}

Scalar highest_value(DType dtype) {
  if (dtype == DType::Float64) return Scalar::from_double(dtype, std::numeric_limits<double>::max());
  if (dtype == DType::Float32) return Scalar::from_double(dtype, std::numeric_limits<float>::max());
  if (is_float(dtype)) return {dtype, format_of(dtype).largest};
  if (dtype == DType::Bool) return {dtype, 1};
  return {dtype, is_signed_int(dtype) ? mask_of(dtype) >> 1 : mask_of(dtype)};
}

Scalar lowest_value(DType dtype) {
  if (dtype == DType::Float8E8M0) return {dtype, 0};
  if (is_float(dtype)) return Scalar::from_double(dtype, -highest_value(dtype).as_double());
  return {dtype, is_signed_int(dtype) ? highest_value(dtype).bits + 1 : 0};
}

}  // namespace tilec
