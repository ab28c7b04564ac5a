#pragma once

#include <functional>

#include "src/arith/facts.h"
#include "tilec/ir/target.h"

// A *legal* expression is one that an emitter prints with the target's own operators:
//
// - A float narrower than float32 is only moved, reinterpreted, or converted to or from float32.
// - A float is cast to no integer of fewer than 32 bits, and nothing is cast to bool.
// - Integers are divided towards zero, and bits are counted in 32 or 64. Bools have only logic and equality.
// - There is no `sigmoid`, and no `abs` of an integer.
//
// What the target cannot do in that way is a call of a routine; see "passes/scalars/routines.h".

namespace tilec {

/// What a target's own operators do as the IR defines it.
struct ScalarRules {
  /// Asked of casts between float32 and a narrower float, and of those from a float to an integer, which saturate.
  std::function<bool(DType from, DType to)> converts = [](DType, DType) { return true; };
  /// Whether `%` is defined for negative operands.
  bool has_signed_remainder = true;
  /// In which `fma` of narrow floats is computed.
  DType fused_type = DType::Float32;
};

/// A Backend that is also one of these gives its rules to LegalizeScalars.
class ScalarSupport {
 public:
  virtual ~ScalarSupport() = default;
  virtual ScalarRules scalar_rules(const Target& target) const = 0;
};

/// An expression of the same value that is a step nearer to being legal, or null if the node on top of `value` is. An
/// emitter applies it to whatever it prints, which serves for the expressions that it builds itself.
Expr legal_form(const Expr& value, const ScalarRules& rules, const Facts& facts);

/// Whether it is a `//` or `%` by a power of two, whose legal form is a shift or a mask.
bool divides_by_power_of_two(const Expr& value);

}  // namespace tilec
