#include "backends/common/soft_float64.h"

#include "src/support/errors.h"
#include "tilec/ir/op.h"

namespace tilec {
namespace {

/// In the text of a function, W is the unsigned type of 64 bits, and @name a function of this table.
struct SoftFunction {
  std::string_view name;
  std::string_view result;
  std::string_view parameters;
  std::string_view body;
};

constexpr SoftFunction kFunctions[] = {
    {"size", "W", "W a", "return a << 1 >> 1;"},
    {"infinity", "W", "", "return (W)0x7ff << 52;"},
    {"nan", "W", "", "return (W)0xfff << 51;"},
    {"isnan", "bool", "W a", "return @size(a) > @infinity();"},
    {"isinf", "bool", "W a", "return @size(a) == @infinity();"},
    {"isfinite", "bool", "W a", "return @size(a) < @infinity();"},
    {"negate", "W", "W a", "return a ^ (W)1 << 63;"},
    {"top", "int", "W digits", R"(int top = 0;
  for (int step = 32; step > 0; step /= 2) top += digits >> (top + step) != 0 ? step : 0;
  return top;)"},
    // A finite value is its digits times two to its exponent.
    {"digits", "W", "W a", "return a << 12 >> 12 | (W)(@size(a) >> 52 != 0) << 52;"},
    {"exponent", "int", "W a", "return @size(a) >> 52 == 0 ? -1074 : (int)(@size(a) >> 52) - 1075;"},
    {"round", "W", "W sign, int exponent, W digits", R"(if (digits == 0) return sign << 63;
  const int unit = exponent + @top(digits) - 52 < -1074 ? -1074 : exponent + @top(digits) - 52;
  const int dropped = unit - exponent;
  if (unit > 971) return sign << 63 | @infinity();
  W kept = dropped <= 0 ? digits << -dropped : dropped < 64 ? digits >> dropped : 0;
  const W rest = dropped > 0 && dropped <= 64 ? digits << (64 - dropped) : 0;
  kept += rest > (W)1 << 63 || (rest == (W)1 << 63 && kept % 2 == 1);
  return sign << 63 | (((W)(unit + 1074) << 52) + kept);)"},
    {"add", "W", "W x, W y", R"(const W a = @size(x) < @size(y) ? y : x, b = @size(x) < @size(y) ? x : y;
  if (@isnan(a) || (@isinf(b) && a != b)) return @nan();
  if (@isinf(a)) return a;
  const int gap = @exponent(a) - @exponent(b);
  const W large = @digits(a) << 10, whole = @digits(b) << 10;
  const W small = gap > 62 ? (W)(whole != 0) : whole >> gap | (W)(whole >> gap << gap != whole);
  const W sum = (a ^ b) >> 63 != 0 ? large - small : large + small;
  return @round((sum == 0 ? a & b : a) >> 63, @exponent(a) - 10, sum);)"},
    {"sub", "W", "W a, W b", "return @add(a, @negate(b));"},
    {"mul", "W", "W a, W b", R"(const W sign = (a ^ b) >> 63;
  const bool has_zero = @size(a) == 0 || @size(b) == 0;
  if (!@isfinite(a) || !@isfinite(b)) return @isnan(a) || @isnan(b) || has_zero ? @nan() : sign << 63 | @infinity();
  if (has_zero) return sign << 63;
  const int i = 63 - @top(@digits(a)), j = 63 - @top(@digits(b));
  const W x = @digits(a) << i, y = @digits(b) << j, mask = 0xffffffffu;
  const W first = (x >> 32) * (y & mask) + ((x & mask) * (y & mask) >> 32);
  const W second = (x & mask) * (y >> 32) + (first & mask);
  const W high = (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);
  return @round(sign, @exponent(a) - i + @exponent(b) - j + 64, high | (W)(x * y != 0));)"},
    {"div", "W", "W a, W b", R"(const W sign = (a ^ b) >> 63;
  if (@isnan(a) || @isnan(b) || (@isinf(a) && @isinf(b)) || (@size(a) == 0 && @size(b) == 0)) return @nan();
  if (@isinf(a) || @size(b) == 0) return sign << 63 | @infinity();
  if (@isinf(b) || @size(a) == 0) return sign << 63;
  const int i = 52 - @top(@digits(a)), j = 52 - @top(@digits(b));
  const W divisor = @digits(b) << j;
  W rest = @digits(a) << i, quotient = 0;
  for (int bit = 0; bit <= 57; ++bit) {
    quotient = quotient * 2 + (W)(rest >= divisor);
    rest = (rest >= divisor ? rest - divisor : rest) * 2;
  }
  return @round(sign, @exponent(a) - i - @exponent(b) + j - 57, quotient | (W)(rest != 0));)"},
    {"rank", "W", "W a", "return a >> 63 != 0 ? ((W)1 << 63) - @size(a) : ((W)1 << 63) + a;"},
    {"eq", "bool", "W a, W b", "return !@isnan(a) && @rank(a) == @rank(b);"},
    {"ne", "bool", "W a, W b", "return !@eq(a, b);"},
    {"lt", "bool", "W a, W b", "return !@isnan(a) && !@isnan(b) && @rank(a) < @rank(b);"},
    {"le", "bool", "W a, W b", "return @lt(a, b) || @eq(a, b);"},
    {"gt", "bool", "W a, W b", "return @lt(b, a);"},
    {"ge", "bool", "W a, W b", "return @le(b, a);"},
    {"min", "W", "W a, W b", "return @eq(a, b) ? a | b : @isnan(a) || @lt(b, a) ? b : a;"},
    {"max", "W", "W a, W b", "return @eq(a, b) ? a & b : @isnan(a) || @lt(a, b) ? b : a;"},
    {"of_unsigned", "W", "W a", "return @round(0, 0, a);"},
    {"of_signed", "W", "W a", "return @round(a >> 63, 0, a >> 63 != 0 ? 0 - a : a);"},
    {"of_float", "W", "unsigned a", R"(const int field = (int)(a >> 23 & 0xff);
  if (field == 0xff) return a << 9 != 0 ? @nan() : (W)(a >> 31) << 63 | @infinity();
  return @round(a >> 31, field == 0 ? -149 : field - 150, a << 9 >> 9 | (unsigned)(field != 0) << 23);)"},
    // Saturates at `highest`, and at minus `lowest`.
    {"truncate", "W", "W a, W lowest, W highest", R"(const int exponent = @exponent(a);
  if (@isnan(a) || exponent < -63) return 0;
  const W size = exponent > 11 ? ~(W)0 : exponent >= 0 ? @digits(a) << exponent : @digits(a) >> -exponent;
  return a >> 63 != 0 ? 0 - (size < lowest ? size : lowest) : size < highest ? size : highest;)"},
};

std::string define(std::string_view name, CEmitter& out);

std::string expanded(std::string_view text, CEmitter& out) {
  std::string code;
  while (!text.empty()) {
    const size_t length = text[0] == '@' ? text.find('(') : 1;
    code += text[0] == '@'   ? define(text.substr(1, length - 1), out)
            : text[0] == 'W' ? out.type_name(DType::UInt64)
                             : std::string(1, text[0]);
    text.remove_prefix(length);
  }
  return code;
}

std::string define(std::string_view name, CEmitter& out) {
  const SoftFunction& soft = *std::ranges::find(kFunctions, name, &SoftFunction::name);
  const std::string body = expanded(soft.body, out);
  return out.function(expanded(soft.result, out), fmt::format("tl_f64_{}", name), expanded(soft.parameters, out), body);
}

std::string call_of(std::string_view name, const std::vector<std::string>& arguments, CEmitter& out) {
  return fmt::format("{}({})", define(name, out), comma_separated(arguments));
}

bool is_double(const Expr& value) { return value.dtype() == DType::Float64; }

/// To the nearest float32.
std::string narrowing_function(CEmitter& out) {
  const std::string wide = out.type_name(DType::UInt64);
  const std::string body =
      fmt::format(R"(const int exponent = (int)(bits >> 52 & 0x7ff) - 896;
  const {0} one = 1;
  const {0} digits = bits & ((one << 52) - 1);
  const {0} whole = exponent > -896 ? digits | one << 52 : digits;
  const int dropped = exponent > 0 ? 29 : exponent > -30 ? 30 - exponent : 60;
  const {0} lost = whole & ((one << dropped) - 1);
  unsigned result = (unsigned)(whole >> dropped) + (exponent > 0 ? (unsigned)(exponent - 1) << 23 : 0);
  result += lost + (result & 1) > one << (dropped - 1);
  if (exponent >= 255) result = exponent == 1151 && digits != 0 ? 0x7fc00000 : 0x7f800000;
  return {1};)",
                  wide, out.reinterpret(DType::UInt32, DType::Float32, "result | (unsigned)(bits >> 63) << 31"));
  return out.function("float", "tl_from_float64", wide + " bits", body);
}

std::string converted(const Cast& conversion, CEmitter& out) {
  const DType from = conversion.value.dtype();
  const DType to = conversion.dtype;
  if (from != DType::Float64 && is_float(from))
    return call_of("of_float", {out.reinterpret(DType::Float32, DType::UInt32, out.expr(conversion.value))}, out);
  const std::string value = out.expr(conversion.value);
  if (from != DType::Float64) return call_of(is_signed_int(from) ? "of_signed" : "of_unsigned", {value}, out);
  if (is_float(to)) return fmt::format("{}({})", narrowing_function(out), value);
  const auto word = [&](uint64_t bits) { return out.expr(IntImm{DType::UInt64, static_cast<int64_t>(bits)}); };
  const uint64_t highest = highest_value(to).bits;
  return fmt::format("(({}){})", out.type_name(to),
                     call_of("truncate", {value, word(is_signed_int(to) ? highest + 1 : 0), word(highest)}, out));
}

std::string_view function_for(BinaryOp op) {
  switch (op) {
    case BinaryOp::Add: return "add";
    case BinaryOp::Sub: return "sub";
    case BinaryOp::Mul: return "mul";
    case BinaryOp::Div: return "div";
    case BinaryOp::Min: return "min";
    case BinaryOp::Max: return "max";
    case BinaryOp::Eq: return "eq";
    case BinaryOp::Ne: return "ne";
    case BinaryOp::Lt: return "lt";
    case BinaryOp::Le: return "le";
    case BinaryOp::Gt: return "gt";
    default: return "ge";
  }
}

}  // namespace

bool computes_in_float64(const Expr& value) {
  if (const auto* conversion = value.as<Cast>()) return is_double(value) || is_double(conversion->value);
  if (const auto* applied = value.as<Call>()) {
    const bool only_moves = applied->op->name == "reinterpret" || applied->op->effect != Effect::Pure;
    return !only_moves && std::ranges::any_of(applied->args, is_double);
  }
  if (const auto* operation = value.as<Binary>()) return is_double(operation->a);
  return value.as<Unary>() != nullptr && is_double(value);
}

bool has_soft_form(const Expr& value) {
  const auto* applied = value.as<Call>();
  return applied == nullptr || applied->op->name == "abs" || applied->op->name.starts_with("is");
}

std::string soft_float64(const Expr& value, CEmitter& out) {
  if (!has_soft_form(value))
    throw error(value.span(), "this target has no T.{} for float64", value.as<Call>()->op->name);
  if (const auto* conversion = value.as<Cast>()) return converted(*conversion, out);
  if (const auto* applied = value.as<Call>())
    return call_of(applied->op->name == "abs" ? "size" : applied->op->name, {out.expr(applied->args[0])}, out);
  if (const auto* negation = value.as<Unary>()) return call_of("negate", {out.expr(negation->a)}, out);
  const Binary& operation = *value.as<Binary>();
  return call_of(function_for(operation.op), {out.expr(operation.a), out.expr(operation.b)}, out);
}

}  // namespace tilec
