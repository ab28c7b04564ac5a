#include "backends/common/narrow_floats.h"

#include <cmath>

#include "src/support/errors.h"
#include "src/support/float_format.h"
#include "tilec/support/scalar.h"

namespace tilec {
namespace {

std::string bits_in(const std::string& real, CEmitter& out) {
  return out.reinterpret(DType::Float32, DType::UInt32, real);
}

std::string float_from(const std::string& bits, CEmitter& out) {
  return out.reinterpret(DType::UInt32, DType::Float32, bits);
}

}  // namespace

std::string software_narrowing(DType to, CEmitter& out) {
  const std::string head = fmt::format("const unsigned bits = {};\n  ", bits_in("x", out));
  if (to == DType::BFloat16) return head + "return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;";

  const FloatFormat format = format_of(to);
  const std::string limited = fmt::format(R"(if (x != x) return {0:#x};
  const unsigned magnitude = (bits & 0x7fffffff) < {1:#x}u ? bits & 0x7fffffff : {1:#x}u;
  )",
                                          format.nan(), highest_value(to).cast(DType::Float32).bits);
  if (format.is_exponent_only())
    return head + limited + "return magnitude <= 0x400000 ? 0 : (magnitude + 0x7fffff) >> 23;";

  // Adding a power of two makes the hardware round to nearest even.
  const std::string sum = bits_in(float_from("magnitude", out) + " + " + float_from("anchor", out), out);
  const bool has_one_zero = format.specials == FloatFormat::Specials::NanForMinus0;
  return head + limited +
         fmt::format(R"(const unsigned exponent = magnitude >> 23 > {0} ? magnitude >> 23 : {0};
  const unsigned anchor = (exponent + {1}) << 23;
  const unsigned code = ((exponent - {0}) << {2}) + ({3} - anchor);
  return {4}bits >> 31 << {5} | code;)",
                     128 - format.bias, 23 - format.mantissa_bits, format.mantissa_bits, sum,
                     has_one_zero ? "code == 0 ? 0 : " : "", format.width - 1);
}

std::string odd_rounding_function(DType from, CEmitter& out) {
  const std::string name = fmt::format("tl_odd_float_from_{}", name_of(from));
  const std::string type = out.type_name(from);
  if (from == DType::Float64) {
    const std::string bits = bits_in("nearest", out);
    return out.function("float", name, "double x",
                        fmt::format(R"(const float nearest = (float)x;
  if (nearest == x || x != x) return nearest;
  const unsigned towards_zero = {} - ((nearest > x) == (x > 0));
  return {};)",
                                    bits, float_from("towards_zero | 1", out)));
  }
  // Dropping 12 bits at a time keeps from 12 to 24 of them.
  return out.function("float", name, type + " x",
                      fmt::format(R"({0} lost = 0;
  for ({0} rest = {1}; rest >> 24 != 0; rest >>= 12) lost = lost << 12 | 0xfff;
  return (float)((x | ((x & lost) + lost)) & ~lost);)",
                                  type, is_signed_int(from) ? "x < 0 ? ~x : x" : "x"));
}

std::string software_float64_narrowing(CEmitter& out) {
  const std::string wide = out.type_name(DType::UInt64);
  const std::string body = fmt::format(R"(const int exponent = (int)(bits >> 52 & 0x7ff) - 896;
  const {0} one = 1;
  const {0} digits = bits & ((one << 52) - 1);
  const {0} whole = exponent > -896 ? digits | one << 52 : digits;
  const int dropped = exponent > 0 ? 29 : exponent > -30 ? 30 - exponent : 60;
  const {0} lost = whole & ((one << dropped) - 1);
  unsigned result = (unsigned)(whole >> dropped) + (exponent > 0 ? (unsigned)(exponent - 1) << 23 : 0);
  result = to_odd ? result | (lost != 0) : result + (lost + (result & 1) > one << (dropped - 1));
  if (exponent >= 255) result = exponent == 1151 && digits != 0 ? 0x7fc00000 : 0x7f800000;
  return {1};)",
                                       wide, float_from("result | (unsigned)(bits >> 63) << 31", out));
  return out.function("float", "tl_from_float64", wide + " bits, bool to_odd", body);
}

std::string software_widening(DType from, CEmitter& out) {
  if (from == DType::BFloat16) return fmt::format("return {};", float_from("(unsigned)bits << 16", out));
  if (from == DType::Float8E5M2) return fmt::format("return {};", out.widen(DType::Float16, "bits << 8"));
  const FloatFormat format = format_of(from);
  const uint32_t mask = format.magnitude_mask();
  std::string special;
  const auto give = [&](const std::string& condition, const std::string& bits) {
    special += fmt::format("if ({}) return {};\n  ", condition, float_from(bits, out));
  };
  if (format.specials == FloatFormat::Specials::Ieee)
    give(fmt::format("(bits & {:#x}) == {:#x}", mask, format.largest + 1), "(unsigned)bits >> 7 << 31 | 0x7f800000u");
  if (format.largest < mask) give(fmt::format("(bits & {:#x}) > {:#x}", mask, format.largest), "0x7fffffffu");
  if (format.specials == FloatFormat::Specials::NanForMinus0) give("bits == 0x80", "0x7fffffffu");
  if (format.is_exponent_only())
    return special + fmt::format("return {};", float_from("bits == 0 ? 0x400000u : (unsigned)bits << 23", out));
  if (from == DType::Float8E5M2FNUZ) {  // float16 has no room for its last exponent
    special += fmt::format("if ((bits & 0x7c) == 0x7c) return {};\n  ", out.widen(DType::Float16, "(bits - 4) << 8"));
  }

  // With its sign, exponent and mantissa in their places in a float16, only the bias differs.
  const std::string placed = fmt::format("(bits & {:#x}) << {} | (bits & {:#x}) << {}", format.sign_bit(),
                                         16 - format.width, mask, 10 - format.mantissa_bits);
  return special + fmt::format("return {} * {:.1f}f;", out.widen(DType::Float16, placed), std::exp2(15 - format.bias));
}

}  // namespace tilec
