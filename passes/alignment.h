#pragma once

#include "src/arith/facts.h"

namespace tilec {

/// Whether the `width` elements from `indices` on, along the last axis, are adjacent in memory and start on a multiple
/// of their total size. The storage of a shared or local buffer starts on a vector boundary.
bool is_aligned_run(const Buffer& buffer, const Exprs& indices, int64_t width, const Facts& facts);

/// Whether that holds in every row of the buffer, for a run that starts at `column`.
bool is_aligned_in_every_row(const Buffer& buffer, const Expr& column, int64_t width, const Facts& facts);

}  // namespace tilec
