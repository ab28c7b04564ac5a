#include <cmath>

#include "backends/common/c_emitter.h"
#include "backends/common/soft_float64.h"
#include "src/analysis/accesses.h"
#include "src/arith/simplify.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

enum Precedence : uint8_t { kChoice, kOr, kAnd, kComparison, kBits, kSum, kProduct, kPrefix, kAtom };

struct Spelling {
  std::string_view symbol;
  int precedence;
};

Spelling spelling_of(BinaryOp op) {
  switch (op) {
    case BinaryOp::Add: return {"+", kSum};
    case BinaryOp::Sub: return {"-", kSum};
    case BinaryOp::Mul: return {"*", kProduct};
    case BinaryOp::Div:
    case BinaryOp::TruncDiv: return {"/", kProduct};
    case BinaryOp::TruncMod: return {"%", kProduct};
    case BinaryOp::BitAnd: return {"&", kBits};
    case BinaryOp::BitOr: return {"|", kBits};
    case BinaryOp::BitXor: return {"^", kBits};
    case BinaryOp::Shl: return {"<<", kBits};
    case BinaryOp::Shr: return {">>", kBits};
    case BinaryOp::And: return {"&&", kAnd};
    case BinaryOp::Or: return {"||", kOr};
    case BinaryOp::Eq: return {"==", kComparison};
    case BinaryOp::Ne: return {"!=", kComparison};
    case BinaryOp::Lt: return {"<", kComparison};
    case BinaryOp::Le: return {"<=", kComparison};
    case BinaryOp::Gt: return {">", kComparison};
    default: return {">=", kComparison};
  }
}

bool is_sum(const Expr& value) {
  const auto* operation = value.as<Binary>();
  return operation != nullptr && operation->op <= BinaryOp::Mul && is_index_type(value.dtype());
}

/// A sum as two, of which the second is a constant once the loops of `unrolled` have been written out.
std::pair<Expr, Expr> split_off_constants(const Expr& sum, const std::unordered_set<const Node*>& unrolled) {
  LinearForm varying = LinearForm::of(sum);
  LinearForm fixed{.dtype = varying.dtype, .constant = std::exchange(varying.constant, 0)};
  const auto varies = [&](const Object& node) {
    return node.kind() == NodeKind::VarNode ? !unrolled.contains(node.get())
                                            : node.kind() == NodeKind::Load || node.kind() == NodeKind::Call;
  };
  for (const LinearForm::Term& term : varying.terms) {
    if (!contains(term.atom, varies)) fixed.add(term.atom, term.factor);
  }
  std::erase_if(varying.terms, [&](const LinearForm::Term& term) { return !contains(term.atom, varies); });
  return {varying.to_expr(), fixed.to_expr()};
}

DType promoted_unsigned(DType dtype) { return bits_of(dtype) == 64 ? DType::UInt64 : DType::UInt32; }

template <class Float>
std::string float_literal(Float value) {
  std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string CEmitter::type_name(DType dtype) {
  const auto bits_type = [&](const std::string& name, const char* bits) {
    return helper(name, fmt::format("typedef {} {};", bits, name));
  };
  switch (dtype) {
    case DType::Void: return "void";
    case DType::Handle: return "void*";
    case DType::Bool: return "bool";
    case DType::Int8: return "signed char";
    case DType::Int16: return "short";
    case DType::Int32: return "int";
    case DType::Int64: return "long long";
    case DType::UInt8: return "unsigned char";
    case DType::UInt16: return "unsigned short";
    case DType::UInt32: return "unsigned";
    case DType::UInt64: return "unsigned long long";
    case DType::Float8E4M3: return bits_type("e4m3_t", "unsigned char");
    case DType::Float8E5M2: return bits_type("e5m2_t", "unsigned char");
    case DType::BFloat16: return bits_type("bf16_t", "unsigned short");
    case DType::Float16: return bits_type("f16_t", "unsigned short");
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: return bits_type(fmt::format("{}_t", name_of(dtype)), "unsigned char");
  }
}

std::string CEmitter::math_function(const std::string& op, DType dtype) {
  const std::string name = op == "round" ? "rint" : op == "round_away" ? "round" : op == "abs" ? "fabs" : op;
  return dtype == DType::Float64 || op.starts_with("is") ? name : name + "f";
}

std::string CEmitter::integer_extremum(BinaryOp op, DType dtype, bool /*must_fold*/) {
  const std::string name = op == BinaryOp::Min ? "tl_min" : "tl_max";
  helper(name, fmt::format("template <class T>\n{} T {}(T a, T b) {{ return a {} b ? a : b; }}", inline_qualifiers(),
                           name, op == BinaryOp::Min ? '<' : '>'));
  return fmt::format("{}<{}>", name, type_name(dtype));
}

std::string CEmitter::operand(const Expr& value, int precedence) {
  Printed printed = print(value);
  return printed.precedence >= precedence ? std::move(printed.text) : "(" + printed.text + ")";
}

CEmitter::Printed CEmitter::converted(DType dtype, const Printed& value) {
  return {fmt::format("({}){}", type_name(dtype), value.precedence >= kPrefix ? value.text : "(" + value.text + ")"),
          kPrefix};
}

std::string CEmitter::element(const Buffer& buffer, const Exprs& indices) {
  if (indices.size() != 1) throw error(buffer.span(), "'{}' must be flattened before it can be emitted", buffer->name);
  const bool is_aliased = punned_.contains(buffer.get()) && written_.contains(buffer->data.get());
  if (is_shared(buffer->scope) && !is_aliased && is_index_type(indices[0].dtype())) {
    // The instruction can add a constant, but only one that the toolchain has not mixed into the rest of the sum.
    const auto [varying, fixed] = split_off_constants(indices[0], unrolled_);
    if (!constant_of(varying) && constant_of(fixed) != 0 && facts_.range(varying).lo >= 0) {
      const std::string start = print_sum(varying, /*as_unsigned=*/false).text;
      return fmt::format("(&{}[{}])[{}]", names_[buffer], start, print_sum(fixed, /*as_unsigned=*/false).text);
    }
  }
  // An offset that is used is in bounds, so its sum cannot overflow.
  const bool outer = std::exchange(in_register_index_, buffer->scope == Scope::Local && is_arithmetic(indices[0]));
  const std::string offset = print_sum(indices[0], /*as_unsigned=*/false).text;
  in_register_index_ = outer;
  return is_aliased ? aliased_element(buffer, offset) : fmt::format("{}[{}]", names_[buffer], offset);
}

std::string CEmitter::aliased_element(const Buffer& buffer, const std::string& offset) {
  return fmt::format("{}[{}]", names_[buffer], offset);
}

std::pair<std::string, std::string> CEmitter::base_and_offset(const Address& place, int64_t bytes) {
  return {name(place.buffer), print_sum(units_into(place, bytes), /*as_unsigned=*/false).text};
}

Expr CEmitter::units_into(const Address& place, int64_t bytes) const {
  return simplify(floordiv(place.indices.at(0), bytes / bytes_of(place.buffer->dtype)), facts_);
}

std::pair<std::string, std::string> CEmitter::start_and_step(const Expr& offset) {
  const auto [varying, fixed] = split_off_constants(offset, unrolled_);
  if (facts_.range(varying).lo < 0) return {print_sum(offset, /*as_unsigned=*/false).text, "0"};
  std::string start = print_sum(varying, /*as_unsigned=*/false).text;
  return {std::move(start), print_sum(fixed, /*as_unsigned=*/false).text};
}

CEmitter::Printed CEmitter::print_constant(Scalar value) {
  const DType dtype = value.dtype;
  if (dtype == DType::Bool) return {value.bits != 0 ? "true" : "false", kAtom};
  if (is_narrow_float(dtype)) return converted(dtype, {fmt::format("{:#x}", value.bits), kAtom});
  if (dtype == DType::Float64 && !has_float64()) return print_constant({DType::UInt64, value.bits});
  if (is_float(dtype)) {
    const double real = value.as_double();
    if (!std::isfinite(real))
      return {reinterpret(promoted_unsigned(dtype), dtype, fmt::format("{:#x}u", value.bits)), kAtom};
    return {dtype == DType::Float32 ? float_literal(static_cast<float>(real)) + "f" : float_literal(real), kPrefix};
  }
  const std::string_view suffix = bits_of(dtype) == 64 ? long_suffix() : "";
  if (is_unsigned_int(dtype))
    return {fmt::format("{}{}{}", value.bits, bits_of(dtype) >= 32 ? "u" : "", suffix), kAtom};
  if (value == lowest_value(dtype)) return {fmt::format("({}{} - 1)", value.as_int() + 1, suffix), kAtom};
  return {fmt::format("{}{}", value.as_int(), suffix), kPrefix};
}

CEmitter::Printed CEmitter::print_cast(const Cast& conversion) {
  const auto& [to, value] = conversion;
  if (is_narrow_float(value.dtype())) return {widen(value.dtype(), expr(value)), kAtom};
  return is_narrow_float(to) ? Printed{narrow(to, expr(value)), kAtom} : converted(to, print(value));
}

CEmitter::Printed CEmitter::print_unary(const Expr& value, const Unary& operation) {
  const DType dtype = value.dtype();
  if (operation.op == UnaryOp::Not) return {"!" + operand(operation.a, kPrefix), kPrefix};
  if (operation.op == UnaryOp::Neg && is_index_type(dtype) &&
      !facts_.range(operation.a).within({-Interval::of(dtype).hi, Interval::kMax - 1})) {
    return converted(dtype, {"0 - " + converted(promoted_unsigned(dtype), print(operation.a)).text, kSum});
  }
  const Printed result{(operation.op == UnaryOp::Neg ? "-" : "~") + operand(operation.a, kAtom), kPrefix};
  return is_int(dtype) && bits_of(dtype) < 32 ? converted(dtype, result) : result;
}

CEmitter::Printed CEmitter::infix(BinaryOp op, const Expr& a, const Expr& b) {
  const auto [symbol, precedence] = spelling_of(op);
  // Bit operators bind in ways that few readers remember, so they always get parentheses.
  const int left = precedence == kBits ? kPrefix : precedence == kComparison ? kSum : precedence;
  const std::string first = operand(a, left);
  return {fmt::format("{} {} {}", first, symbol, operand(b, std::max(left, precedence + 1))), precedence};
}

CEmitter::Printed CEmitter::print_sum(const Expr& value, bool as_unsigned) {
  if (!is_sum(value)) return as_unsigned ? converted(promoted_unsigned(value.dtype()), print(value)) : print(value);
  const Binary& operation = *value.as<Binary>();
  const auto [symbol, precedence] = spelling_of(operation.op);
  const auto side = [&](const Expr& part, int least) {
    const Printed printed =
        as_unsigned && constant_of(part).value_or(-1) >= 0 ? print(part) : print_sum(part, as_unsigned);
    return printed.precedence >= least ? printed.text : "(" + printed.text + ")";
  };
  const std::string first = side(operation.a, precedence);
  return {fmt::format("{} {} {}", first, symbol, side(operation.b, precedence + 1)), precedence};
}

CEmitter::Printed CEmitter::print_binary(const Expr& value, const Binary& operation) {
  const auto& [op, a, b] = operation;
  const DType dtype = a.dtype();
  if (op == BinaryOp::Min || op == BinaryOp::Max) {
    const std::string name = is_float(dtype) ? math_function(op == BinaryOp::Min ? "fmin" : "fmax", dtype)
                                             : integer_extremum(op, dtype, in_register_index_);
    return {call_text(name, {a, b}), kAtom};
  }
  if (is_float(dtype)) return infix(op, a, b);
  // The IR's integers wrap, but overflow of a signed type is undefined in C++.
  if (is_sum(value)) {
    const bool may_wrap =
        !facts_.range(LinearForm::of(value)).fits(dtype) || facts_.range(value).hi == Interval::of(dtype).hi;
    return may_wrap ? converted(dtype, print_sum(value, /*as_unsigned=*/true))
                    : print_sum(value, /*as_unsigned=*/false);
  }
  if (op == BinaryOp::Shl || (op == BinaryOp::Mul && dtype == DType::UInt16)) {
    const std::string first = converted(promoted_unsigned(dtype), print(a)).text;
    return converted(dtype, {fmt::format("{} {} {}", first, spelling_of(op).symbol, operand(b, kPrefix)), kBits});
  }
  const Printed result = infix(op, a, b);
  return is_int(value.dtype()) && bits_of(dtype) < 32 ? converted(dtype, result) : result;
}

std::string CEmitter::call_text(const std::string& function, const Exprs& args) {
  std::vector<std::string> texts;
  for (const Expr& arg : args) texts.push_back(expr(arg));
  return fmt::format("{}({})", function, comma_separated(texts));
}

std::string CEmitter::routine_function(const Routine& routine) {
  if (helper_names_.contains(routine.name)) return routine.name;
  // It has names of its own, which must not depend on those of the kernel.
  Identifiers outer = std::exchange(names_, {});
  in_routine_ = true;
  const auto declared = [&](const Var& var) { return type_name(var.dtype()) + " " + names_.declare(var, var.name()); };
  std::vector<std::string> parameters;
  for (const Var& parameter : routine.parameters) parameters.push_back(declared(parameter));
  std::string body;
  for (const auto& [value, var] : routine.steps) {
    const std::string text = expr(value);
    body += fmt::format("const {} = {};\n  ", declared(var), text);
  }
  body += fmt::format("return {};", expr(routine.result));
  in_routine_ = false;
  names_ = std::move(outer);
  return function(type_name(routine.result.dtype()), routine.name, comma_separated(parameters), body);
}

CEmitter::Printed CEmitter::print_foreign_call(const Call& applied) {
  const auto is_foreign = [&](DType dtype) {
    return is_narrow_float(dtype) && foreign_type(dtype) != type_name(dtype);
  };
  std::vector<std::string> args;
  for (const Expr& arg : std::span(applied.args).subspan(1)) {
    const auto* place = arg.as<Address>();
    std::string& text = args.emplace_back(expr(arg));
    if (place != nullptr && is_foreign(place->buffer->dtype))
      text = fmt::format("({}*){}", foreign_type(place->buffer->dtype), text);
    if (is_foreign(arg.dtype()))
      text = fmt::format("tl_bit_cast<{}, {}>({})", foreign_type(arg.dtype()), type_name(arg.dtype()), text);
  }
  const std::string text = fmt::format("{}({})", applied.args[0].as<StringImm>()->value, comma_separated(args));
  if (!is_foreign(applied.dtype)) return {text, kAtom};
  return {fmt::format("tl_bit_cast<{}, {}>({})", type_name(applied.dtype), foreign_type(applied.dtype), text), kAtom};
}

CEmitter::Printed CEmitter::print_call(const Expr& value, const Call& applied) {
  const std::string& name = applied.op->name;
  if (name == "reinterpret") {
    const DType from = applied.args[0].dtype();
    const auto held = [](DType dtype) { return is_narrow_float(dtype) ? unsigned_like(dtype) : dtype; };
    if (held(from) == held(applied.dtype)) return print(applied.args[0]);
    return {reinterpret(from, applied.dtype, expr(applied.args[0])), kAtom};
  }
  if (name == "call_extern") return print_foreign_call(applied);
  const bool is_math = applied.op->dialect == "common" && applied.op->effect == Effect::Pure && !applied.args.empty() &&
                       is_float(applied.args[0].dtype());
  if (!is_math) return {intrinsic(applied, value.span()), kAtom};
  return {call_text(math_function(name, applied.args[0].dtype()), applied.args), kAtom};
}

CEmitter::Printed CEmitter::print(const Expr& value) {
  if (const Expr legal = in_routine_ ? Expr() : legal_form(value, rules_, facts_)) return print(legal);
  if (const auto routine = value.as<Call>() != nullptr ? routine_of(*value.as<Call>()) : std::nullopt)
    return {call_text(routine_function(*routine), value.as<Call>()->args), kAtom};
  if (!has_float64() && computes_in_float64(value)) return {soft_float64(value, *this), kAtom};
  switch (value.kind()) {
    case NodeKind::IntImm:
    case NodeKind::FloatImm: return print_constant(*scalar_of(value));
    case NodeKind::StringImm: return {c_string(value.as<StringImm>()->value), kAtom};
    case NodeKind::VarNode:
      return {names_[owners_.contains(value.get()) ? Object(owners_.at(value.get())) : Object(value)], kAtom};
    case NodeKind::Cast: return print_cast(*value.as<Cast>());
    case NodeKind::Unary: return print_unary(value, *value.as<Unary>());
    case NodeKind::Binary: return print_binary(value, *value.as<Binary>());
    case NodeKind::Load: return {element(value.as<Load>()->buffer, value.as<Load>()->indices), kAtom};
    case NodeKind::Address: return {"&" + element(value.as<Address>()->buffer, value.as<Address>()->indices), kPrefix};
    case NodeKind::Call: return print_call(value, *value.as<Call>());
    default: {
      const auto& [condition, chosen, otherwise] = *value.as<Select>();
      const std::string test = operand(condition, kOr);
      const std::string first = operand(chosen, kOr);
      return {fmt::format("{} ? {} : {}", test, first, operand(otherwise, kOr)), kChoice};
    }
  }
}

}  // namespace tilec
