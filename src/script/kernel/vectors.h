#pragma once

#include "src/script/kernel/trace.h"

// Vector dtypes exist only while a kernel is traced. A value of one is a Vector of scalar expressions, and a buffer of
// one holds scalars, with a last axis that is longer by the number of lanes. In the IR, work on a vector is a
// vectorised loop.

namespace tilec::script {

inline constexpr int64_t kMostLanes = 64;

/// A dtype of the language. A scalar one has one lane.
struct ElementType {
  DType lane = DType::Float32;
  int64_t lanes = 1;
};

/// Nothing unless the name is that of a vector dtype, such as "float16x2".
std::optional<ElementType> parse_vector_type(std::string_view name);
std::vector<std::string> vector_type_names();
ElementType element_type_of(Evaluator& ev, const Value& dtype);
/// The argument "dtype".
ElementType element_type_of(Evaluator& ev, Args args, ElementType otherwise);
Value dtype_value(Evaluator& ev, ElementType type);

// Buffers.
ElementType element_type_of(const Evaluator& ev, const Buffer& buffer);
/// A shape in elements of `type`, counted in lanes.
Exprs shape_in_lanes(Exprs shape, ElementType type);
Exprs strides_in_lanes(Evaluator& ev, Exprs strides, ElementType type);
/// The extents of a buffer or a region, counted in its elements.
Exprs shape_in_elements(const Evaluator& ev, const T::Tile& tile);
/// Records the type of a buffer that was made with `shape_in_lanes`.
Value typed_buffer(Evaluator& ev, const Buffer& buffer, ElementType type);

// Values.
/// With one lane it is a scalar.
Value make_vector(Evaluator& ev, Exprs lanes);
/// The neighbours that start at an element.
Value vector_at(Evaluator& ev, const T::Tile& first, int64_t lanes);
/// Whether it is a vector, or a slice that can stand for one.
bool has_lanes(const Value& value);
/// A scalar has one, and a local array of one axis has its elements.
Exprs lanes_of(Evaluator& ev, const Value& value);
/// Applies `operation` to each lane of the operands that have lanes, and to all of the others.
Value lane_by_lane(Evaluator& ev, const Values& operands, FunctionRef<Value(const Values&)> operation);
/// The result of a call that makes a vector, or that applies a function of scalars to one.
std::optional<Value> call_with_lanes(Evaluator& ev, const Value& callee, const Invocation& call);
/// The same bits in lanes of another width, the first lane in the lowest bits.
Value reinterpret_lanes(Evaluator& ev, const Value& value, ElementType type);
/// `base[items]`, where an index is a vector.
Value gather(Evaluator& ev, const Value& base, const Values& items);
/// Whether its lanes are still to be read, from its place in global or shared memory.
bool lies_in_memory(const Vector& vector);
/// A vector that later stores cannot change.
Value snapshot_lanes(Evaluator& ev, const std::string& name, const Vector& vector);
/// Stores a vector or a scalar in the elements that `target` reads.
void store_lanes(Evaluator& ev, const Vector& target, const Value& value);

}  // namespace tilec::script
