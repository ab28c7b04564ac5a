#pragma once

#include <optional>

#include "tilec/ir/op.h"
#include "tilec/ir/stmt.h"

// Scalar operations that a target has no instruction for. Each is an op, and is defined once, in operations that every
// target has:
//
//     soft_cast(x, dtype=)   between float32 and a narrower float, or from a float to an integer of 32 or 64 bits
//     round_to_odd(x)        a float32 whose last bit is set if any was lost, so that rounding it again rounds once
//     soft_floordiv(a, b), soft_floormod(a, b), soft_truncmod(a, b)   on integers that may be negative

namespace tilec {

inline constexpr std::string_view kRoutineDialect = "routines";

std::vector<Op> routine_ops();

/// A function for an emitter to print as it stands. Its casts to integers are never used out of range.
struct Routine {
  std::string name;
  Vars parameters;
  std::vector<Let> steps;
  Expr result;

  Scalar apply(std::span<const Scalar> arguments) const;
};

/// Nothing unless the call is of one of those ops.
std::optional<Routine> routine_of(const Call& applied);

}  // namespace tilec
