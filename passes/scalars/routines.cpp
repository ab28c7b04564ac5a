#include "passes/scalars/routines.h"

#include <cmath>

#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

using enum DType;
using Specials = FloatFormat::Specials;

// Of a float32.
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr int kInfinity = 0x7F800000;
constexpr int kQuietNan = 0x7FC00000;
constexpr int kLeastPower = 0x400000;  // 2^-127

Expr word(int64_t value) { return make_int(UInt32, value); }

Expr let(Routine& routine, const char* name, const Expr& value) {
  return routine.steps.emplace_back(value, Var(name, value.dtype())).var;
}

/// The bits of the float32 that a code stands for.
Expr widened_bits(Routine& routine, const Expr& code, const FloatFormat& format) {
  const Expr size = let(routine, "size", code & word(format.magnitude_mask()));
  const Expr placed = size << word(kMantissaBits - format.mantissa_bits);
  const Expr step = make_float(Float32, std::exp2(1 - format.bias - format.mantissa_bits));
  Expr bits = format.is_exponent_only() ? maximum(placed, word(kLeastPower))
                                        : if_then_else(size < word(1 << format.mantissa_bits),
                                                       reinterpret(UInt32, cast(Float32, cast(Int32, size)) * step),
                                                       placed + word((kBias - format.bias) << kMantissaBits));
  const auto give = [&](int special, const Expr& condition) {
    bits = if_then_else(condition, word(special), let(routine, "bits", bits));
  };
  if (format.largest < format.magnitude_mask()) give(kQuietNan, size > word(format.largest));
  if (format.specials == Specials::Ieee) give(kInfinity, equal(size, word(format.largest + 1)));
  if (format.specials == Specials::NanForMinus0) give(kQuietNan, equal(code, word(format.nan())));
  return format.is_exponent_only() ? bits : bits | ((code & word(format.sign_bit())) << word(32 - format.width));
}

Expr widening(Routine& routine, const Expr& x) {
  const Expr code = cast(UInt32, reinterpret(unsigned_like(x.dtype()), x));
  if (x.dtype() == BFloat16) return reinterpret(Float32, code << word(16));
  return reinterpret(Float32, widened_bits(routine, let(routine, "code", code), format_of(x.dtype())));
}

/// `digits` without its last `count` bits, to nearest even.
Expr shortened(const Expr& digits, const Expr& count) {
  return (digits + ((word(1) << (count - word(1))) - word(1)) + ((digits >> count) & word(1))) >> count;
}

/// The code of a float32 that is no NaN. It takes integers alone, since WGSL leaves the rounding of floats open.
Expr narrowed_code(Routine& routine, const Expr& bits, const Expr& size, const FloatFormat& format) {
  if (format.is_exponent_only()) {
    const Expr power = minimum((size + word((1 << kMantissaBits) - 1)) >> word(kMantissaBits), word(format.largest));
    return if_then_else(size <= word(kLeastPower), word(0), power);
  }
  const Expr surplus = word(kMantissaBits - format.mantissa_bits);
  if (format.bias == kBias) return shortened(bits, surplus);

  const Expr least_normal = word(kBias + 1 - format.bias);
  const Expr own = let(routine, "own", size >> word(kMantissaBits));
  const Expr exponent = let(routine, "exponent", maximum(own, least_normal));
  const Expr digits = let(routine, "digits", (size & word((1 << kMantissaBits) - 1)) | word(1 << kMantissaBits));
  const Expr dropped = let(routine, "dropped", minimum(exponent - own + surplus, word(31)));
  const Expr unlimited = ((exponent - least_normal) << word(format.mantissa_bits)) + shortened(digits, dropped);
  const Expr magnitude = let(routine, "magnitude", minimum(unlimited, word(format.overflow())));
  const Expr code = magnitude | ((bits >> word(31)) << word(format.width - 1));
  return format.specials == Specials::NanForMinus0 ? if_then_else(equal(magnitude, word(0)), word(0), code) : code;
}

Expr narrowing(Routine& routine, const Expr& x, DType to) {
  const FloatFormat format = format_of(to);
  const Expr bits = let(routine, "bits", reinterpret(UInt32, x));
  const Expr size = let(routine, "size", bits & word(INT32_MAX));
  const Expr code = let(routine, "code", narrowed_code(routine, bits, size, format));
  return reinterpret(to, cast(unsigned_like(to), if_then_else(size > word(kInfinity), word(format.nan()), code)));
}

Expr saturation(const Expr& x, DType to) {
  const double beyond = std::ldexp(1.0, bits_of(to) - (is_signed_int(to) ? 1 : 0));
  const Expr is_low = x <= make_float(x.dtype(), is_signed_int(to) ? -beyond : 0);
  const Expr limited = if_then_else(x >= make_float(x.dtype(), beyond), constant(highest_value(to)),
                                    if_then_else(is_low, constant(lowest_value(to)), cast(to, x)));
  return if_then_else(call("isnan", {x}), make_int(to, 0), limited);
}

Expr define_cast(Routine& routine, DType to) {
  const Expr x = routine.parameters[0];
  return is_int(to) ? saturation(x, to) : to == Float32 ? widening(routine, x) : narrowing(routine, x, to);
}

Expr define_odd_rounding(Routine& routine, DType /*to*/) {
  const Expr x = routine.parameters[0];
  const DType dtype = x.dtype();
  if (dtype == Float64) {
    const Expr nearest = let(routine, "nearest", cast(Float32, x));
    const Expr back = let(routine, "back", cast(Float64, nearest));
    const Expr towards_zero = reinterpret(UInt32, nearest) - cast(UInt32, call("abs", {back}) > call("abs", {x}));
    return reinterpret(Float32, towards_zero | cast(UInt32, not_equal(back, x)));
  }
  // Dropping 12 bits at a time keeps from 12 to 24 of them.
  const auto number = [&](int64_t value) { return make_int(dtype, value); };
  const Expr size = is_signed_int(dtype) ? let(routine, "size", x ^ (x >> number(bits_of(dtype) - 1))) : x;
  Expr lost = number(0);
  for (int dropped = 12; dropped + 12 < bits_of(dtype); dropped += 12)
    lost = if_then_else(size >= number(int64_t{1} << (dropped + 12)), number((int64_t{1} << dropped) - 1), lost);
  lost = let(routine, "lost", lost);
  return cast(Float32, (x | ((x & lost) + lost)) & unary(UnaryOp::BitNot, lost));
}

template <BinaryOp Division>
Expr define_division(Routine& routine, DType dtype) {
  const Expr a = routine.parameters[0];
  const Expr b = routine.parameters[1];
  const Expr zero = make_int(dtype, 0);
  const Expr quotient = let(routine, "quotient", binary(BinaryOp::TruncDiv, a, b));
  if (Division == BinaryOp::TruncMod) return a - quotient * b;
  const Expr rest = let(routine, "rest", a - quotient * b);
  const Expr went_up = logical_and(not_equal(rest, zero), (rest ^ b) < zero);
  return Division == BinaryOp::FloorDiv ? quotient - cast(dtype, went_up) : rest + if_then_else(went_up, b, zero);
}

Scalar evaluate_cast(DType to, std::span<const Scalar> args) { return args[0].cast(to); }

template <BinaryOp Division>
Scalar evaluate_division(DType /*dtype*/, std::span<const Scalar> args) {
  return apply(Division, args[0], args[1]);
}

/// An integer may keep fewer bits than a float32 has, so this has no other meaning than its definition.
Scalar evaluate_odd_rounding(DType to, std::span<const Scalar> args) {
  Routine routine{.parameters = {Var("x", args[0].dtype)}};
  routine.result = define_odd_rounding(routine, to);
  return routine.apply(args);
}

struct Definition {
  std::string_view op;
  size_t arguments;
  DType (*result)(std::span<const Expr>);
  Scalar (*evaluate)(DType, std::span<const Scalar>);
  Expr (*define)(Routine&, DType);
};

template <BinaryOp Division>
constexpr Definition division(std::string_view op) {
  return {op, 2, returns_first_type, evaluate_division<Division>, define_division<Division>};
}

constexpr Definition kDefinitions[] = {
    {"soft_cast", 1, nullptr, evaluate_cast, define_cast},
    {"round_to_odd", 1, [](std::span<const Expr>) { return Float32; }, evaluate_odd_rounding, define_odd_rounding},
    division<BinaryOp::FloorDiv>("soft_floordiv"),
    division<BinaryOp::FloorMod>("soft_floormod"),
    division<BinaryOp::TruncMod>("soft_truncmod"),
};

Scalar value_of(const Expr& expr, const std::vector<std::pair<Var, Scalar>>& known) {
  const auto operand = [&](const Expr& part) { return value_of(part, known); };
  if (const auto* conversion = expr.as<Cast>()) return operand(conversion->value).cast(conversion->dtype);
  if (const auto* step = expr.as<Unary>()) return apply(step->op, operand(step->a));
  if (const auto* step = expr.as<Binary>()) return apply(step->op, operand(step->a), operand(step->b));
  if (const auto* choice = expr.as<Select>())
    return operand(operand(choice->condition).bits != 0 ? choice->true_value : choice->false_value);
  if (const auto* applied = expr.as<Call>())
    return applied->op->evaluate(applied->dtype, std::array{operand(applied->args[0])});
  const auto var = std::ranges::find(known, expr.get(), [](const auto& entry) { return entry.first.get(); });
  return var != known.end() ? var->second : *scalar_of(expr);
}

}  // namespace

Scalar Routine::apply(std::span<const Scalar> arguments) const {
  std::vector<std::pair<Var, Scalar>> known;
  for (size_t n = 0; n < parameters.size(); ++n) known.emplace_back(parameters[n], arguments[n]);
  for (const Let& step : steps) known.emplace_back(step.var, value_of(step.value, known));
  return value_of(result, known);
}

std::vector<Op> routine_ops() {
  std::vector<Op> ops;
  for (const Definition& definition : kDefinitions) {
    ops.push_back({.name = std::string(definition.op),
                   .dialect = std::string(kRoutineDialect),
                   .args = std::vector(definition.arguments, ArgUse::Value),
                   .result = definition.result,
                   .evaluate = definition.evaluate});
  }
  return ops;
}

std::optional<Routine> routine_of(const Call& applied) {
  if (applied.op->dialect != kRoutineDialect) return std::nullopt;
  const Definition& definition = *std::ranges::find(kDefinitions, applied.op->name, &Definition::op);
  const DType from = applied.args[0].dtype();
  Routine routine{.name = definition.op == "soft_cast"
                              ? fmt::format("tl_{}_to_{}", name_of(from), name_of(applied.dtype))
                              : fmt::format("tl_{}_{}", definition.op, name_of(from))};
  for (const Expr& arg : applied.args)
    routine.parameters.emplace_back(routine.parameters.empty() ? "a" : "b", arg.dtype());
  routine.result = definition.define(routine, applied.dtype);
  return routine;
}

}  // namespace tilec
