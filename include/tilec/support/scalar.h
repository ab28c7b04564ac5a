#pragma once

#include <cstdint>

#include "tilec/support/dtype.h"

namespace tilec {

/// One value of a DType, as the bits that memory would hold. The constant folder and the interpreter both compute
/// with it, so the conversion rules of the language are written once.
struct Scalar {
  DType dtype = DType::Void;
  uint64_t bits = 0;  ///< zero above the type's width

  /// Wraps to an integer type, rounds to a float type.
  static Scalar from_int(DType dtype, int64_t value);
  /// Rounds to nearest even, but float8_e8m0fnu takes the magnitude and rounds up. Floats of 8 bits or fewer saturate.
  /// To an integer type it truncates, as `cast` describes.
  static Scalar from_double(DType dtype, double value);

  /// The value of an integer or bool. A uint64 keeps its bits.
  int64_t as_int() const;
  double as_double() const;

  /// Float to integer truncates and saturates at 32 bits (64 for the 64-bit types), NaN giving 0, and then wraps to
  /// a narrower type. Anything but zero is a true bool.
  Scalar cast(DType to) const;

  bool operator==(const Scalar&) const = default;
};

/// The most negative and the largest finite values.
Scalar lowest_value(DType dtype);
Scalar highest_value(DType dtype);

}  // namespace tilec
