#pragma once

#include <optional>
#include <string>

#include "tilec/runtime/tensor.h"

namespace tilec {

/// A float `got` matches `want` if |got - want| <= atol + rtol * |want|. NaN matches NaN. Integers must be equal.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// The share of a value that reordered sums through `narrowest` may change.
double relative_tolerance(DType narrowest);
/// What reordered sums may change in values computed through `narrowest`, for results of about the size of `want`.
Tolerance default_tolerance(DType narrowest, const Tensor& want);

struct Difference {
  int64_t count;  ///< how many elements differ
  int64_t first;  ///< the row-major index of the first
  Scalar got;
  Scalar want;
};

/// Compares two host tensors of one shape.
std::optional<Difference> compare(const Tensor& got, const Tensor& want, Tolerance tolerance);

/// A value as a person reads it, with enough digits to tell it from its neighbours.
std::string format_value(Scalar value);

}  // namespace tilec
