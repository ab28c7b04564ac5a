#include "src/ir/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec {
namespace {

template <class Number>
bool compare(BinaryOp op, Number a, Number b) {
  switch (op) {
    case BinaryOp::Eq: return a == b;
    case BinaryOp::Ne: return a != b;
    case BinaryOp::Lt: return a < b;
    case BinaryOp::Le: return a <= b;
    case BinaryOp::Gt: return a > b;
    default: return a >= b;
  }
}

// A double has more than twice the precision of every narrower type, so rounding twice does no harm.
double apply_to_floats(BinaryOp op, double a, double b) {
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a - b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div: return a / b;
    case BinaryOp::Min: return std::fmin(a, b);
    case BinaryOp::Max: return std::fmax(a, b);
    default: throw internal_error("an integer operator was applied to floats");
  }
}

uint64_t divide(BinaryOp op, Scalar a, Scalar b) {
  const bool wants_quotient = op == BinaryOp::FloorDiv || op == BinaryOp::TruncDiv;
  if (b.bits == 0) return 0;
  if (!is_signed_int(a.dtype)) return wants_quotient ? a.bits / b.bits : a.bits % b.bits;
  const int64_t x = a.as_int();
  const int64_t y = b.as_int();
  if (y == -1) return wants_quotient ? 0 - static_cast<uint64_t>(x) : 0;
  switch (op) {
    case BinaryOp::FloorDiv: return floor_divide(x, y);
    case BinaryOp::FloorMod: return floor_modulo(x, y);
    case BinaryOp::TruncDiv: return x / y;
    default: return x % y;
  }
}

uint64_t apply_to_ints(BinaryOp op, Scalar a, Scalar b) {
  const bool is_signed = is_signed_int(a.dtype);
  const bool a_is_less = is_signed ? a.as_int() < b.as_int() : a.bits < b.bits;
  const uint64_t count = std::min<uint64_t>(b.bits, 63);
  switch (op) {
    case BinaryOp::Add: return a.bits + b.bits;
    case BinaryOp::Sub: return a.bits - b.bits;
    case BinaryOp::Mul: return a.bits * b.bits;
    case BinaryOp::Min: return a_is_less ? a.bits : b.bits;
    case BinaryOp::Max: return a_is_less ? b.bits : a.bits;
    case BinaryOp::And:
    case BinaryOp::BitAnd: return a.bits & b.bits;
    case BinaryOp::Or:
    case BinaryOp::BitOr: return a.bits | b.bits;
    case BinaryOp::BitXor: return a.bits ^ b.bits;
    case BinaryOp::Shl: return a.bits << count;
    case BinaryOp::Shr: return is_signed ? static_cast<uint64_t>(a.as_int() >> count) : a.bits >> count;
    case BinaryOp::Div: throw internal_error("a float operator was applied to integers");
    default: return divide(op, a, b);
  }
}

}  // namespace

Scalar apply(UnaryOp op, Scalar a) {
  if (op == UnaryOp::Not || a.dtype == DType::Bool) return {DType::Bool, a.bits == 0 ? 1U : 0U};
  if (is_float(a.dtype) && !negates_by_top_bit(a.dtype)) return Scalar::from_double(a.dtype, -a.as_double());
  if (is_float(a.dtype)) return {a.dtype, a.bits ^ (uint64_t{1} << (bits_of(a.dtype) - 1))};
  return Scalar::from_int(a.dtype, static_cast<int64_t>(op == UnaryOp::Neg ? 0 - a.bits : ~a.bits));
}

Scalar apply(BinaryOp op, Scalar a, Scalar b) {
  if (is_comparison(op)) {
    const bool holds = is_float(a.dtype)        ? compare(op, a.as_double(), b.as_double())
                       : is_signed_int(a.dtype) ? compare(op, a.as_int(), b.as_int())
                                                : compare(op, a.bits, b.bits);
    return {DType::Bool, holds ? 1U : 0U};
  }
  if (is_float(a.dtype)) return Scalar::from_double(a.dtype, apply_to_floats(op, a.as_double(), b.as_double()));
  return Scalar::from_int(a.dtype, static_cast<int64_t>(apply_to_ints(op, a, b)));
}

BinaryOp binary_op_of(Combiner combiner) {
  switch (combiner) {
    case Combiner::Sum: return BinaryOp::Add;
    case Combiner::Max: return BinaryOp::Max;
    case Combiner::Min: return BinaryOp::Min;
    case Combiner::BitAnd: return BinaryOp::BitAnd;
    case Combiner::BitOr: return BinaryOp::BitOr;
    default: return BinaryOp::BitXor;
  }
}

Scalar identity_of(Combiner combiner, DType dtype) {
  switch (combiner) {
    case Combiner::Max: return has_infinity(dtype) ? Scalar::from_double(dtype, -HUGE_VAL) : lowest_value(dtype);
    case Combiner::Min: return is_float(dtype) ? Scalar::from_double(dtype, HUGE_VAL) : highest_value(dtype);
    case Combiner::BitAnd: return Scalar::from_int(dtype, -1);
    default: return Scalar::from_int(dtype, 0);
  }
}

}  // namespace tilec
