#include "passes/scalars/legal_forms.h"

#include <bit>

#include "src/support/float_format.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

using enum DType;

/// Whether a conversion to a narrow float could give another result by way of the nearest float32. An integer that is
/// too long for one is beyond every format with fewer exponents.
bool may_round_twice(const Expr& value, DType to, const Facts& facts) {
  constexpr int64_t kExactUpTo = 1 << 24;
  if (value.dtype() == Float64) return true;
  return is_int(value.dtype()) && bits_of(value.dtype()) >= 32 && format_of(to).bias == 127 &&
         !facts.range(value).within({-kExactUpTo, kExactUpTo});
}

Expr legal_cast(const Cast& conversion, const ScalarRules& rules, const Facts& facts) {
  const auto& [to, value] = conversion;
  const DType from = value.dtype();
  if (from == to) return value;
  if (from == Handle || to == Handle) return {};
  if (is_narrow_float(from) && to != Float32) return cast(to, cast(Float32, value));
  if (to == Bool) return not_equal(value, make_int(from, 0));
  if (is_narrow_float(to) && from != Float32)
    return cast(to, may_round_twice(value, to, facts) ? call("round_to_odd", {value}) : cast(Float32, value));
  const bool truncates = is_float(from) && is_int(to);
  if (truncates && bits_of(to) < 32) return cast(to, cast(Int32, value));
  const bool is_doubtful = truncates || is_narrow_float(from) || is_narrow_float(to);
  return is_doubtful && !rules.converts(from, to) ? call("soft_cast", {value}, to) : Expr();
}

/// A narrow float whose bits have been combined with `mask`.
Expr with_bits(BinaryOp op, const Expr& value, int64_t mask) {
  const DType bits = unsigned_like(value.dtype());
  return reinterpret(value.dtype(), binary(op, reinterpret(bits, value), make_int(bits, mask)));
}

int64_t top_bit(DType dtype) { return int64_t{1} << (bits_of(dtype) - 1); }

Expr legal_unary(const Unary& operation) {
  const DType dtype = operation.a.dtype();
  if (!is_narrow_float(dtype) || operation.op != UnaryOp::Neg) return {};
  if (negates_by_top_bit(dtype)) return with_bits(BinaryOp::BitXor, operation.a, top_bit(dtype));
  return cast(dtype, -cast(Float32, operation.a));
}

Expr legal_division(const Expr& value, const Binary& operation, const ScalarRules& rules, const Facts& facts) {
  const auto& [op, a, b] = operation;
  if (divides_by_power_of_two(value)) {
    const int64_t by = *constant_of(b);
    if (op == BinaryOp::FloorMod) return Binary{BinaryOp::BitAnd, a, make_int(a.dtype(), by - 1)};
    return Binary{BinaryOp::Shr, a, make_int(a.dtype(), std::countr_zero(static_cast<uint64_t>(by)))};
  }
  if (op == BinaryOp::TruncDiv || (op == BinaryOp::TruncMod && rules.has_signed_remainder)) return {};
  const bool is_natural = is_unsigned_int(a.dtype()) || (facts.range(a).lo >= 0 && facts.range(b).lo >= 0);
  if (op == BinaryOp::TruncMod) return is_natural ? Expr() : call("soft_truncmod", {a, b});
  const bool wants_quotient = op == BinaryOp::FloorDiv;
  if (is_natural) return Binary{wants_quotient ? BinaryOp::TruncDiv : BinaryOp::TruncMod, a, b};
  return call(wants_quotient ? "soft_floordiv" : "soft_floormod", {a, b});
}

bool is_logic(BinaryOp op) {
  using enum BinaryOp;
  return op == And || op == Or || op == BitAnd || op == BitOr || op == Eq || op == Ne;
}

Expr legal_binary(const Expr& value, const Binary& operation, const ScalarRules& rules, const Facts& facts) {
  const auto& [op, a, b] = operation;
  const DType dtype = a.dtype();
  if (is_narrow_float(dtype) || (dtype == Bool && !is_logic(op))) {
    const DType wide = dtype == Bool ? Int32 : Float32;
    return cast(value.dtype(), binary(op, cast(wide, a), cast(wide, b)));
  }
  const bool divides = op >= BinaryOp::FloorDiv && op <= BinaryOp::TruncMod;
  return divides ? legal_division(value, operation, rules, facts) : Expr();
}

Expr legal_integer_call(const std::string& op, const Expr& x) {
  const DType dtype = x.dtype();
  if (op == "abs") return is_signed_int(dtype) ? maximum(x, -x) : x;
  if ((op != "popcount" && op != "clz") || bits_of(dtype) >= 32) return {};
  const Expr count = call(op, {cast(UInt32, cast(unsigned_like(dtype), x))});
  return cast(dtype, op == "clz" ? count - make_int(UInt32, 32 - bits_of(dtype)) : count);
}

Expr legal_call(const Call& applied, const ScalarRules& rules) {
  const std::string& op = applied.op->name;
  if (applied.op->effect != Effect::Pure || applied.op->dialect != "common" || applied.args.empty() ||
      op == "reinterpret")
    return {};
  const Expr& x = applied.args[0];
  const DType dtype = x.dtype();
  if (!is_float(dtype)) return legal_integer_call(op, x);
  if (!is_narrow_float(dtype)) {
    return op == "sigmoid" ? make_float(dtype, 1) / (make_float(dtype, 1) + call("exp", {-x})) : Expr();
  }
  if (op == "abs" && negates_by_top_bit(dtype)) return with_bits(BinaryOp::BitAnd, x, top_bit(dtype) - 1);
  Exprs wide = applied.args;
  for (Expr& arg : wide) arg = is_narrow_float(arg.dtype()) ? cast(op == "fma" ? rules.fused_type : Float32, arg) : arg;
  return cast(applied.dtype, call(op, std::move(wide), Float32));
}

}  // namespace

bool divides_by_power_of_two(const Expr& value) {
  const auto* operation = value.as<Binary>();
  if (operation == nullptr || (operation->op != BinaryOp::FloorDiv && operation->op != BinaryOp::FloorMod))
    return false;
  const int64_t by = constant_of(operation->b).value_or(0);
  return is_int(value.dtype()) && by > 0 && std::has_single_bit(static_cast<uint64_t>(by));
}

Expr legal_form(const Expr& value, const ScalarRules& rules, const Facts& facts) {
  switch (value.kind()) {
    case NodeKind::Cast: return legal_cast(*value.as<Cast>(), rules, facts);
    case NodeKind::Unary: return legal_unary(*value.as<Unary>());
    case NodeKind::Binary: return legal_binary(value, *value.as<Binary>(), rules, facts);
    case NodeKind::Call: return legal_call(*value.as<Call>(), rules);
    default: return {};
  }
}

}  // namespace tilec
