#pragma once

#include "src/script/kernel/trace.h"

// Where the language takes a row of scalars for a vector: slices, and elements that a vector of indices names.

namespace tilec::script {

/// The names of the vector dtypes that a dialect lists. Other numbers of lanes work too.
std::vector<std::string> vector_type_names();

/// Whether it is a slice that can stand for a vector.
bool is_short_row(const Value& value);
/// Whether it is that, or a vector.
bool has_lanes(const Value& value);
/// The elements of a short slice, or of a local array of one axis.
Expr read_row(Evaluator& ev, const Value& row);
/// A scalar, a vector, or such a row.
Expr to_lanes(Evaluator& ev, const Value& value);

/// `T.float16x2(a, b)`. One scalar fills all the lanes, and one vector is converted.
Expr construct_vector(Evaluator& ev, DType dtype, const Values& parts);

/// What an element of that type gets when `value` is assigned to it.
Expr stored_value(Evaluator& ev, DType dtype, const Value& value);

/// `base[items]`, where an index is a vector.
Value gather(Evaluator& ev, const Value& base, const Values& items);
/// Stores a vector or a scalar in the elements that `gather` has read, by each thread that reaches it.
void scatter(Evaluator& ev, const Expr& elements, const Value& value, bool are_distinct);
/// The same for a slice.
void assign_slice(Evaluator& ev, const T::Tile& place, const Value& value);

/// An element of a buffer of vectors, as a region of a view of its lanes.
T::Tile as_row_of_lanes(Evaluator& ev, const T::Tile& element);

}  // namespace tilec::script
