#include "tilec/ir/operators.h"

#include <numeric>

#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec {
namespace {

/// Of two types, the one of higher rank wins.
int rank_of(DType dtype) {
  if (is_float(dtype))
    return 100 * (is_byte_float(dtype) ? format_of(dtype).width : bits_of(dtype)) + static_cast<int>(dtype);
  if (dtype == DType::Bool) return 0;
  return bits_of(dtype) + (is_unsigned_int(dtype) ? 1 : 0);
}

void require_number(const Expr& value, const Span& span) {
  if (value.dtype() == DType::Void) throw error(span, "this operand has no value");
  if (value.dtype() == DType::Handle) throw error(span, "an address or a string is not a number");
}

Diagnostic different_lanes(DType a, DType b, const Span& span) {
  return error(span, "these vectors have {} and {} lanes", lane_count(a), lane_count(b));
}

DType bools_like(DType dtype) { return vector_of(DType::Bool, lane_count(dtype)); }

void check_operand_type(BinaryOp op, DType dtype, const Span& span) {
  const bool divides = op >= BinaryOp::FloorDiv && op <= BinaryOp::TruncMod;
  const bool works_on_bits = op >= BinaryOp::BitAnd && op <= BinaryOp::Shr;
  if (is_float(dtype) && divides) {
    throw error(span, "'//' and '%' need integers, not {}", name_of(dtype)).help("for floats use T.floor(a / b)");
  }
  if (is_float(dtype) && works_on_bits) {
    throw error(span, "bit operations need integers, not {}", name_of(dtype)).help("use T.reinterpret to get the bits");
  }
  if (op == BinaryOp::Div && is_signed_int(dtype)) {
    throw error(span, "'/' is ambiguous between two {} values", name_of(dtype))
        .help("use '//' to round down, or cast one side to a float type");
  }
}

/// The result of an integer or bool operation that one constant operand decides, or null.
Expr fold_identity(BinaryOp op, const Expr& a, const Expr& b) {
  const std::optional<int64_t> x = constant_of(a);
  const std::optional<int64_t> y = constant_of(b);
  switch (op) {
    case BinaryOp::Add:
    case BinaryOp::BitOr:
    case BinaryOp::BitXor: return x == 0 ? b : y == 0 ? a : Expr();
    case BinaryOp::Sub:
    case BinaryOp::Shl:
    case BinaryOp::Shr: return y == 0 ? a : Expr();
    case BinaryOp::Mul: return x == 1 || y == 0 ? b : y == 1 || x == 0 ? a : Expr();
    case BinaryOp::FloorDiv:
    case BinaryOp::TruncDiv: return y == 1 ? a : Expr();
    case BinaryOp::FloorMod:
    case BinaryOp::TruncMod: return y == 1 ? make_int(a.dtype(), 0) : Expr();
    case BinaryOp::And: return x == 1 || y == 0 ? b : y == 1 || x == 0 ? a : Expr();
    case BinaryOp::Or: return x == 0 || y == 1 ? b : y == 0 || x == 1 ? a : Expr();
    default: return {};
  }
}

}  // namespace

Expr constant(Scalar value, const Span& span) {
  if (is_float(value.dtype)) return {FloatImm{value.dtype, value.as_double()}, span};
  return {IntImm{value.dtype, value.as_int()}, span};
}

Expr make_int(DType dtype, int64_t value) { return cast(dtype, constant(Scalar::from_int(lane_type(dtype), value))); }
Expr make_bool(bool value) { return IntImm{DType::Bool, value ? 1 : 0}; }
Expr make_string(std::string text) { return StringImm{std::move(text)}; }
Expr make_float(DType dtype, double value) {
  return cast(dtype, constant(Scalar::from_double(lane_type(dtype), value)));
}

std::optional<Scalar> scalar_of(const Object& expr) {
  if (const auto* integer = expr.as<IntImm>()) return Scalar::from_int(integer->dtype, integer->value);
  const auto* real = expr.as<FloatImm>();
  if (real == nullptr) return std::nullopt;
  // Conversion to float8 saturates, but some have infinities that a constant may name.
  const bool is_infinite = real->value == real->value * 2 && real->value != 0;
  if (is_infinite && is_byte_float(real->dtype) && has_infinity(real->dtype)) {
    const FloatFormat format = format_of(real->dtype);
    return Scalar{real->dtype, (real->value < 0 ? format.sign_bit() : 0) | (format.largest + 1)};
  }
  return Scalar::from_double(real->dtype, real->value);
}

std::optional<int64_t> constant_of(const Object& expr) {
  const auto* integer = expr.as<IntImm>();
  return integer != nullptr ? std::optional(integer->value) : std::nullopt;
}

DType promote(DType a, DType b) {
  return vector_of(rank_of(lane_type(a)) >= rank_of(lane_type(b)) ? a : b, std::max(lane_count(a), lane_count(b)));
}

Expr cast(DType dtype, const Expr& value, const Span& span) {
  if (value.dtype() == dtype) return value;
  require_number(value, span);
  if (dtype == DType::Void || dtype == DType::Handle) throw error(span, "cannot cast to {}", name_of(dtype));
  if (is_vector(value.dtype()) && !is_vector(dtype)) {
    throw error(span, "this is a vector of {} lanes, where one {} is needed", lane_count(value.dtype()), name_of(dtype))
        .help("choose a lane with T.extract_lane");
  }
  if (lane_count(dtype) != lane_count(value.dtype())) {
    if (is_vector(value.dtype())) throw different_lanes(value.dtype(), dtype, span);
    return {Cast{dtype, cast(lane_type(dtype), value, span)}, span};
  }
  if (const auto known = scalar_of(value)) return constant(known->cast(dtype), span);
  return {Cast{dtype, value}, span};
}

Expr unary(UnaryOp op, const Expr& a, const Span& span) {
  require_number(a, span);
  const DType lane = lane_type(a.dtype());
  if (op == UnaryOp::BitNot) check_operand_type(BinaryOp::BitXor, lane, span);
  if (op == UnaryOp::BitNot && lane == DType::Bool) op = UnaryOp::Not;
  Expr operand = a;
  if (op == UnaryOp::Not) operand = cast(bools_like(a.dtype()), a, span);
  if (op == UnaryOp::Neg && lane == DType::Bool) operand = cast(promote(a.dtype(), DType::Int32), a, span);
  if (const auto known = scalar_of(operand)) return constant(apply(op, *known), span);
  return {Unary{op, operand}, span};
}

Expr binary(BinaryOp op, const Expr& a, const Expr& b, const Span& span) {
  require_number(a, span);
  require_number(b, span);
  const DType common = promote(a.dtype(), b.dtype());
  DType dtype = op == BinaryOp::And || op == BinaryOp::Or ? DType::Bool : lane_type(common);
  const bool is_arithmetic = op <= BinaryOp::TruncMod || op == BinaryOp::Shl || op == BinaryOp::Shr;
  if (dtype == DType::Bool && is_arithmetic) dtype = DType::Int32;
  check_operand_type(op, dtype, span);
  if (op == BinaryOp::Div && !is_float(dtype)) op = BinaryOp::FloorDiv;

  const Expr left = cast(vector_of(dtype, lane_count(common)), a, span);
  const Expr right = cast(left.dtype(), b, span);
  if (op >= BinaryOp::FloorDiv && op <= BinaryOp::TruncMod && constant_of(right) == 0) {
    throw error(span, "integer division by zero");
  }
  const auto x = scalar_of(left);
  const auto y = scalar_of(right);
  if (x && y) return constant(apply(op, *x, *y), span);
  if (Expr folded = fold_identity(op, left, right)) return folded;
  return {Binary{op, left, right}, span};
}

Expr if_then_else(const Expr& condition, const Expr& true_value, const Expr& false_value, const Span& span) {
  require_number(true_value, span);
  require_number(false_value, span);
  const DType dtype = promote(promote(true_value.dtype(), false_value.dtype()), bools_like(condition.dtype()));
  const Expr test = cast(is_vector(condition.dtype()) ? bools_like(dtype) : DType::Bool, condition, span);
  if (const auto known = constant_of(test)) return cast(dtype, *known != 0 ? true_value : false_value, span);
  return {Select{test, cast(dtype, true_value, span), cast(dtype, false_value, span)}, span};
}

Expr make_vector(const Exprs& parts, const Span& span) {
  size_t count = 0;
  for (const Expr& part : parts) count += lane_count(part.dtype());
  std::vector<int64_t> lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return parts.size() == 1 ? parts[0] : shuffle(parts, std::move(lanes), span);
}

Expr shuffle(const Exprs& parts, std::vector<int64_t> lanes, const Span& span) {
  if (lanes.empty() || lanes.size() > kMostVectorLanes)
    throw error(span, "a vector has 2 to {} lanes, not {}", kMostVectorLanes, lanes.size());
  int64_t count = 0;
  for (const Expr& part : parts) {
    require_number(part, span);
    const DType first = lane_type(parts[0].dtype());
    if (lane_type(part.dtype()) != first)
      throw error(span, "the lanes of a vector cannot be both {} and {}", name_of(first),
                  name_of(lane_type(part.dtype())));
    count += lane_count(part.dtype());
  }
  for (const int64_t lane : lanes) {
    if (lane < 0 || lane >= count) throw error(span, "there is no lane {} among {}", lane, count);
  }
  if (lanes.size() > 1) return {Shuffle{parts, std::move(lanes)}, span};
  auto part = parts.begin();
  for (; lanes[0] >= lane_count(part->dtype()); ++part) lanes[0] -= lane_count(part->dtype());
  return is_vector(part->dtype()) ? extract_lane(*part, lanes[0], span) : *part;
}

Expr extract_lane(const Expr& vector, const Expr& lane, const Span& span) {
  if (!is_vector(vector.dtype())) throw error(span, "a scalar of {} has no lanes", name_of(vector.dtype()));
  const std::optional<int64_t> known = constant_of(lane);
  if (known && (*known < 0 || *known >= lane_count(vector.dtype())))
    throw error(span, "there is no lane {} among {}", *known, lane_count(vector.dtype()));
  if (const auto* chosen = vector.as<Shuffle>(); chosen != nullptr && known)
    return shuffle(chosen->parts, {chosen->lanes[*known]}, span);
  return {ExtractLane{vector, cast(DType::Int32, lane, span)}, span};
}

Expr ceildiv(const Expr& a, const Expr& b) { return floordiv(a + (b - 1), b); }

}  // namespace tilec
