#include <algorithm>
#include <cmath>

#include "backends/cpu/emit/numbers.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"

namespace tilec::cpu {
namespace {

/// Ops, and the intrinsics that compute them exactly.
constexpr std::pair<std::string_view, std::string_view> kIntrinsics[] = {
    {"sqrt", "sqrt"},        {"floor", "floor"},       {"ceil", "ceil"}, {"trunc", "trunc"},    {"round", "nearbyint"},
    {"round_away", "round"}, {"copysign", "copysign"}, {"fma", "fma"},   {"popcount", "ctpop"},
};

/// Ops that the C library has under the same name.
constexpr std::string_view kLibraryFunctions[] = {"exp", "exp2", "log",  "log2", "log10", "log1p", "tanh", "sin",
                                                  "cos", "tan",  "atan", "erf",  "pow",   "fmod",  "atan2"};

Value sign_bit_of(const Value& narrow) {
  return narrow.code->constant({narrow.dtype, uint64_t{1} << (bits_of(narrow.dtype) - 1)});
}

Value divide(BinaryOp op, const Value& a, const Value& b) {
  const bool is_signed = is_signed_int(a.dtype);
  const Value is_minus_one = is_signed ? compare("eq", b, -1) : a.code->constant({DType::Bool, 0});
  const Value divisor = select(compare("eq", b, 0) | is_minus_one, b.like(1), b);
  const Value negative = a.like(0) - a;
  const Value quotient = select(is_minus_one, negative, a / divisor);
  const Value remainder = arithmetic(is_signed ? "srem" : "urem", a, divisor);
  const bool wants_quotient = op == BinaryOp::FloorDiv || op == BinaryOp::TruncDiv;
  if (!is_signed || op == BinaryOp::TruncDiv || op == BinaryOp::TruncMod) return wants_quotient ? quotient : remainder;

  const Value is_inexact = compare("ne", remainder, 0);
  const Value rounded_up = is_inexact & compare("lt", remainder ^ divisor, 0);
  return wants_quotient ? select(rounded_up, quotient - 1, quotient)
                        : select(rounded_up, remainder + divisor, remainder);
}

Value extreme(std::string_view which, const Value& a, const Value& b) {
  if (is_float(a.dtype)) return intrinsic(std::string(which) + "num", {a, b});
  return intrinsic((is_signed_int(a.dtype) ? "s" : "u") + std::string(which), {a, b});
}

/// In float64 and lane by lane.
Value call_library(std::string_view function, std::vector<Value> args, const Architecture& architecture) {
  Code& code = *args[0].code;
  const DType dtype = args[0].dtype;
  const int64_t lanes = std::ranges::max(args, {}, &Value::lanes).lanes;
  for (Value& arg : args) arg = emit_cast(DType::Float64, arg, architecture);
  Value result{&code, "poison", DType::Float64, lanes};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    std::vector<Value> scalars = args;
    for (Value& scalar : scalars) scalar = lane_of(scalar, lane);
    const Value one = code.call(std::string(function), DType::Float64, 1, scalars);
    result = with_lane(result, lane, one);
  }
  return emit_cast(dtype, result, architecture);
}

Value absolute(const Value& x) {
  if (is_narrow_float(x.dtype)) return (x | sign_bit_of(x)) ^ sign_bit_of(x);
  if (is_float(x.dtype)) return intrinsic("fabs", {x});
  if (!is_signed_int(x.dtype)) return x;
  const Value negative = x.like(0) - x;
  return select(compare("lt", x, 0), negative, x);
}

Value reinterpreted(DType dtype, const Value& x) {
  const Value bits = x.dtype == DType::Bool ? convert("zext", x, DType::UInt8) : x;
  return dtype == DType::Bool ? compare("ne", bits_as(DType::UInt8, bits), 0) : bits_as(dtype, bits);
}

}  // namespace

Value emit_unary(UnaryOp op, const Value& a) {
  if (a.dtype == DType::Bool) return negated(a);
  if (op == UnaryOp::Not) return compare("eq", a, 0);
  if (op == UnaryOp::BitNot) return a ^ a.code->constant(Scalar::from_int(a.dtype, -1));
  if (!negates_by_top_bit(a.dtype)) return emit_cast(a.dtype, emit_unary(op, emit_cast(DType::Float32, a, {})), {});
  if (is_narrow_float(a.dtype)) return a ^ sign_bit_of(a);
  return is_float(a.dtype) ? a.code->define(a.dtype, a.lanes, "fneg " + a.typed()) : a.like(0) - a;
}

Value emit_binary(BinaryOp op, const Value& a, const Value& b, const Architecture& architecture) {
  const bool is_logical = op == BinaryOp::And || op == BinaryOp::Or || is_comparison(op);
  if (is_narrow_float(a.dtype) || (a.dtype == DType::Bool && !is_logical)) {
    const DType wide = is_float(a.dtype) ? DType::Float32 : DType::UInt8;
    const Value left = emit_cast(wide, a, architecture);
    const Value result = emit_binary(op, left, emit_cast(wide, b, architecture), architecture);
    return is_comparison(op) ? result : emit_cast(a.dtype, result, architecture);
  }
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a - b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div: return a / b;
    case BinaryOp::Min: return extreme("min", a, b);
    case BinaryOp::Max: return extreme("max", a, b);
    case BinaryOp::And:
    case BinaryOp::BitAnd: return a & b;
    case BinaryOp::Or:
    case BinaryOp::BitOr: return a | b;
    case BinaryOp::BitXor: return a ^ b;
    case BinaryOp::Shl: return a << (b & (bits_of(a.dtype) - 1));
    case BinaryOp::Shr: return a >> (b & (bits_of(a.dtype) - 1));
    case BinaryOp::Eq: return compare("eq", a, b);
    case BinaryOp::Ne: return compare("ne", a, b);
    case BinaryOp::Lt: return compare("lt", a, b);
    case BinaryOp::Le: return compare("le", a, b);
    case BinaryOp::Gt: return compare("gt", a, b);
    case BinaryOp::Ge: return compare("ge", a, b);
    default: return divide(op, a, b);
  }
}

Value emit_math(std::string_view op, DType result, std::vector<Value> args, const Architecture& architecture) {
  if (args.empty()) return {};
  const Value x = args[0];
  if (op == "reinterpret") return reinterpreted(result, x);
  if (op == "abs" && negates_by_top_bit(x.dtype)) return absolute(x);
  if (is_narrow_float(x.dtype)) {
    const DType wide = op == "fma" ? DType::Float64 : DType::Float32;  // a fused sum is rounded once
    for (Value& arg : args) arg = emit_cast(wide, arg, architecture);
    const Value value = emit_math(op, result, std::move(args), architecture);
    return value ? emit_cast(result, value, architecture) : value;
  }
  if (op == "isnan") return compare("ne", x, x);
  if (op == "isinf") return compare("eq", absolute(x), HUGE_VAL);
  if (op == "isfinite") return compare("lt", absolute(x), HUGE_VAL);
  if (op == "rsqrt") return x.like(1) / intrinsic("sqrt", {x});
  if (op == "sigmoid") return x.like(1) / (emit_math("exp", x.dtype, {emit_unary(UnaryOp::Neg, x)}, architecture) + 1);
  if (op == "clz")
    return x.code->call("llvm.ctlz." + mangled(x.dtype, x.lanes), x.dtype, x.lanes,
                        {x, x.code->constant({DType::Bool, 0})});
  for (const auto& [name, llvm_name] : kIntrinsics) {
    if (name == op) return intrinsic(llvm_name, std::move(args));
  }
  if (Value value = x.dtype == DType::Float32 ? emit_elementary(op, x) : Value()) return value;
  return std::ranges::count(kLibraryFunctions, op) > 0 ? call_library(op, std::move(args), architecture) : Value();
}

}  // namespace tilec::cpu
