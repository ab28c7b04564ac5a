// Elementary functions of float32 without branches or tables: a reduction of the range, and then a power series.
#include <cmath>
#include <numbers>

#include "backends/cpu/emit/numbers.h"
#include "tilec/support/function_ref.h"

namespace tilec::cpu {
namespace {

using std::numbers::ln2;

/// ln 2 in two parts, the first so short that its product with any exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = ln2 - kLn2High;
/// A sum with this is rounded to an integer, which then stands in the low bits.
constexpr double kRounder = 0x1.8p23;

double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

Value multiply_add(const Value& a, const Value& b, const Value& c) { return intrinsic("fmuladd", {a, b, c}); }

/// The sum of coefficient(n) * x^n for n below `terms`.
Value series(const Value& x, int terms, FunctionRef<double(int)> coefficient) {
  Value sum = x.like(coefficient(terms - 1));
  for (int n = terms - 2; n >= 0; --n) sum = multiply_add(sum, x, x.like(coefficient(n)));
  return sum;
}

/// Keeps a NaN.
Value clamp(const Value& x, double low, double high) {
  const Value raised = select(compare("gt", x.like(low), x), x.like(low), x);
  return select(compare("lt", x.like(high), raised), x.like(high), raised);
}

Value power_of_two(const Value& exponent) { return bits_as(DType::Float32, (exponent + 127) << 23); }

/// base^x as 2^exponent * (1 + rest * slope).
struct Power {
  Value exponent;
  Value rest;
  Value slope;
};

/// For a base of 2 if `is_binary`, and otherwise of e.
Power split_power(const Value& x, bool is_binary) {
  const Value rounded = is_binary ? x + kRounder : multiply_add(x, x.like(1 / ln2), x.like(kRounder));
  const Value whole = rounded - kRounder;
  const Value rest =
      is_binary ? x - whole : multiply_add(whole, x.like(-kLn2Low), multiply_add(whole, x.like(-kLn2High), x));
  const Value slope = series(rest, 7, [&](int n) { return std::pow(is_binary ? ln2 : 1, n + 1) / factorial(n + 1); });
  const Value bits = bits_as(DType::Int32, rounded);
  return {bits - bits_as(DType::Int32, x.like(kRounder)), rest, slope};
}

Value exponential(const Value& x, bool is_binary) {
  const Power power = split_power(clamp(x, -160, 130), is_binary);
  // Two factors, since one could reach neither a subnormal nor the top of the range.
  const Value half = power.exponent >> 1;
  const Value mantissa = multiply_add(power.rest, power.slope, x.like(1));
  const Value partly = mantissa * power_of_two(half);
  return partly * power_of_two(power.exponent - half);
}

/// tanh x = t / (t + 2), where t = e^2x - 1 is formed without cancellation.
Value hyperbolic_tangent(const Value& x) {
  const Power power = split_power(clamp(intrinsic("fabs", {x}), 0, 10) * 2, false);
  const Value scale = power_of_two(power.exponent);
  const Value excess = power.rest * power.slope;
  const Value t = multiply_add(scale, excess, scale - 1);
  return intrinsic("copysign", {t / (t + 2), x});
}

/// The logarithm to the base whose natural logarithm is `ln_base`.
Value logarithm(const Value& x, double ln_base) {
  const Value is_subnormal = compare("lt", x, 0x1p-126);
  const Value bits = bits_as(DType::Int32, select(is_subnormal, x * 0x1p23, x));
  // x = 2^exponent * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const Value steps = (bits - bits_as(DType::Int32, x.like(std::numbers::sqrt2 / 2))) >> 23;
  const Value f = bits_as(DType::Float32, bits - (steps << 23)) - 1;
  const Value exponent = convert("sitofp", select(is_subnormal, steps - 23, steps), DType::Float32);
  // ln(1 + f) = 2s + 2s^3/3 + 2s^5/5 + ..., where s = f / (2 + f) and so 2s = f - s f.
  const Value s = f / (f + 2);
  const Value square = s * s;
  const Value tail = square * series(square, 4, [](int n) { return 2.0 / (2 * n + 3); });
  const Value natural = multiply_add(s, tail - f, f);
  const Value finite =
      ln_base == ln2
          ? multiply_add(natural, x.like(1 / ln2), exponent)
          : multiply_add(exponent, x.like(kLn2High), multiply_add(exponent, x.like(kLn2Low), natural)) * (1 / ln_base);
  const Value not_positive = select(compare("eq", x, 0), x.like(-HUGE_VAL), x.like(NAN));
  const Value positive = select(compare("eq", x, HUGE_VAL), x, finite);
  return select(compare("gt", x, 0), positive, not_positive);
}

/// The power series below 1, and above it formula 7.1.26 of Abramowitz and Stegun.
Value error_function(const Value& x) {
  static constexpr double kTail[] = {0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429};
  const Value square = x * x;
  const Value near = x * series(square, 11, [](int n) {
                       return 2 * std::numbers::inv_sqrtpi * std::pow(-1, n) / (factorial(n) * (2 * n + 1));
                     });
  const Value t = x.like(1) / multiply_add(intrinsic("fabs", {x}), x.like(0.3275911), x.like(1));
  const Value tail = series(t, std::size(kTail), [](int n) { return kTail[n]; });
  const Value far = intrinsic("copysign", {x.like(1) - tail * exponential(square * -1, false), x});
  return select(compare("lt", square, 1), near, far);
}

}  // namespace

Value emit_elementary(std::string_view op, const Value& x) {
  if (op == "exp" || op == "exp2") return exponential(x, op == "exp2");
  if (op == "log") return logarithm(x, 1);
  if (op == "log2") return logarithm(x, ln2);
  if (op == "log10") return logarithm(x, std::numbers::ln10);
  if (op == "tanh") return hyperbolic_tangent(x);
  if (op == "erf") return error_function(x);
  return {};
}

}  // namespace tilec::cpu
