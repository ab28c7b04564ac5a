#pragma once

#include "backends/cpu/architectures.h"
#include "backends/cpu/emit/code.h"
#include "passes/scalars/legal_forms.h"
#include "tilec/support/function_ref.h"

// The IR's arithmetic on scalars and vectors alike.

namespace tilec::cpu {

/// What the emitter writes with no help.
ScalarRules emitter_rules(const Architecture& architecture);

/// A Cast, a Unary, a Binary or a call of a Pure op, where `operand` gives the value of any other expression. It never
/// traps: an integer division by zero gives some value. There is no value for an op that the CPU lacks.
Value emit_operation(const Expr& operation, FunctionRef<Value(const Expr&)> operand, const Architecture& architecture);

/// The same for operands that have their values.
Value emit_cast(DType dtype, const Value& value, const Architecture& architecture);
Value emit_binary(BinaryOp op, const Value& a, const Value& b, const Architecture& architecture);

/// A legal cast, as one instruction or a few.
Value converted(DType dtype, const Value& value);
Value reinterpreted(DType dtype, const Value& value);

/// exp, log, tanh and their kin on float32, in vector instructions. Gives no value for any other function.
Value emit_elementary(std::string_view op, const Value& x);

}  // namespace tilec::cpu
