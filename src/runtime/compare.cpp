#include "tilec/runtime/compare.h"

#include <cmath>

#include <fmt/core.h>

#include "src/support/float_format.h"

namespace tilec {
namespace {

bool matches(Scalar got, Scalar want, Tolerance tolerance) {
  if (got == want) return true;
  if (!is_float(want.dtype)) return false;
  const double a = got.as_double();
  const double b = want.as_double();
  if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
  return std::abs(a - b) <= tolerance.atol + tolerance.rtol * std::abs(b);
}

}  // namespace

double relative_tolerance(DType narrowest) {
  switch (narrowest) {
    case DType::Float64: return 1e-10;
    case DType::Float32: return 1e-4;
    case DType::Float16: return 1e-2;
    case DType::BFloat16: return 3e-2;
    default: return is_byte_float(narrowest) ? std::ldexp(1.04, -format_of(narrowest).mantissa_bits) : 0;
  }
}

Tolerance default_tolerance(DType narrowest, const Tensor& want) {
  // The mean magnitude stands for the size of the terms that cancel in an element near zero.
  double sum = 0;
  int64_t finite = 0;
  for (int64_t n = 0, size = want.size(); n < size; ++n) {
    const double value = want.get(n).as_double();
    if (!std::isfinite(value)) continue;
    sum += std::abs(value);
    ++finite;
  }
  const double rtol = relative_tolerance(narrowest);
  return {rtol, finite == 0 ? 0 : rtol * sum / static_cast<double>(finite)};
}

std::optional<Difference> compare(const Tensor& got, const Tensor& want, Tolerance tolerance) {
  std::optional<Difference> difference;
  for (int64_t n = 0, size = want.size(); n < size; ++n) {
    if (matches(got.get(n), want.get(n), tolerance)) continue;
    if (!difference) difference = Difference{0, n, got.get(n), want.get(n)};
    ++difference->count;
  }
  return difference;
}

std::string format_value(Scalar value) {
  if (value.dtype == DType::Bool) return value.bits != 0 ? "True" : "False";
  if (value.dtype == DType::UInt64) return std::to_string(value.bits);
  if (value.dtype == DType::Float64) return fmt::format("{}", value.as_double());
  if (is_float(value.dtype)) return fmt::format("{}", static_cast<float>(value.as_double()));
  return std::to_string(value.as_int());
}

}  // namespace tilec
