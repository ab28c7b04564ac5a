#include "backends/webgpu/module/javascript.h"

#include <algorithm>
#include <cmath>

#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"

namespace tilec::webgpu {
namespace {

/// In the order of BinaryOp. A word is a function.
constexpr std::string_view kOperators[] = {"+",   "-",   "*",   "/", "floorDiv", "floorMod", "truncDiv", "truncMod",
                                           "min", "max", "&",   "|", "^",        "<<",       ">>",       "&&",
                                           "||",  "===", "!==", "<", "<=",       ">",        ">="};
static_assert(std::size(kOperators) == static_cast<size_t>(BinaryOp::Ge) + 1);

constexpr std::string_view kMathFunctions[] = {"exp", "log",  "log2",  "log10", "log1p", "sqrt",  "tanh", "sin", "cos",
                                               "tan", "atan", "atan2", "floor", "ceil",  "trunc", "pow",  "abs"};

/// Wraps or rounds an exact result.
std::string as_type(DType dtype, const std::string& exact) {
  if (is_int(dtype))
    return fmt::format("BigInt.as{}N({}, {})", is_signed_int(dtype) ? "Int" : "Uint", bits_of(dtype), exact);
  return (dtype == DType::Float32 ? "Math.fround(" : "(") + exact + ")";
}

std::string literal(Scalar value) {
  if (value.dtype == DType::Bool) return value.bits != 0 ? "true" : "false";
  if (is_int(value.dtype))
    return is_signed_int(value.dtype) ? fmt::format("{}n", value.as_int()) : fmt::format("{}n", value.bits);
  const double real = value.as_double();
  return std::isfinite(real) ? fmt::format("{}", real) : std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity";
}

}  // namespace

std::string js_string(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char letter : text) {
    const bool is_control = static_cast<unsigned char>(letter) < ' ' && (letter != '\n' || quote != '`');
    const bool is_special = is_control || letter == quote || letter == '\\' || letter == '$';
    quoted += is_special ? fmt::format("\\x{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return quoted + quote;
}

std::string JsExpressions::list(const Exprs& exprs) const {
  std::string text;
  for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + (*this)(expr);
  return text;
}

std::string JsExpressions::bits(const Expr& expr) const {
  return fmt::format("{}({})", is_float(expr.dtype()) ? "floatBits" : "BigInt", (*this)(expr)) +
         (is_signed_int(expr.dtype()) && bits_of(expr.dtype()) < 32
              ? fmt::format(" & {}n", (1 << bits_of(expr.dtype())) - 1)
              : "");
}

std::string JsExpressions::print_cast(const Cast& conversion) const {
  const DType to = conversion.dtype;
  const std::string value = (*this)(conversion.value);
  if (to == DType::Bool) return fmt::format("({} != 0)", value);
  if (is_float(to)) return as_type(to, fmt::format("Number({})", value));
  if (!is_float(conversion.value.dtype())) return as_type(to, fmt::format("BigInt({})", value));
  const DType whole = bits_of(to) < 32 ? DType::Int32 : to;
  return as_type(
      to, fmt::format("saturated({}, {}, {})", value, literal(lowest_value(whole)), literal(highest_value(whole))));
}

std::string JsExpressions::print_binary(const Binary& operation) const {
  const auto& [op, a, b] = operation;
  const std::string_view name = kOperators[static_cast<int>(op)];
  const std::string text = name[0] >= 'a' && name[0] <= 'z' ? fmt::format("{}({})", name, list({a, b}))
                                                            : fmt::format("{} {} {}", (*this)(a), name, (*this)(b));
  if (op >= BinaryOp::And) return "(" + text + ")";
  return a.dtype() == DType::Bool ? "Boolean(" + text + ")" : as_type(a.dtype(), text);
}

std::string JsExpressions::print_call(const Call& applied) const {
  const std::string& name = applied.op->name;
  const std::string args = list(applied.args);
  if (name == "abs" && is_int(applied.dtype))
    return (*this)(maximum(applied.args[0], is_signed_int(applied.dtype) ? -applied.args[0] : applied.args[0]));
  if (name == "exp2") return as_type(applied.dtype, fmt::format("Math.pow(2, {})", args));
  if (name == "rsqrt") return as_type(applied.dtype, fmt::format("1 / Math.sqrt({})", args));
  if (std::ranges::count(kMathFunctions, name) > 0)
    return as_type(applied.dtype, fmt::format("Math.{}({})", name, args));
  throw error({}, "an ES module cannot compute T.{} outside T.Kernel", name).help("move it into the kernel");
}

std::string JsExpressions::operator()(const Expr& expr) const {
  const DType dtype = expr.dtype();
  if (is_float(dtype) && bytes_of(dtype) < 4)
    throw error(expr.span(), "an ES module has no {} scalars outside T.Kernel", name_of(dtype)).help("use float32");
  if (const auto value = scalar_of(expr)) return literal(*value);
  if (expr.kind() == NodeKind::VarNode) return names_[expr] + '_';
  if (const auto* conversion = expr.as<Cast>()) return print_cast(*conversion);
  if (const auto* operation = expr.as<Binary>()) return print_binary(*operation);
  if (const auto* applied = expr.as<Call>()) return print_call(*applied);
  if (const auto* operation = expr.as<Unary>()) {
    const char sign = dtype == DType::Bool ? '!' : operation->op == UnaryOp::Neg ? '-' : '~';
    return as_type(dtype, fmt::format("{}({})", sign, (*this)(operation->a)));
  }
  const auto* choice = expr.as<Select>();
  if (choice == nullptr)
    throw error(expr.span(), "outside T.Kernel, a value may depend only on scalar arguments and sizes");
  return fmt::format("({} ? {} : {})", (*this)(choice->condition), (*this)(choice->true_value),
                     (*this)(choice->false_value));
}

}  // namespace tilec::webgpu
