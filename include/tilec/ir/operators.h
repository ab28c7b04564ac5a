#pragma once

#include <optional>

#include "tilec/ir/expr.h"
#include "tilec/support/scalar.h"

// Expressions by the language's rules: operands are promoted to one type, constants fold, and so do integer
// identities such as `x * 1`. A scalar that meets a vector stands for all its lanes. A misuse throws a Diagnostic
// without a place, which the caller may locate.

namespace tilec {

Expr constant(Scalar value, const Span& span = {});
Expr make_int(DType dtype, int64_t value);
Expr make_float(DType dtype, double value);
Expr make_bool(bool value);
Expr make_string(std::string text);

/// The value of an IntImm or a FloatImm.
std::optional<Scalar> scalar_of(const Object& expr);
/// The value of an IntImm.
std::optional<int64_t> constant_of(const Object& expr);

/// The type in which two operands meet.
DType promote(DType a, DType b);

Expr cast(DType dtype, const Expr& value, const Span& span = {});
Expr unary(UnaryOp op, const Expr& a, const Span& span = {});
Expr binary(BinaryOp op, const Expr& a, const Expr& b, const Span& span = {});
Expr if_then_else(const Expr& condition, const Expr& true_value, const Expr& false_value, const Span& span = {});

/// The vectors and scalars of `parts`, end to end.
Expr make_vector(const Exprs& parts, const Span& span = {});
/// The chosen lanes of that. One lane is a scalar.
Expr shuffle(const Exprs& parts, std::vector<int64_t> lanes, const Span& span = {});
Expr extract_lane(const Expr& vector, const Expr& lane, const Span& span = {});

inline Expr operator-(const Expr& a) { return unary(UnaryOp::Neg, a); }
inline Expr logical_not(const Expr& a) { return unary(UnaryOp::Not, a); }

inline Expr operator+(const Expr& a, const Expr& b) { return binary(BinaryOp::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(BinaryOp::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(BinaryOp::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(BinaryOp::Div, a, b); }
inline Expr floordiv(const Expr& a, const Expr& b) { return binary(BinaryOp::FloorDiv, a, b); }
inline Expr floormod(const Expr& a, const Expr& b) { return binary(BinaryOp::FloorMod, a, b); }
Expr ceildiv(const Expr& a, const Expr& b);
inline Expr minimum(const Expr& a, const Expr& b) { return binary(BinaryOp::Min, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return binary(BinaryOp::Max, a, b); }

inline Expr operator&(const Expr& a, const Expr& b) { return binary(BinaryOp::BitAnd, a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return binary(BinaryOp::BitOr, a, b); }
inline Expr operator^(const Expr& a, const Expr& b) { return binary(BinaryOp::BitXor, a, b); }
inline Expr operator<<(const Expr& a, const Expr& b) { return binary(BinaryOp::Shl, a, b); }
inline Expr operator>>(const Expr& a, const Expr& b) { return binary(BinaryOp::Shr, a, b); }

// `==`, `!`, `&&` and `||` keep their C++ meaning on handles, so these have names.
inline Expr logical_and(const Expr& a, const Expr& b) { return binary(BinaryOp::And, a, b); }
inline Expr logical_or(const Expr& a, const Expr& b) { return binary(BinaryOp::Or, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return binary(BinaryOp::Eq, a, b); }
inline Expr not_equal(const Expr& a, const Expr& b) { return binary(BinaryOp::Ne, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return binary(BinaryOp::Lt, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return binary(BinaryOp::Le, a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return binary(BinaryOp::Gt, a, b); }
inline Expr operator>=(const Expr& a, const Expr& b) { return binary(BinaryOp::Ge, a, b); }

}  // namespace tilec
