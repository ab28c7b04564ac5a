#pragma once

#include "backends/cpu/architectures.h"
#include "backends/cpu/emit/code.h"
#include "tilec/ir/expr.h"

// The IR's arithmetic on scalars and vectors alike.

namespace tilec::cpu {

/// Converts as Scalar::cast does.
Value emit_cast(DType dtype, const Value& value, const Architecture& architecture);

Value emit_unary(UnaryOp op, const Value& a);
/// Never traps: an integer division by zero gives some value.
Value emit_binary(BinaryOp op, const Value& a, const Value& b, const Architecture& architecture);

/// Applies the Pure op of that name. Gives no value if there is no such function.
Value emit_math(std::string_view op, DType result, std::vector<Value> args, const Architecture& architecture);

/// exp, log, tanh and their kin on float32, in vector instructions. Gives no value for any other function.
Value emit_elementary(std::string_view op, const Value& x);

}  // namespace tilec::cpu
