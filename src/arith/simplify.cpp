#include "src/arith/simplify.h"

#include <bit>
#include <numeric>

#include "src/ir/arithmetic.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kLargestFactor = int64_t{1} << 30;

/// The operand and the positive constant of `operand <op> constant`.
struct ByConstant {
  Expr operand;
  int64_t constant = 0;

  explicit operator bool() const { return constant > 0 && constant <= kLargestFactor; }
};

ByConstant match(const Expr& expr, BinaryOp op) {
  const auto* operation = expr.as<Binary>();
  if (operation == nullptr || operation->op != op) return {};
  return {operation->a, constant_of(operation->b).value_or(0)};
}

/// form = quotient * unit + rest, where the quotient has every term whose factor `unit` divides.
struct Split {
  LinearForm quotient;
  LinearForm rest;
};

Split split(const LinearForm& form, int64_t unit) {
  Split parts{{form.dtype, floor_divide(form.constant, unit)}, {form.dtype, floor_modulo(form.constant, unit)}};
  for (const auto& [atom, factor] : form.terms) {
    if (factor % unit == 0) {
      parts.quotient.terms.push_back({atom, factor / unit});
    } else {
      parts.rest.terms.push_back({atom, factor});
    }
  }
  return parts;
}

/// The rules. Each takes operands that are already simple. Those for division hold for exact integers, so they first
/// make sure that nothing wrapped.
class Simplifier {
 public:
  explicit Simplifier(const Facts& facts) : facts_(facts) {}

  Expr simplify(const Expr& expr) const {
    if (expr.kind() == NodeKind::VarNode) return pinned(expr);
    const Expr node = map_children(expr, [&](const Object& child) -> Object {
      return is_expr(child.kind()) ? Object(simplify(Expr(child.get()))) : child;
    });
    const Expr result = apply_rules(node);
    return same_expr(result, node) ? node : result;
  }

 private:
  Expr apply_rules(const Expr& node) const {
    if (const auto* operation = node.as<Binary>()) return simplify_binary(node, *operation);
    if (const auto* conversion = node.as<Cast>()) return cast(conversion->dtype, conversion->value, node.span());
    if (const auto* operation = node.as<Unary>()) {
      const auto* inner = operation->a.as<Unary>();
      if (inner != nullptr && inner->op == operation->op) return inner->a;
      return unary(operation->op, operation->a, node.span());
    }
    if (const auto* select = node.as<Select>()) {
      if (same_expr(select->true_value, select->false_value)) return select->true_value;
      return if_then_else(select->condition, select->true_value, select->false_value, node.span());
    }
    if (const auto* applied = node.as<Call>(); applied != nullptr && applied->op->evaluate != nullptr) {
      if (std::ranges::all_of(applied->args, [](const Expr& arg) { return scalar_of(arg).has_value(); })) {
        return call(applied->op->name, applied->args, applied->dtype, node.span());
      }
    }
    return node;
  }

  /// A constant if the expression has only one value.
  Expr pinned(const Expr& expr) const {
    const Interval range = facts_.range(expr);
    return range.lo == range.hi && range.is_bounded() ? make_int(expr.dtype(), range.lo) : expr;
  }

  bool is_exact(const LinearForm& form) const { return facts_.range(form).fits(form.dtype); }

  Expr simplify_binary(const Expr& node, const Binary& operation) const {
    const auto& [op, a, b] = operation;
    const int64_t by = constant_of(b).value_or(0);
    const bool divides = op >= BinaryOp::FloorDiv && op <= BinaryOp::TruncMod;
    if (divides && constant_of(b) == 0) return node;
    if ((op == BinaryOp::And || op == BinaryOp::Or) && same_expr(a, b)) return a;
    if (!is_index_type(a.dtype()) || (constant_of(a) && constant_of(b))) return binary(op, a, b, node.span());
    if (is_comparison(op)) return compare(node, operation);

    const bool by_constant = by > 0 && by <= kLargestFactor;
    if (op <= BinaryOp::Mul) return rejoin(LinearForm::of(node)).to_expr();
    if (op == BinaryOp::FloorDiv && by_constant) return quotient(LinearForm::of(a), by);
    if (op == BinaryOp::FloorMod && by_constant) return remainder(LinearForm::of(a), by);
    if (op == BinaryOp::Min || op == BinaryOp::Max) {
      if (proves_order(a, b, 0)) return op == BinaryOp::Min ? a : b;
      if (proves_order(b, a, 0)) return op == BinaryOp::Min ? b : a;
    }
    return pinned(binary(op, a, b, node.span()));
  }

  /// x // c * c + x % c  ->  x, also when the quotient stands under a further `%`.
  LinearForm rejoin(LinearForm form) const {
    for (size_t i = 0; i < form.terms.size(); ++i) {
      const auto [low_atom, factor] = form.terms[i];
      const ByConstant low = match(low_atom, BinaryOp::FloorMod);
      if (!low || std::abs(factor) > kLargestFactor) continue;
      const LinearForm whole = LinearForm::of(low.operand);
      for (const auto& term : form.terms) {
        if (term.factor != factor * low.constant) continue;
        const ByConstant cut = match(term.atom, BinaryOp::FloorMod);
        if (!same_expr(cut ? cut.operand : term.atom, quotient(whole, low.constant))) continue;
        if (cut && cut.constant * low.constant > kLargestFactor) continue;
        const Expr high_atom = term.atom;
        form.add(high_atom, -factor * low.constant);
        form.add(low_atom, -factor);
        form.add(cut ? LinearForm::of(remainder(whole, cut.constant * low.constant)) : whole, factor);
        return rejoin(std::move(form));
      }
    }
    return form;
  }

  /// The largest divisor of `by`, above 1, such that the terms that it does not divide add up to less than it.
  int64_t largest_aligned_unit(const LinearForm& form, int64_t by) const {
    int64_t best = 0;
    for (const auto& term : form.terms) {
      const int64_t unit = std::gcd(term.factor % by, by);
      if (unit > std::max<int64_t>(best, 1) && facts_.range(split(form, unit).rest).within({0, unit - 1})) best = unit;
    }
    return best;
  }

  Expr quotient(const LinearForm& form, int64_t by) const {
    const auto plain = [&](const LinearForm& of) { return pinned(floordiv(of.to_expr(), make_int(form.dtype, by))); };
    if (by == 1 || form.terms.empty()) return plain(form);
    // x // a // b  ->  x // (a * b)
    if (const ByConstant inner = match(form.lone_atom(), BinaryOp::FloorDiv)) {
      if (inner.constant * by <= kLargestFactor) return quotient(LinearForm::of(inner.operand), inner.constant * by);
    }
    // x % (a * b) // a  ->  x // a % b
    if (const ByConstant inner = match(form.lone_atom(), BinaryOp::FloorMod); inner && inner.constant % by == 0) {
      return remainder(LinearForm::of(quotient(LinearForm::of(inner.operand), by)), inner.constant / by);
    }
    auto [result, rest] = split(form, by);
    if (!is_exact(form) || !is_exact(rest)) return plain(form);
    // (x * c + y) // c  ->  x + y // c
    if (!result.terms.empty() || result.constant != 0) {
      result.add(LinearForm::of(quotient(rest, by)));
      return result.to_expr();
    }
    // (x * u + y) // (u * c)  ->  x // c, when 0 <= y < u
    if (const int64_t unit = largest_aligned_unit(form, by)) return quotient(split(form, unit).quotient, by / unit);
    return plain(form);
  }

  Expr remainder(const LinearForm& form, int64_t by) const {
    const auto plain = [&](const LinearForm& of) { return floormod(of.to_expr(), make_int(form.dtype, by)); };
    // Wrapping changes a value by a multiple of every power of two.
    const bool ignores_wrapping = std::has_single_bit(static_cast<uint64_t>(by));
    if (!ignores_wrapping && !is_exact(form)) return plain(form);
    // (x * c + y) % c  ->  y % c
    LinearForm rest = split(form, by).rest;
    std::erase_if(rest.terms, [&](const auto& term) { return facts_.divisor(term.atom) % by == 0; });
    const Interval range = facts_.range(rest);
    if (!ignores_wrapping && !range.fits(form.dtype)) return plain(form);
    if (range.is_bounded() && floor_divide(range.lo, by) == floor_divide(range.hi, by)) {
      rest.constant -= floor_divide(range.lo, by) * by;
      return rest.to_expr();
    }
    // x % (a * b) % a  ->  x % a
    if (const ByConstant inner = match(rest.lone_atom(), BinaryOp::FloorMod); inner && inner.constant % by == 0) {
      return remainder(LinearForm::of(inner.operand), by);
    }
    // (x * u + y) % (u * c)  ->  x % c * u + y, when 0 <= y < u
    if (const int64_t unit = largest_aligned_unit(rest, by)) {
      const Split parts = split(rest, unit);
      LinearForm result{form.dtype};
      result.add(LinearForm::of(remainder(parts.quotient, by / unit)), unit);
      result.add(parts.rest);
      return result.to_expr();
    }
    return plain(rest);
  }

  /// larger - smaller - gap as an exact sum. A side that may have wrapped counts as one atom.
  LinearForm difference(const Expr& smaller, const Expr& larger, int64_t gap) const {
    LinearForm result{DType::Int64, -gap};
    for (const auto& [side, sign] : {std::pair{larger, 1}, std::pair{smaller, -1}}) {
      const LinearForm form = LinearForm::of(side);
      if (facts_.range(form).within({-(int64_t{1} << 60), int64_t{1} << 60}) && is_exact(form)) {
        result.add(form, sign);
      } else {
        result.add(side, sign);
      }
    }
    return result;
  }

  bool proves_order(const Expr& smaller, const Expr& larger, int64_t gap) const {
    return facts_.proves_nonnegative(difference(smaller, larger, gap));
  }

  /// x + y < z  ->  x < z, when some u divides x and z, and 0 <= y < u. So the elements of a vector share one test.
  Expr without_small_terms(const Expr& smaller, const Expr& larger, bool strict) const {
    const Expr& varying = strict ? smaller : larger;
    LinearForm form = LinearForm::of(varying);
    const int64_t other = facts_.divisor(strict ? larger : smaller);
    LinearForm best = form;
    for (int64_t unit = 2; unit <= 1024 && other % unit == 0; unit *= 2) {
      LinearForm small{form.dtype, floor_modulo(form.constant, unit)};
      LinearForm large{form.dtype, form.constant - small.constant};
      for (const auto& term : form.terms) {
        const bool is_aligned = term.factor % unit * (facts_.divisor(term.atom) % unit) % unit == 0;
        (is_aligned ? large : small).terms.push_back(term);
      }
      // Adding y to a multiple of a power of two only fills in low bits, so this holds even if x wrapped.
      if (facts_.range(small).within({0, unit - 1})) best = large;
    }
    return best.to_expr();
  }

  Expr compare(const Expr& node, const Binary& test) const {
    const auto& [op, a, b] = test;
    if (op == BinaryOp::Eq || op == BinaryOp::Ne) {
      if (proves_order(a, b, 1) || proves_order(b, a, 1)) return make_bool(op == BinaryOp::Ne);
      if (proves_order(a, b, 0) && proves_order(b, a, 0)) return make_bool(op == BinaryOp::Eq);
      return node;
    }
    const bool is_mirrored = op == BinaryOp::Gt || op == BinaryOp::Ge;
    const bool strict = op == BinaryOp::Lt || op == BinaryOp::Gt;
    const Expr& smaller = is_mirrored ? b : a;
    const Expr& larger = is_mirrored ? a : b;
    if (proves_order(smaller, larger, strict ? 1 : 0)) return make_bool(true);
    if (proves_order(larger, smaller, strict ? 0 : 1)) return make_bool(false);
    const Expr reduced = without_small_terms(smaller, larger, strict);
    const bool reduces_a = strict != is_mirrored;
    return binary(op, reduces_a ? reduced : a, reduces_a ? b : reduced, node.span());
  }

  const Facts& facts_;
};

}  // namespace

Expr simplify(const Expr& expr, const Facts& facts) { return Simplifier(facts).simplify(expr); }

}  // namespace tilec
