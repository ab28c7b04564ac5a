#include "backends/common/narrow_floats.h"

#include "src/support/errors.h"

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

  // Adding a power of two makes the hardware round to nearest even.
  const bool is_e4m3 = to == DType::Float8E4M3;
  const std::string largest = is_e4m3 ? "0x43e00000u" : "0x47600000u";
  const std::string magnitude = float_from("magnitude", out);
  const std::string sum = bits_in(magnitude + " + " + float_from("anchor", out), out);
  return head + fmt::format(R"(if (x != x) return 0x7f;
  const unsigned magnitude = (bits & 0x7fffffff) < {0} ? bits & 0x7fffffff : {0};
  const unsigned exponent = magnitude >> 23 > {1} ? magnitude >> 23 : {1};
  const unsigned anchor = (exponent + {2}) << 23;
  const unsigned steps = {4} - anchor;
  return (bits >> 31 << 7) | (((exponent - {1}) << {3}) + steps);)",
                            largest, is_e4m3 ? 121 : 113, is_e4m3 ? 20 : 21, is_e4m3 ? 3 : 2, sum);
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
  const std::string not_a_number = float_from("0x7fffffffu", out);
  return fmt::format("if ((bits & 0x7f) == 0x7f) return {};\n  return {} * 256.0f;", not_a_number,
                     out.widen(DType::Float16, "(bits & 0x80) << 8 | (bits & 0x7f) << 7"));
}

}  // namespace tilec
