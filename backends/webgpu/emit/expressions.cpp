#include "backends/webgpu/emit/expressions.h"

#include "src/arith/simplify.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::webgpu {
namespace {

/// This also keeps expressions far below the nesting that parsers allow.
constexpr size_t kLongestExpression = 120;

/// In the order of BinaryOp.
constexpr std::string_view kSymbols[] = {"+", "-",  "*",  "/",  "/",  "%",  "/",  "%", "min", "max", "&", "|",
                                         "^", "<<", ">>", "&&", "||", "==", "!=", "<", "<=",  ">",   ">="};
static_assert(std::size(kSymbols) == static_cast<size_t>(BinaryOp::Ge) + 1);

std::string_view symbol_of(BinaryOp op) { return kSymbols[static_cast<int>(op)]; }

bool is_long(DType dtype) { return is_int(dtype) && bits_of(dtype) == 64; }
bool is_extremum(BinaryOp op) { return op == BinaryOp::Min || op == BinaryOp::Max; }
bool is_division(BinaryOp op) { return op >= BinaryOp::FloorDiv && op <= BinaryOp::TruncMod; }
bool is_bitwise(BinaryOp op) { return op >= BinaryOp::BitAnd && op <= BinaryOp::BitXor; }

/// Whether the text of `part` needs no parentheses as an operand of a sum.
bool binds_in_sum(const Expr& part, bool is_left) {
  const auto* operation = part.as<Binary>();
  return operation != nullptr && bits_of(part.dtype()) == 32 &&
         (operation->op == BinaryOp::Mul || (is_left && operation->op < BinaryOp::Mul));
}

}  // namespace

Var Expressions::bind(const Var& var, const std::string& value) {
  code_.line(fmt::format("let {} = {};", code_.declare(var, var.name()), value));
  return var;
}

Expr Expressions::simplified(const Expr& value) const { return simplify(value, facts); }

bool Expressions::fits_word(const Expr& value) const {
  return is_signed_int(value.dtype()) && facts.range(value).fits(DType::Int32);
}

Expr Expressions::low_word(const Expr& value) const {
  if (!is_long(value.dtype())) return cast(DType::Int32, value);
  if (const auto* conversion = value.as<Cast>(); conversion != nullptr && is_int(conversion->value.dtype()))
    return low_word(conversion->value);
  if (const auto* choice = value.as<Select>())
    return if_then_else(choice->condition, low_word(choice->true_value), low_word(choice->false_value));
  if (const auto* operation = value.as<Binary>()) {
    const auto& [op, a, b] = *operation;
    const bool is_local = op <= BinaryOp::Mul || is_bitwise(op);
    const bool is_exact = (is_extremum(op) || (is_division(op) && constant_of(b) != 0)) && fits_word(a) && fits_word(b);
    if (is_local || is_exact) return binary(op, low_word(a), low_word(b));
  }
  return scalar_of(value) ? cast(DType::Int32, value) : Expr(Cast{DType::Int32, value});
}

std::string Expressions::print_from_integer(const Expr& value, DType to) {
  const DType from = value.dtype();
  if (is_float(to))
    return fmt::format("{}({})", is_long(from) ? fmt::format("tl_from_{}", name_of(from)) : "f32", print(value));
  if (is_long(to)) {
    if (is_long(from)) return print(value);
    return fmt::format(fmt::runtime(is_signed_int(from) ? "tl_long({})" : "vec2<u32>(u32({}), 0u)"), print(value));
  }
  std::string word;
  if (is_long(from)) {
    const Expr low = low_word(value);
    if (low.as<Cast>() == nullptr || !is_long(low.as<Cast>()->value.dtype())) return print(cast(to, low));
    word = fmt::format("{}({}.x)", type_of(to), operand(print(low.as<Cast>()->value)));
  } else {
    word = type_of(from) == type_of(to) ? print(value) : fmt::format("{}({})", type_of(to), print(value));
  }
  return Interval::of(from).within(Interval::of(to)) ? word : wrapped(to, word);
}

std::string Expressions::print_cast(const Cast& conversion) {
  const auto& [to, value] = conversion;
  const DType from = value.dtype();
  if (!is_float(from)) return print_from_integer(value, to);
  if (from == DType::Float16) return fmt::format("unpack2x16float({}).x", print(value));
  return fmt::format("{}({})", is_long(to) ? fmt::format("tl_to_{}", name_of(to)) : type_of(to), print(value));
}

std::string Expressions::print_unary(const Unary& operation) {
  const auto& [op, a] = operation;
  const DType dtype = a.dtype();
  if (dtype == DType::Bool) return "!" + operand(print(a));
  if (op == UnaryOp::BitNot) return wrapped(dtype, "~" + operand(print(a)));
  if (is_int(dtype)) return print(Binary{BinaryOp::Sub, make_int(dtype, 0), a});
  return "-" + operand(print(a));
}

/// A comparison always has parentheses, lest its `<` be read as the start of a template list.
std::string Expressions::infix(BinaryOp op, const Expr& a, const Expr& b) {
  const auto side = [&](const Expr& part, bool is_left) {
    const std::string text = print(part);
    return op < BinaryOp::Mul && binds_in_sum(part, is_left) ? text : operand(text);
  };
  const std::string first = side(a, true);
  const std::string text = fmt::format("{} {} {}", first, symbol_of(op), side(b, false));
  return is_comparison(op) ? "(" + text + ")" : text;
}

std::string Expressions::print_float_binary(const Binary& operation) {
  const auto& [op, a, b] = operation;
  if (op == BinaryOp::Ne) return "!" + infix(BinaryOp::Eq, a, b);  // WGSL's own may be false for a NaN
  if (is_comparison(op)) return infix(op, a, b);
  if (!is_extremum(op) && (op != BinaryOp::Div || fast_math_)) return infix(op, a, b);
  return call_text(fmt::format("tl_{}", is_extremum(op) ? symbol_of(op) : "divide"), {a, b});
}

std::string Expressions::print_long_binary(const Binary& operation) {
  const auto& [op, a, b] = operation;
  if (is_comparison(op) && fits_word(a) && fits_word(b)) return print(binary(op, low_word(a), low_word(b)));
  if (is_bitwise(op)) return infix(op, a, b);
  if (op == BinaryOp::Eq || op == BinaryOp::Ne) return (op == BinaryOp::Eq ? "all" : "any") + infix(op, a, b);
  const std::string_view kind = is_signed_int(a.dtype()) ? "long" : "ulong";
  const std::string x = code_.named(print(a));
  if (op == BinaryOp::Shl || op == BinaryOp::Shr) {
    const std::string count = print(cast(DType::UInt32, low_word(b)));
    return fmt::format("tl_{}({}, {})", op == BinaryOp::Shl ? "long_shl" : fmt::format("{}_shr", kind), x, count);
  }
  const std::string y = code_.named(print(b));
  const auto less = [&](bool is_swapped) {
    return fmt::format("tl_{}_less({}, {})", kind, is_swapped ? y : x, is_swapped ? x : y);
  };
  switch (op) {
    case BinaryOp::Add: return fmt::format("tl_long_add({}, {})", x, y);
    case BinaryOp::Sub: return fmt::format("tl_long_sub({}, {})", x, y);
    case BinaryOp::Mul: return fmt::format("tl_long_mul({}, {})", x, y);
    case BinaryOp::Min:
    case BinaryOp::Max: return fmt::format("select({}, {}, {})", x, y, less(op == BinaryOp::Min));
    case BinaryOp::Lt:
    case BinaryOp::Gt: return less(op == BinaryOp::Gt);
    case BinaryOp::Le:
    case BinaryOp::Ge: return "!" + less(op == BinaryOp::Le);
    default: break;
  }
  const char* division = kind == "ulong" ? "ulong_div" : "long_trunc_div";
  const std::string quotient = fmt::format("tl_{}({}, {})", division, x, y);
  return op == BinaryOp::TruncDiv ? quotient : fmt::format("tl_long_sub({}, tl_long_mul({}, {}))", x, quotient, y);
}

std::string Expressions::print_division(const Binary& operation) {
  const auto& [op, a, b] = operation;
  const DType dtype = a.dtype();
  if (constant_of(b) == 0) return literal({dtype, 0});
  if (is_unsigned_int(dtype) || facts.range(a).lo < 0 || facts.range(b).lo < 0) return wrapped(dtype, infix(op, a, b));
  const std::string x = Word{print(a), DType::Int32}.as(DType::UInt32);
  return fmt::format("i32({} {} {})", x, symbol_of(op), print(cast(DType::UInt32, b)));
}

std::string Expressions::print_binary(const Expr& value, const Binary& operation) {
  const auto& [op, a, b] = operation;
  const DType dtype = a.dtype();
  if (is_float(dtype)) return print_float_binary(operation);
  if (dtype == DType::Bool) return infix(op, a, b);
  if (is_long(dtype)) return print_long_binary(operation);
  if (is_division(op)) return print_division(operation);
  if (!is_extremum(op) && op != BinaryOp::Shl && op != BinaryOp::Shr)
    return op <= BinaryOp::Mul ? wrapped(value.dtype(), infix(op, a, b)) : infix(op, a, b);
  const std::string x = print(a);
  if (is_extremum(op)) return fmt::format("{}({}, {})", symbol_of(op), x, print(b));
  const std::string count =
      print(scalar_of(b) ? make_int(DType::UInt32, *constant_of(b) & 31) : cast(DType::UInt32, b));
  const std::string shifted = fmt::format(
      "{} {} {}", scalar_of(a) ? fmt::format("{}({})", type_of(dtype), x) : operand(x), symbol_of(op), operand(count));
  return op == BinaryOp::Shl ? wrapped(dtype, shifted) : shifted;
}

std::string Expressions::print_by_kind(const Expr& value) {
  switch (value.kind()) {
    case NodeKind::IntImm:
    case NodeKind::FloatImm: return literal(*scalar_of(value));
    case NodeKind::VarNode: return code_.name_of(value);
    case NodeKind::Cast: return print_cast(*value.as<Cast>());
    case NodeKind::Unary: return print_unary(*value.as<Unary>());
    case NodeKind::Binary: return print_binary(value, *value.as<Binary>());
    case NodeKind::Load: return memory.load(value.as<Load>()->buffer, value.as<Load>()->indices);
    case NodeKind::Call: return print_call(*value.as<Call>());
    default: {
      const auto& [condition, chosen, otherwise] = *value.as<Select>();
      const std::string test = print(condition);
      const std::string first = print(chosen);
      return fmt::format("select({}, {}, {})", print(otherwise), first, test);
    }
  }
}

std::string Expressions::print(const Expr& value) {
  if (value.kind() != NodeKind::Call) type_of(value.dtype());
  if (const Expr legal = in_routine_ ? Expr() : legal_form(value, rules_, facts)) return print(legal);
  std::string text = print_by_kind(value);
  return text.size() > kLongestExpression ? code_.named(text) : text;
}

}  // namespace tilec::webgpu
