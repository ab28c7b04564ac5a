#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "tilec/support/dtype.h"

namespace tilec {

/// The integers from `lo` to `hi`, both included. Arithmetic saturates, so the two extremes stand for "unbounded".
struct Interval {
  static constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  static constexpr int64_t kMin = -kMax;

  int64_t lo = kMin;
  int64_t hi = kMax;

  static Interval point(int64_t value) { return {std::max(value, kMin), std::max(value, kMin)}; }
  /// Every value of an integer or bool type.
  static Interval of(DType dtype);

  bool is_bounded() const { return lo > kMin && hi < kMax; }
  bool within(const Interval& other) const { return lo >= other.lo && hi <= other.hi; }
  /// Whether `dtype` holds every value, so that computing them cannot have wrapped.
  bool fits(DType dtype) const { return is_bounded() && within(of(dtype)); }

  Interval join(const Interval& other) const { return {std::min(lo, other.lo), std::max(hi, other.hi)}; }
  Interval meet(const Interval& other) const { return {std::max(lo, other.lo), std::min(hi, other.hi)}; }
};

Interval operator+(const Interval& a, const Interval& b);
Interval operator*(const Interval& a, const Interval& b);

}  // namespace tilec
