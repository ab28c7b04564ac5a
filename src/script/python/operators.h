#pragma once

#include "src/script/python/evaluator.h"

// What arithmetic and comparisons share.

namespace tilec::script {

/// Calls a method such as `__add__`. Nothing if the object has none, or if it gives NotImplemented.
std::optional<Value> try_special(Evaluator& ev, const Value& object, std::string_view name, const Value& operand);
Value device_operation(Evaluator& ev, ast::Operator op, const Value& a, const Value& b);
/// Nothing unless one of the operands is an Unknown.
std::optional<Value> unknown_operation(Evaluator& ev, const Value& a, const Value& b);

}  // namespace tilec::script
