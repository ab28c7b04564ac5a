#include <algorithm>
#include <cmath>

#include "backends/cpu/emit/numbers.h"
#include "passes/scalars/routines.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cpu {
namespace {

/// Ops, and the intrinsics that compute them exactly.
constexpr std::pair<std::string_view, std::string_view> kIntrinsics[] = {
    {"sqrt", "sqrt"},        {"floor", "floor"},       {"ceil", "ceil"}, {"trunc", "trunc"},    {"round", "nearbyint"},
    {"round_away", "round"}, {"copysign", "copysign"}, {"fma", "fma"},   {"popcount", "ctpop"}, {"abs", "fabs"},
};

/// Ops that the C library has under the same name.
constexpr std::string_view kLibraryFunctions[] = {"exp", "exp2", "log",  "log2", "log10", "log1p", "tanh", "sin",
                                                  "cos", "tan",  "atan", "erf",  "pow",   "fmod",  "atan2"};

Value divide(BinaryOp op, const Value& a, const Value& b) {
  const bool is_signed = is_signed_int(a.dtype);
  const Value is_minus_one = is_signed ? compare("eq", b, -1) : a.code->constant({DType::Bool, 0});
  const Value divisor = select(compare("eq", b, 0) | is_minus_one, b.like(1), b);
  if (op == BinaryOp::TruncMod) return arithmetic(is_signed ? "srem" : "urem", a, divisor);
  const Value negative = a.like(0) - a;
  return select(is_minus_one, negative, a / divisor);
}

Value extreme(std::string_view which, const Value& a, const Value& b) {
  if (is_float(a.dtype)) return intrinsic(std::string(which) + "num", {a, b});
  return intrinsic((is_signed_int(a.dtype) ? "s" : "u") + std::string(which), {a, b});
}

/// In float64 and lane by lane.
Value call_library(std::string_view function, std::vector<Value> args) {
  Code& code = *args[0].code;
  const DType dtype = args[0].dtype;
  const int64_t lanes = std::ranges::max(args, {}, &Value::lanes).lanes;
  for (Value& arg : args) arg = converted(DType::Float64, arg);
  Value result{&code, "poison", DType::Float64, lanes};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    std::vector<Value> scalars = args;
    for (Value& scalar : scalars) scalar = lane_of(scalar, lane);
    const Value one = code.call(std::string(function), DType::Float64, 1, scalars);
    result = with_lane(result, lane, one);
  }
  return converted(dtype, result);
}

Value unary_value(UnaryOp op, const Value& a) {
  if (a.dtype == DType::Bool) return negated(a);
  if (op == UnaryOp::Not) return compare("eq", a, 0);
  if (op == UnaryOp::BitNot) return a ^ a.code->constant(Scalar::from_int(a.dtype, -1));
  return is_float(a.dtype) ? a.code->define(a.dtype, a.lanes, "fneg " + a.typed()) : a.like(0) - a;
}

Value binary_value(BinaryOp op, const Value& a, const Value& b) {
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

Value call_value(std::string_view op, DType result, std::vector<Value> args) {
  if (args.empty()) return {};
  const Value x = args[0];
  if (op == "reinterpret") return reinterpreted(result, x);
  if (op == "isnan") return compare("ne", x, x);
  if (op == "isinf") return compare("eq", intrinsic("fabs", {x}), HUGE_VAL);
  if (op == "isfinite") return compare("lt", intrinsic("fabs", {x}), HUGE_VAL);
  if (op == "rsqrt") return x.like(1) / intrinsic("sqrt", {x});
  if (op == "clz")
    return x.code->call("llvm.ctlz." + mangled(x.dtype, x.lanes), x.dtype, x.lanes,
                        {x, x.code->constant({DType::Bool, 0})});
  for (const auto& [name, llvm_name] : kIntrinsics) {
    if (name == op) return intrinsic(llvm_name, std::move(args));
  }
  if (Value value = x.dtype == DType::Float32 ? emit_elementary(op, x) : Value()) return value;
  return std::ranges::count(kLibraryFunctions, op) > 0 ? call_library(op, std::move(args)) : Value();
}

using Bindings = std::vector<std::pair<Var, Value>>;

/// An expression that reads no memory.
Value emit_formula(const Expr& formula, const Bindings& known, const Architecture& architecture) {
  const auto operand = [&](const Expr& part) { return emit_formula(part, known, architecture); };
  if (const auto number = scalar_of(formula)) return known.front().second.code->constant(*number);
  const auto var = std::ranges::find(known, formula.get(), [](const auto& entry) { return entry.first.get(); });
  if (var != known.end()) return var->second;
  const auto* choice = formula.as<Select>();
  if (choice == nullptr) return emit_operation(formula, operand, architecture);
  const Value holds = operand(choice->condition);
  const Value first = operand(choice->true_value);
  return select(holds, first, operand(choice->false_value));
}

Value inlined(const Routine& routine, const std::vector<Value>& args, const Architecture& architecture) {
  Bindings known;
  for (size_t n = 0; n < args.size(); ++n) known.emplace_back(routine.parameters[n], args[n]);
  for (const auto& [value, var] : routine.steps) known.emplace_back(var, emit_formula(value, known, architecture));
  return emit_formula(routine.result, known, architecture);
}

}  // namespace

Value emit_operation(const Expr& operation, FunctionRef<Value(const Expr&)> operand, const Architecture& architecture) {
  if (const Expr legal = legal_form(operation, emitter_rules(architecture), {})) return operand(legal);
  if (const auto* conversion = operation.as<Cast>()) return converted(conversion->dtype, operand(conversion->value));
  if (const auto* step = operation.as<Unary>()) return unary_value(step->op, operand(step->a));
  if (const auto* step = operation.as<Binary>()) {
    const Value a = operand(step->a);
    return binary_value(step->op, a, operand(step->b));
  }
  const Call& applied = *operation.as<Call>();
  std::vector<Value> args;
  args.reserve(applied.args.size());
  for (const Expr& arg : applied.args) args.push_back(operand(arg));
  const std::optional<Routine> routine = routine_of(applied);
  return routine ? inlined(*routine, args, architecture) : call_value(applied.op->name, applied.dtype, std::move(args));
}

Value emit_cast(DType dtype, const Value& value, const Architecture& architecture) {
  if (value.dtype == dtype) return value;
  const Var x("x", value.dtype);
  return emit_formula(Cast{dtype, x}, {{x, value}}, architecture);
}

Value emit_binary(BinaryOp op, const Value& a, const Value& b, const Architecture& architecture) {
  const Var x("x", a.dtype);
  const Var y("y", b.dtype);
  return emit_formula(Binary{op, x, y}, {{x, a}, {y, b}}, architecture);
}

}  // namespace tilec::cpu
