// Conversions between 4-bit codes and other values, in operations that every target has.

#include "src/packed/codes.h"

#include "tilec/ir/builder.h"

namespace tilec::T {
namespace {

using enum DType;

/// Codes 0 to 7 stand for 0, 0.5, 1, 1.5, 2, 3, 4 and 6: three runs of even steps, each wider than the one before.
/// So the code is the least of three rounded lines, and a tie goes to the even code.
Expr float4_code(const Expr& value) {
  const Expr saturated = minimum(cast(Float32, value), 6.0);  // NaN too
  const Expr size = math("abs", {saturated});
  constexpr double kRounder = 0x1p23;  // a sum with this is whole, and has the other term in its low bits
  const auto line = [&](double slope, double offset) { return size * slope + (kRounder + offset); };
  const Expr magnitude = minimum(minimum(line(2, 0), line(1, 2)), minimum(line(0.5, 4), kRounder + 7));
  const Expr sign = (reinterpret(UInt32, saturated) >> 28) & 8;
  return cast(UInt8, reinterpret(UInt32, magnitude) | sign);
}

/// With its sign, exponent and mantissa in their places in a float16, the code reads as its value over 2^14.
Expr float4_value(const Expr& code) {
  const Expr at_top = cast(Int16, cast(Int32, code) << 12);
  const Expr placed = (at_top >> make_int(Int16, 3)) & make_int(Int16, 0x8E00);
  return reinterpret(Float16, placed) * make_float(Float16, 0x1p14);
}

}  // namespace

DType carrier_of(DType dtype) {
  switch (dtype) {
    case Int4: return Int8;
    case UInt4: return UInt8;
    case Float4E2M1: return Float16;
    default: return dtype;
  }
}

Expr to_code(DType dtype, const Expr& value) {
  return dtype == Float4E2M1 ? float4_code(value) : cast(UInt8, value) & make_int(UInt8, 0xF);
}

Expr from_code(DType dtype, const Expr& code) {
  if (dtype == Float4E2M1) return float4_value(code);
  if (dtype == UInt4) return code & make_int(UInt8, 0xF);
  return cast(Int8, code << make_int(UInt8, 4)) >> make_int(Int8, 4);
}

}  // namespace tilec::T
