#pragma once

#include "tilec/ir/expr.h"

// Layouts as index arithmetic. `thread` is the thread's number within the block.

namespace tilec {

/// The value of each digit of `number`, least significant first.
Exprs digit_values(const std::vector<Digit>& digits, const Expr& number);

/// The element in register `reg` of `thread`. It may be padding.
Exprs element_in(const FragmentLayout& layout, const Expr& thread, const Expr& reg);
/// The register in which the holders of `element` keep it.
Expr register_for(const FragmentLayout& layout, const Exprs& element);
/// Of the threads that hold `element`, the one that is the same replica as `thread`.
Expr holder_for(const FragmentLayout& layout, const Exprs& element, const Expr& thread);

/// Whether `element`, which element_in gave, is no padding.
Expr is_real(const FragmentLayout& layout, const Exprs& element);
/// Whether `thread` is one of the layout's threads.
Expr takes_part(const FragmentLayout& layout, const Expr& thread);
/// Whether `thread` is the first of the threads that hold the same elements.
Expr is_first_replica(const FragmentLayout& layout, const Expr& thread);

/// What SharedLayout::offset computes.
Expr offset_in(const SharedLayout& layout, const std::vector<int64_t>& shape, const Exprs& index);

}  // namespace tilec
