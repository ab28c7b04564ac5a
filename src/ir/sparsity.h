#pragma once

#include "tilec/support/dtype.h"

// The metadata of a sparse Gemm.

namespace tilec {

/// The bits of metadata for each element of that type that is kept.
constexpr int64_t metadata_bits(DType element) { return bits_of(element) == 32 ? 4 : 2; }

/// The depth that kept element `k` has in the dense matrix, given the metadata from its own bits up.
template <class Number>
Number dense_depth(DType element, const Number& k, const Number& bits) {
  return metadata_bits(element) == 4 ? k * 2 + (bits >> 1 & 1) : (k >> 1) * 4 + (bits & 3);
}

}  // namespace tilec
