#pragma once

#include <string>
#include <vector>

#include "tilec/runtime/signature.h"

// The inputs that stages are run on. All of them follow from the module, the arguments and a seed.

namespace tilec {

enum class Scale : uint8_t {
  Given,
  Integers,  ///< small whole numbers, whose sums are exact in any order
  Positive,  ///< from 1/64 to 2, for kernels that take roots and logarithms
  Large,     ///< as large as sums of their products allow
  Wide,      ///< of every magnitude that the type has, and near the program's own constants
};

struct InputSet {
  Scale scale = Scale::Given;
  Arguments arguments;
};

/// "large values", to follow "on".
std::string_view name_of(Scale scale);

/// Arguments of the right kinds and shapes, with every run-time size `size`. Their values mean nothing.
Arguments placeholder_arguments(const Module& module, int64_t size);

/// The integer parameters whose values may reach an address, a loop bound, a divisor, a shift count or the metadata
/// of a sparse gemm.
std::vector<std::string> steering_parameters(const Module& module);

/// The given arguments, and a set for each other scale. Sizes stay as they are, and so do scalars and steering tensors,
/// unless they are among `placeholders`, the parameters that are drawn in the first set too.
std::vector<InputSet> draw_input_sets(const Module& module, const Arguments& given,
                                      const std::vector<std::string>& placeholders, uint64_t seed);

/// A copy in which each element of each float tensor has moved up or down by the share `amount`, or by one unit in the
/// last place if that is more. `amount` becomes the largest share that was used.
Arguments perturbed(const Arguments& arguments, double& amount, uint64_t seed);

/// The bits of a float's significand, the leading one included.
int digits_of(DType dtype);

}  // namespace tilec
