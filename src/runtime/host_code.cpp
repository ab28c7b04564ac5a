#include "src/runtime/host_code.h"

#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr std::string_view kPrelude = R"(#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TL_OK = 0, TL_REFUSED = 1, TL_FAULT = 3, TL_UNAVAILABLE = 69 };

static _Thread_local char tl_message[512];

static int tl_fail(int status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(tl_message, sizeof tl_message, format, values);
  va_end(values);
  return status;
}

static inline int64_t tl_truncdiv(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
static inline int64_t tl_truncmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
static inline int tl_rounds_up(int64_t a, int64_t b) { return tl_truncmod(a, b) != 0 && (a < 0) != (b < 0); }
static inline int64_t tl_floordiv(int64_t a, int64_t b) { return tl_truncdiv(a, b) - tl_rounds_up(a, b); }
static inline int64_t tl_floormod(int64_t a, int64_t b) { return tl_truncmod(a, b) + tl_rounds_up(a, b) * b; }
static inline uint64_t tl_udiv(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }
static inline uint64_t tl_umod(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }
static inline int64_t tl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tl_max(int64_t a, int64_t b) { return a < b ? b : a; }
static inline uint64_t tl_umin(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t tl_umax(uint64_t a, uint64_t b) { return a < b ? b : a; }

static inline int64_t tl_to_int(double x, int64_t most) {
  return isnan(x) ? 0 : x >= (double)most ? most : x <= (double)(-most - 1) ? -most - 1 : (int64_t)x;
}
static inline uint64_t tl_to_uint(double x, uint64_t most) { return !(x > 0) ? 0 : x >= (double)most ? most : (uint64_t)x; }

typedef union { uint32_t bits; float value; } tl_float32;
typedef union { uint64_t bits; double value; } tl_float64;

static inline double tl_rsqrt(double x) { return 1 / sqrt(x); }
static inline double tl_sigmoid(double x) { return 1 / (1 + exp(-x)); }
)";

/// The ops that are functions of doubles in C, with their names there if those differ.
constexpr std::pair<std::string_view, std::string_view> kFloatFunctions[] = {
    {"exp", ""},           {"exp2", ""},
    {"log", ""},           {"log2", ""},
    {"log10", ""},         {"log1p", ""},
    {"sqrt", ""},          {"tanh", ""},
    {"sin", ""},           {"cos", ""},
    {"tan", ""},           {"atan", ""},
    {"erf", ""},           {"floor", ""},
    {"ceil", ""},          {"trunc", ""},
    {"pow", ""},           {"fmod", ""},
    {"atan2", ""},         {"copysign", ""},
    {"isnan", ""},         {"isinf", ""},
    {"isfinite", ""},      {"round", "nearbyint"},
    {"abs", "fabs"},       {"round_away", "round"},
    {"rsqrt", "tl_rsqrt"}, {"sigmoid", "tl_sigmoid"},
};

Diagnostic not_on_host(const Span& span, std::string_view what) {
  return error(span, "an object file cannot compute {} outside T.Kernel", what).help("compute it inside the kernel");
}

std::string_view c_operator(BinaryOp op) {
  constexpr std::pair<BinaryOp, std::string_view> kOperators[] = {
      {BinaryOp::Add, "+"},    {BinaryOp::Sub, "-"},   {BinaryOp::Mul, "*"},    {BinaryOp::Div, "/"},
      {BinaryOp::BitAnd, "&"}, {BinaryOp::BitOr, "|"}, {BinaryOp::BitXor, "^"}, {BinaryOp::And, "&&"},
      {BinaryOp::Or, "||"},    {BinaryOp::Eq, "=="},   {BinaryOp::Ne, "!="},    {BinaryOp::Lt, "<"},
      {BinaryOp::Le, "<="},    {BinaryOp::Gt, ">"},    {BinaryOp::Ge, ">="}};
  const auto* found = std::ranges::find(kOperators, op, [](const auto& entry) { return entry.first; });
  return found != std::end(kOperators) ? found->second : "";
}

std::string_view c_function(BinaryOp op, DType dtype) {
  const bool is_signed = is_signed_int(dtype);
  switch (op) {
    case BinaryOp::Min: return is_float(dtype) ? "fmin" : is_signed ? "tl_min" : "tl_umin";
    case BinaryOp::Max: return is_float(dtype) ? "fmax" : is_signed ? "tl_max" : "tl_umax";
    case BinaryOp::FloorDiv: return is_signed ? "tl_floordiv" : "tl_udiv";
    case BinaryOp::FloorMod: return is_signed ? "tl_floormod" : "tl_umod";
    case BinaryOp::TruncDiv: return is_signed ? "tl_truncdiv" : "tl_udiv";
    default: return is_signed ? "tl_truncmod" : "tl_umod";
  }
}

}  // namespace

std::string c_type(DType dtype) {
  if (dtype == DType::Bool) return "_Bool";
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  return fmt::format("{}int{}_t", is_signed_int(dtype) ? "" : "u", bits_of(dtype));
}

std::string HostExpressions::prelude() { return std::string(kPrelude); }

std::string HostExpressions::declare(const Var& var) {
  const std::string name = fmt::format("v{}", names_++);
  bind(var, name);
  return c_type(var.dtype()) + " " + name;
}

std::string HostExpressions::from_bits(DType dtype, const std::string& bits) {
  if (is_float(dtype) && !is_narrow_float(dtype))
    return fmt::format("(tl_{}){{.bits = {}}}.value", name_of(dtype), bits);
  return fmt::format("({}){}", c_type(dtype), bits);
}

std::string HostExpressions::as_bits(const Expr& expr) const {
  const DType dtype = expr.dtype();
  if (is_float(dtype) && !is_narrow_float(dtype))
    return fmt::format("(tl_{}){{.value = {}}}.bits", name_of(dtype), (*this)(expr));
  return fmt::format("(uint{}_t){}", bits_of(dtype), (*this)(expr));
}

std::string HostExpressions::operator()(const Expr& expr) const {
  const HostExpressions& print = *this;
  if (const auto value = scalar_of(expr)) return from_bits(value->dtype, fmt::format("{}u", value->bits));
  if (const auto* var = expr.as<VarNode>()) {
    const auto found = code_.find(expr.get());
    if (found == code_.end())
      throw error(expr.span(), "the value of '{}' does not follow from the arguments", var->name);
    return found->second;
  }
  if (const auto* select = expr.as<Select>()) {
    return fmt::format("({} ? {} : {})", print(select->condition), print(select->true_value),
                       print(select->false_value));
  }
  const auto is_narrow = [](const Object& node) { return is_narrow_float(node.get()->dtype); };
  bool has_narrow_float = is_narrow(expr);
  for_each_child(expr, [&](const Object& operand) { has_narrow_float |= is_narrow(operand); });
  if (has_narrow_float) throw not_on_host(expr.span(), "with floats narrower than float32");

  std::string value;
  if (const auto* conversion = expr.as<Cast>()) {
    value = print_cast(*conversion);
  } else if (const auto* sign = expr.as<Unary>()) {
    const bool negates_truth = sign->op == UnaryOp::Not || sign->a.dtype() == DType::Bool;
    value = (negates_truth ? "!" : sign->op == UnaryOp::Neg ? "-" : "~") + print(sign->a);
  } else if (const auto* operation = expr.as<Binary>()) {
    value = print_binary(*operation);
  } else if (const auto* applied = expr.as<Call>()) {
    value = print_call(*applied, expr.span());
  } else {
    throw error(expr.span(), "outside T.Kernel, a value may depend only on scalar arguments and sizes");
  }
  return fmt::format("({})({})", c_type(expr.dtype()), value);
}

std::string HostExpressions::print_cast(const Cast& conversion) const {
  std::string value = (*this)(conversion.value);
  if (!is_float(conversion.value.dtype()) || !is_int(conversion.dtype)) return value;
  const bool is_signed = is_signed_int(conversion.dtype) || bits_of(conversion.dtype) < 32;
  return fmt::format("{}({}, {}{}_MAX)", is_signed ? "tl_to_int" : "tl_to_uint", value, is_signed ? "INT" : "UINT",
                     std::max(bits_of(conversion.dtype), 32));
}

std::string HostExpressions::print_binary(const Binary& operation) const {
  const std::string a = (*this)(operation.a);
  const std::string b = (*this)(operation.b);
  const DType dtype = operation.a.dtype();
  if (operation.op == BinaryOp::Shl) return fmt::format("(uint64_t){} << tl_umin({}, 63)", a, b);
  if (operation.op == BinaryOp::Shr) {
    return fmt::format("({}){} >> tl_umin({}, 63)", is_signed_int(dtype) ? "int64_t" : "uint64_t", a, b);
  }
  const std::string_view symbol = c_operator(operation.op);
  if (!symbol.empty()) return fmt::format("{} {} {}", a, symbol, b);
  return fmt::format("{}({}, {})", c_function(operation.op, dtype), a, b);
}

std::string HostExpressions::print_call(const Call& applied, const Span& span) const {
  const std::string& op = applied.op->name;
  if (op == "reinterpret") return from_bits(applied.dtype, as_bits(applied.args[0]));
  if (op == "popcount") return fmt::format("__builtin_popcountll({})", as_bits(applied.args[0]));
  if (op == "clz") {
    return fmt::format("{0} == 0 ? {1} : __builtin_clzll({0}) - (64 - {1})", as_bits(applied.args[0]),
                       bits_of(applied.dtype));
  }
  std::string operands;
  for (const Expr& operand : applied.args) operands += (operands.empty() ? "" : ", ") + (*this)(operand);
  if (op == "abs" && !is_float(applied.dtype)) return fmt::format("{0} < 0 ? -{0} : {0}", operands);
  if (op == "fma") return fmt::format("{}({})", applied.dtype == DType::Float32 ? "fmaf" : "fma", operands);
  const auto* known = std::ranges::find(kFloatFunctions, op, [](const auto& entry) { return entry.first; });
  if (known == std::end(kFloatFunctions)) throw not_on_host(span, "T." + op);
  return fmt::format("{}({})", known->second.empty() ? known->first : known->second, operands);
}

}  // namespace tilec
