#pragma once

#include <vector>

#include "tilec/ir/module.h"

namespace tilec {

/// The least precise float that values pass through. Matrix units may compute float32 with float16's digits.
DType narrowest_float(const Module& module, bool on_matrix_units);

/// Where the results of a program may rightly differ from one stage to the next.
struct Precision {
  Precision(const Module& module, bool on_matrix_units);

  /// The least precise float that anything is rounded to. An input that is only read or moved is exact.
  DType narrowest = DType::Float64;
  /// Whether it has sums whose order a pass may choose.
  bool has_sums = false;
  /// For each parameter, whether it follows from float sums in the order in which threads happen to run.
  std::vector<bool> is_atomic_sum;
  /// Whether an atomic's old value is used, so that the order of threads may decide what goes where.
  bool uses_old_values = false;
  /// Whether it names an infinity, so that an infinite result need not be an overflow.
  bool has_infinity = false;
};

}  // namespace tilec
