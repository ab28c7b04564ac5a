#pragma once

#include "tilec/support/dtype.h"

namespace tilec {

/// A binary floating-point format narrower than float32. A *code* is the bits of a value.
struct FloatFormat {
  enum class Specials : uint8_t {
    Ieee,          ///< infinity follows the largest value, and NaNs follow that
    NanOnTop,      ///< the magnitude of all ones is NaN
    NanForMinus0,  ///< the code of -0 is NaN
    None,
  };

  int width;
  int mantissa_bits;
  int bias;
  uint32_t largest;  ///< the code of the largest finite value
  Specials specials;

  /// With no mantissa there is no sign, no zero and no subnormal either.
  constexpr bool is_exponent_only() const { return mantissa_bits == 0; }
  constexpr uint32_t sign_bit() const { return is_exponent_only() ? 0 : 1U << (width - 1); }
  constexpr uint32_t magnitude_mask() const { return (1U << width) - 1 - sign_bit(); }
  /// The code that a NaN is converted to.
  constexpr uint32_t nan() const { return specials == Specials::NanForMinus0 ? sign_bit() : magnitude_mask(); }
  /// The code that a magnitude beyond the largest is converted to.
  constexpr uint32_t overflow() const { return width > 8 ? largest + 1 : largest; }
};

constexpr FloatFormat format_of(DType dtype) {
  using enum FloatFormat::Specials;
  switch (dtype) {
    case DType::Float4E2M1:
    case DType::Float4E2M1Unpacked: return {4, 1, 1, 0x7, None};
    case DType::Float6E2M3: return {6, 3, 1, 0x1F, None};
    case DType::Float6E3M2: return {6, 2, 3, 0x1F, None};
    case DType::Float8E3M4: return {8, 4, 3, 0x6F, Ieee};
    case DType::Float8E4M3: return {8, 3, 7, 0x7E, NanOnTop};
    case DType::Float8E4M3FNUZ: return {8, 3, 8, 0x7F, NanForMinus0};
    case DType::Float8E4M3B11FNUZ: return {8, 3, 11, 0x7F, NanForMinus0};
    case DType::Float8E5M2: return {8, 2, 15, 0x7B, Ieee};
    case DType::Float8E5M2FNUZ: return {8, 2, 16, 0x7F, NanForMinus0};
    case DType::Float8E8M0: return {8, 0, 127, 0xFE, NanOnTop};
    case DType::BFloat16: return {16, 7, 127, 0x7F7F, Ieee};
    default: return {16, 10, 15, 0x7BFF, Ieee};
  }
}

constexpr bool is_byte_float(DType dtype) { return is_float(dtype) && bytes_of(dtype) == 1; }

constexpr bool has_infinity(DType dtype) {
  return is_float(dtype) && (!is_byte_float(dtype) || format_of(dtype).specials == FloatFormat::Specials::Ieee);
}

/// Whether flipping the top bit of any value of this float type negates it.
constexpr bool negates_by_top_bit(DType dtype) {
  const FloatFormat format = format_of(dtype);
  return !is_byte_float(dtype) ||
         (format.sign_bit() == 1U << (bits_of(dtype) - 1) && format.specials != FloatFormat::Specials::NanForMinus0);
}

}  // namespace tilec
