#pragma once

#include <string_view>

#include "tilec/runtime/tensor.h"

// Whether strided tensors share memory. The answer is exact, except that it is yes for the rare strides that would take
// long to decide. No stride of an axis with several elements may be negative.

namespace tilec {

bool may_overlap(const Tensor& a, const Tensor& b);
/// Whether two elements of one tensor do, as those of a broadcast.
bool may_overlap_itself(const Tensor& tensor);

/// The same two as C, for object files: `tl_overlap` and `tl_overlaps_itself`, which take `tl_view`s.
std::string_view overlap_source();

}  // namespace tilec
