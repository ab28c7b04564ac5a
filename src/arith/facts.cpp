#include "src/arith/facts.h"

#include <bit>
#include <numeric>

#include "src/arith/simplify.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kLargestDivisor = int64_t{1} << 30;
/// Proofs try only the latest bounds, which keeps their cost constant.
constexpr size_t kBoundsTried = 24;

bool reads_memory(const Expr& expr) {
  return contains(expr,
                  [](const Object& node) { return node.kind() == NodeKind::Load || node.kind() == NodeKind::Call; });
}

int64_t power_of_two_part(int64_t number) {
  return number == 0 ? 0 : int64_t{1} << std::min(std::countr_zero(static_cast<uint64_t>(number)), 30);
}

/// A divisor of the product of two multiples.
int64_t product_divisor(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  const bool is_small = a >= -kLargestDivisor && a <= kLargestDivisor && b <= kLargestDivisor;
  if (is_small && std::abs(a * b) <= kLargestDivisor) return std::abs(a * b);
  return std::min(power_of_two_part(a) * power_of_two_part(b), kLargestDivisor);
}

Interval quotient_range(Interval a, Interval b) {
  if (b.lo <= 0) return {};
  return {a.lo == Interval::kMin ? a.lo : std::min(floor_divide(a.lo, b.lo), floor_divide(a.lo, b.hi)),
          a.hi == Interval::kMax ? a.hi : std::max(floor_divide(a.hi, b.lo), floor_divide(a.hi, b.hi))};
}

Interval powers_of_two(Interval counts) { return {int64_t{1} << counts.lo, int64_t{1} << counts.hi}; }

BinaryOp negation_of(BinaryOp comparison) {
  switch (comparison) {
    case BinaryOp::Eq: return BinaryOp::Ne;
    case BinaryOp::Ne: return BinaryOp::Eq;
    case BinaryOp::Lt: return BinaryOp::Ge;
    case BinaryOp::Le: return BinaryOp::Gt;
    case BinaryOp::Gt: return BinaryOp::Le;
    default: return BinaryOp::Lt;
  }
}

}  // namespace

Facts::Scope::~Scope() {
  for (; facts_.history_.size() > history_; facts_.history_.pop_back()) {
    const auto& [var, earlier] = facts_.history_.back();
    if (earlier.divisor < 0) {
      facts_.vars_.erase(var.get());
    } else {
      facts_.vars_[var.get()] = earlier;
    }
  }
  facts_.bounds_.resize(bounds_);
}

Facts::Known Facts::known(const Expr& var) const {
  const auto found = vars_.find(var.get());
  return found != vars_.end() ? found->second : Known{Interval::of(var.dtype())};
}

void Facts::bind(const Var& var, Interval range, int64_t divisor) {
  history_.emplace_back(var, vars_.contains(var.get()) ? known(var) : Known{.divisor = -1});
  // An empty range means dead code; anything may be said of it, but the arithmetic needs lo <= hi.
  vars_[var.get()] = {{range.lo, std::max(range.lo, range.hi)}, divisor};
}

void Facts::bind_value(const Var& var, const Expr& value) { bind(var, range(value), divisor(value)); }

void Facts::bind_loop(const Var& var, const Expr& min, const Expr& extent) {
  const Interval steps{0, std::max<int64_t>(range(extent).hi, 1) - 1};
  const Interval values = range(min) + steps;
  bind(var, values.fits(var.dtype()) || constant_of(min) == 0 ? values : Interval::of(var.dtype()));
  if (constant_of(min) == 0 && !constant_of(extent) && extent.dtype() == var.dtype()) assume(var < extent);
}

void Facts::assume(const Expr& condition) {
  const auto* negation = condition.as<Unary>();
  const auto* test = negation != nullptr ? negation->a.as<Binary>() : condition.as<Binary>();
  if (test == nullptr) return;
  if (test->op == (negation != nullptr ? BinaryOp::Or : BinaryOp::And)) {
    for (const Expr& part : {test->a, test->b}) assume(negation != nullptr ? logical_not(part) : part);
    return;
  }
  if (!is_comparison(test->op) || !is_index_type(test->a.dtype()) || reads_memory(condition)) return;

  const BinaryOp op = negation != nullptr ? negation_of(test->op) : test->op;
  if (op == BinaryOp::Lt || op == BinaryOp::Le || op == BinaryOp::Eq) {
    assume_nonnegative(test->b, test->a, op == BinaryOp::Lt ? 1 : 0);
  }
  if (op == BinaryOp::Gt || op == BinaryOp::Ge || op == BinaryOp::Eq) {
    assume_nonnegative(test->a, test->b, op == BinaryOp::Gt ? 1 : 0);
  }
  const auto* remainder = test->a.as<Binary>();
  if (op == BinaryOp::Eq && constant_of(test->b) == 0 && remainder != nullptr && remainder->op == BinaryOp::FloorMod) {
    const Var var = downcast<Var>(remainder->a);
    const int64_t modulus = constant_of(remainder->b).value_or(0);
    if (!var || modulus <= 0 || modulus > kLargestDivisor) return;
    const int64_t both = std::lcm(known(var).divisor, modulus);
    bind(var, known(var).range, both <= kLargestDivisor ? both : modulus);
  }
}

void Facts::assume_nonnegative(const Expr& larger, const Expr& smaller, int64_t gap) {
  LinearForm difference{.dtype = DType::Int64, .constant = -gap};
  for (const auto& [side, sign] : {std::pair{larger, 1}, std::pair{smaller, -1}}) {
    const LinearForm form = LinearForm::of(side);
    if (range(form).fits(form.dtype)) {
      difference.add(form, sign);
    } else if (constant_of(side)) {
      return;
    } else {
      difference.add(side, sign);  // it may have wrapped, so only its value as a whole is known
    }
  }
  if (difference.terms.size() == 1 && difference.terms[0].atom.kind() == NodeKind::VarNode) {
    const auto& [atom, factor] = difference.terms[0];
    const Interval allowed = factor > 0 ? Interval{.lo = -floor_divide(difference.constant, factor)}
                                        : Interval{.hi = floor_divide(difference.constant, -factor)};
    bind(downcast<Var>(atom), known(atom).range.meet(allowed), known(atom).divisor);
  } else {
    bounds_.push_back(std::move(difference));
  }
}

Interval Facts::range(const LinearForm& form) const {
  Interval sum = Interval::point(form.constant);
  for (const auto& [atom, factor] : form.terms) sum = sum + range(atom) * Interval::point(factor);
  return sum;
}

Interval Facts::binary_range(const Binary& operation) const {
  if (is_comparison(operation.op)) return {0, 1};
  const Interval a = range(operation.a);
  const Interval b = range(operation.b);
  const bool is_natural = a.lo >= 0 && b.lo >= 0;
  const bool shifts_within_width = b.within({0, bits_of(operation.a.dtype()) - 2});
  switch (operation.op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a + b * Interval::point(-1);
    case BinaryOp::Mul: return a * b;
    case BinaryOp::FloorDiv: return quotient_range(a, b);
    case BinaryOp::TruncDiv: return is_natural ? quotient_range(a, b) : Interval{};
    case BinaryOp::TruncMod:
    case BinaryOp::FloorMod:
      if (b.lo <= 0 || (operation.op == BinaryOp::TruncMod && !is_natural)) return {};
      return {0, std::min(b.hi - 1, a.lo >= 0 ? a.hi : Interval::kMax)};
    case BinaryOp::Min: return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
    case BinaryOp::Max: return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
    case BinaryOp::Shl: return shifts_within_width ? a * powers_of_two(b) : Interval{};
    case BinaryOp::Shr: return shifts_within_width ? quotient_range(a, powers_of_two(b)) : Interval{};
    case BinaryOp::BitAnd:
      if (a.lo < 0 && b.lo < 0) return {};
      return {0, std::min(a.lo >= 0 ? a.hi : Interval::kMax, b.lo >= 0 ? b.hi : Interval::kMax)};
    case BinaryOp::BitOr:
    case BinaryOp::BitXor:
      if (!is_natural) return {};
      return {0, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(a.hi, b.hi)) + 1) - 1)};
    default: return {};
  }
}

Interval Facts::range(const Expr& expr) const {
  const DType dtype = expr.dtype();
  if (dtype == DType::UInt64 || (!is_int(dtype) && dtype != DType::Bool)) return {};
  if (const auto value = constant_of(expr)) return Interval::point(*value);
  if (expr.kind() == NodeKind::VarNode) return known(expr).range;
  Interval exact;
  if (const auto* operation = expr.as<Binary>()) {
    exact = binary_range(*operation);
  } else if (const auto* conversion = expr.as<Cast>()) {
    exact = range(conversion->value);
  } else if (const auto* select = expr.as<Select>()) {
    exact = range(select->true_value).join(range(select->false_value));
  } else if (const auto* negation = expr.as<Unary>(); negation != nullptr && negation->op == UnaryOp::Neg) {
    exact = range(negation->a) * Interval::point(-1);
  }
  return exact.fits(dtype) ? exact : Interval::of(dtype);
}

int64_t Facts::divisor(const LinearForm& form) const {
  int64_t common = product_divisor(form.constant, 1);
  for (const auto& [atom, factor] : form.terms) common = std::gcd(common, product_divisor(factor, divisor(atom)));
  return common;
}

int64_t Facts::divisor(const Expr& expr) const {
  if (!is_index_type(expr.dtype())) return 1;
  if (const auto value = constant_of(expr)) return product_divisor(*value, 1);
  if (expr.kind() == NodeKind::VarNode) return known(expr).divisor;
  if (const auto* conversion = expr.as<Cast>()) return power_of_two_part(divisor(conversion->value));
  if (const auto* select = expr.as<Select>())
    return std::gcd(divisor(select->true_value), divisor(select->false_value));
  const auto* operation = expr.as<Binary>();
  if (operation == nullptr) return 1;

  const int64_t a = divisor(operation->a);
  const int64_t b = divisor(operation->b);
  const int64_t by = constant_of(operation->b).value_or(0);
  // A result that may have wrapped keeps only its powers of two.
  const auto unless_wrapped = [&](int64_t exact) {
    const int64_t safe = power_of_two_part(exact);
    return exact == safe || binary_range(*operation).fits(expr.dtype()) ? exact : safe;
  };
  switch (operation->op) {
    case BinaryOp::Add:
    case BinaryOp::Sub: return unless_wrapped(std::gcd(a, b));
    case BinaryOp::Mul: return unless_wrapped(product_divisor(a, b));
    case BinaryOp::FloorDiv: return by > 0 && a % by == 0 ? a / by : 1;
    case BinaryOp::FloorMod:
    case BinaryOp::Min:
    case BinaryOp::Max: return std::gcd(a, b);
    case BinaryOp::BitOr:
    case BinaryOp::BitXor: return power_of_two_part(std::gcd(a, b));
    case BinaryOp::Shl: return product_divisor(power_of_two_part(a), int64_t{1} << std::clamp<int64_t>(by, 0, 30));
    default: return 1;
  }
}

bool Facts::proves(const Expr& condition) const { return constant_of(simplify(condition, *this)) == 1; }

bool Facts::proves_multiple(const Expr& expr, int64_t factor) const {
  return divisor(simplify(expr, *this)) % factor == 0;
}

bool Facts::proves_nonnegative(const LinearForm& form) const {
  if (range(form).lo >= 0) return true;
  for (size_t i = bounds_.size() - std::min(bounds_.size(), kBoundsTried); i < bounds_.size(); ++i) {
    if (bounds_[i].terms.size() > form.terms.size()) continue;
    LinearForm slack = form;
    slack.dtype = DType::Int64;
    slack.add(bounds_[i], -1);
    if (slack.terms.size() < form.terms.size() && range(slack).lo >= 0) return true;
  }
  return false;
}

}  // namespace tilec
