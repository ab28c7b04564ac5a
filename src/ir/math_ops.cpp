#include <bit>
#include <cmath>

#include "src/ir/arithmetic.h"
#include "src/ir/common_ops.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec {
namespace {

using Values = std::span<const Scalar>;

DType same_floats(std::span<const Expr> args) {
  for (const Expr& arg : args) {
    if (!is_float(arg.dtype())) throw error({}, "needs a float, not {}", name_of(arg.dtype()));
    if (arg.dtype() != args[0].dtype()) throw error({}, "needs arguments of one type");
  }
  return args[0].dtype();
}

DType tests_float(std::span<const Expr> args) {
  same_floats(args);
  return DType::Bool;
}

DType same_int(std::span<const Expr> args) {
  if (!is_int(args[0].dtype())) throw error({}, "needs an integer, not {}", name_of(args[0].dtype()));
  return args[0].dtype();
}

template <double (*Function)(double)>
Op float_function(const char* name) {
  const auto evaluate = [](DType type, Values args) {
    return Scalar::from_double(type, Function(args[0].as_double()));
  };
  return {.name = name, .args = {ArgUse::Value}, .result = same_floats, .evaluate = evaluate};
}

template <double (*Function)(double, double)>
Op float_function(const char* name) {
  const auto evaluate = [](DType type, Values args) {
    return Scalar::from_double(type, Function(args[0].as_double(), args[1].as_double()));
  };
  return {.name = name, .args = {ArgUse::Value, ArgUse::Value}, .result = same_floats, .evaluate = evaluate};
}

template <bool (*Test)(double)>
Op float_test(const char* name) {
  const auto evaluate = [](DType type, Values args) { return Scalar::from_int(type, Test(args[0].as_double())); };
  return {.name = name, .args = {ArgUse::Value}, .result = tests_float, .evaluate = evaluate};
}

double reciprocal_sqrt(double x) { return 1 / std::sqrt(x); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Scalar absolute(DType type, Values args) {
  if (is_float(type) && !negates_by_top_bit(type)) return Scalar::from_double(type, std::fabs(args[0].as_double()));
  const bool has_sign = is_float(type) || is_signed_int(type);
  const bool is_negative = has_sign && (args[0].bits >> (bits_of(type) - 1)) != 0;
  return is_negative ? apply(UnaryOp::Neg, args[0]) : args[0];
}

Scalar fused_multiply_add(DType type, Values args) {
  const double a = args[0].as_double();
  const double b = args[1].as_double();
  const double c = args[2].as_double();
  if (type != DType::Float32) return Scalar::from_double(type, std::fma(a, b, c));
  return Scalar::from_double(type, std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
}

Scalar count_ones(DType type, Values args) { return Scalar::from_int(type, std::popcount(args[0].bits)); }

Scalar count_leading_zeros(DType type, Values args) {
  return Scalar::from_int(type, std::countl_zero(args[0].bits) - (64 - bits_of(type)));
}

Scalar same_bits(DType type, Values args) { return {type, args[0].bits}; }

}  // namespace

std::vector<Op> math_ops() {
  constexpr ArgUse kValue = ArgUse::Value;
  return {
      float_function<::exp>("exp"),
      float_function<::exp2>("exp2"),
      float_function<::log>("log"),
      float_function<::log2>("log2"),
      float_function<::log10>("log10"),
      float_function<::log1p>("log1p"),
      float_function<::sqrt>("sqrt"),
      float_function<reciprocal_sqrt>("rsqrt"),
      float_function<sigmoid>("sigmoid"),
      float_function<::tanh>("tanh"),
      float_function<::sin>("sin"),
      float_function<::cos>("cos"),
      float_function<::tan>("tan"),
      float_function<::atan>("atan"),
      float_function<::erf>("erf"),
      float_function<::floor>("floor"),
      float_function<::ceil>("ceil"),
      float_function<::trunc>("trunc"),
      float_function<::nearbyint>("round"),  // ties to even
      float_function<::round>("round_away"),
      float_function<::pow>("pow"),
      float_function<::fmod>("fmod"),
      float_function<::atan2>("atan2"),
      float_function<::copysign>("copysign"),
      float_test<std::isnan>("isnan"),
      float_test<std::isinf>("isinf"),
      float_test<std::isfinite>("isfinite"),
      {.name = "fma", .args = {kValue, kValue, kValue}, .result = same_floats, .evaluate = fused_multiply_add},
      {.name = "abs", .args = {kValue}, .result = returns_first_type, .evaluate = absolute},
      {.name = "popcount", .args = {kValue}, .result = same_int, .evaluate = count_ones},
      {.name = "clz", .args = {kValue}, .result = same_int, .evaluate = count_leading_zeros},
      {.name = "reinterpret", .args = {kValue}, .evaluate = same_bits},
  };
}

}  // namespace tilec
