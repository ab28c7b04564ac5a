#pragma once

#include "tilec/ir/expr.h"

// The lanes of vectors, as scalars. Where a reinterpretation changes the width of the lanes, they are made of two forms
// that keep a vector type: a *split* is a lane of one scalar's bits, and a *join* is the bits of several as one scalar.

namespace tilec {

/// Of an expression or a buffer; Void for any other node.
DType dtype_of(const Object& node);

/// One lane of a vector that no buffer or variable holds. A scalar stands for all lanes.
Expr lane_of(const Expr& vector, const Expr& lane);
Exprs all_lanes(const Expr& vector);

/// One expression of `lane` that gives each of the scalars in turn, or null if they differ in more than integers that
/// rise by even steps.
Expr in_one_expression(const Exprs& scalars, const Expr& lane);

/// Lane `lane` of the bits of `whole`, in lanes of `part`.
Expr split(const Expr& whole, DType part, const Expr& lane);
/// The scalar that `value` is a split of, or null.
Expr whole_of_split(const Expr& value);
/// The scalars that `value` is a join of, or none.
Exprs parts_of_join(const Expr& value);

}  // namespace tilec
