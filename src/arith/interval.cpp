#include "src/arith/interval.h"

namespace tilec {
namespace {

bool is_unbounded(int64_t end) { return end <= Interval::kMin || end == Interval::kMax; }

int64_t add_ends(int64_t a, int64_t b, int64_t if_unknown) {
  int64_t sum = 0;
  if (is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &sum)) return if_unknown;
  return std::max(sum, Interval::kMin);
}

int64_t multiply_ends(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? Interval::kMin : Interval::kMax;
  return std::max(product, Interval::kMin);
}

}  // namespace

Interval Interval::of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (!is_int(dtype) || bits_of(dtype) == 64) return {};
  const int64_t count = int64_t{1} << bits_of(dtype);
  return is_signed_int(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval operator+(const Interval& a, const Interval& b) {
  return {add_ends(a.lo, b.lo, Interval::kMin), add_ends(a.hi, b.hi, Interval::kMax)};
}

Interval operator*(const Interval& a, const Interval& b) {
  const auto [lo, hi] = std::minmax(
      {multiply_ends(a.lo, b.lo), multiply_ends(a.lo, b.hi), multiply_ends(a.hi, b.lo), multiply_ends(a.hi, b.hi)});
  return {lo, hi};
}

}  // namespace tilec
