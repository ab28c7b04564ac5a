// What the builder proves about indices: that they count from the end, and that a slice's stop is out of the way.

#include "src/builder/state.h"

namespace tilec::T {
namespace {

constexpr int kMostExpansions = 32;

/// The sum that a quotient such as `(x * 256 + 256) // 2` is, if each term of the dividend divides.
std::optional<Expr> divided_out(const Expr& atom) {
  const auto* quotient = atom.as<Binary>();
  const int64_t divisor =
      quotient != nullptr && quotient->op == BinaryOp::FloorDiv ? constant_of(quotient->b).value_or(0) : 0;
  if (divisor < 1) return std::nullopt;
  LinearForm form = LinearForm::of(quotient->a);
  bool divides = std::exchange(form.constant, form.constant / divisor) % divisor == 0;
  for (LinearForm::Term& term : form.terms)
    divides = std::exchange(term.factor, term.factor / divisor) % divisor == 0 && divides;
  return divides ? std::optional(form.to_expr()) : std::nullopt;
}

/// `expr` as an exact sum, with bindings written out as far as `budget` lasts.
LinearForm expanded(const Expr& expr, const LetValues& lets, int& budget) {
  LinearForm sum{.dtype = DType::Int64};
  if (!is_index_type(expr.dtype())) {
    sum.add(expr, 1);
    return sum;
  }
  const LinearForm form = LinearForm::of(expr);
  sum.constant = form.constant;
  for (const auto& [atom, factor] : form.terms) {
    const auto bound = lets.find(atom.get());
    const auto* widening = atom.as<Cast>();
    if (widening != nullptr && widening->value.dtype() == DType::Int32) {
      sum.add(expanded(widening->value, lets, budget), factor);
    } else if (bound != lets.end() && budget-- > 0) {
      sum.add(expanded(bound->second, lets, budget), factor);
    } else if (const std::optional<Expr> quotient = divided_out(atom)) {
      sum.add(expanded(*quotient, lets, budget), factor);
    } else {
      sum.add(atom, factor);
    }
  }
  return sum;
}

class Prover {
 public:
  explicit Prover(const Knowledge& known) : known_(known) {}

  LinearForm sum_of(const Expr& expr) { return expanded(expr, known_.lets, budget_); }

  /// Whether `sum` is at least one of `goals`. Where it takes the smaller of two values, each may reach another.
  bool reaches(const LinearForm& sum, const std::vector<LinearForm>& goals) {
    for (const LinearForm& goal : goals) {
      LinearForm surplus = sum;
      surplus.add(goal, -1);
      if (known_.facts.proves_nonnegative(surplus)) return true;
    }
    for (const LinearForm::Term& term : sum.terms) {
      const auto* smaller = term.atom.as<Binary>();
      if (smaller == nullptr || smaller->op != BinaryOp::Min || term.factor < 0 || budget_-- <= 0) continue;
      return std::ranges::all_of(Exprs{smaller->a, smaller->b}, [&](const Expr& choice) {
        LinearForm chosen = sum;
        chosen.add(term.atom, -term.factor);
        chosen.add(sum_of(choice), term.factor);
        return reaches(chosen, goals);
      });
    }
    return false;
  }

 private:
  const Knowledge& known_;
  int budget_ = kMostExpansions;
};

}  // namespace

bool Knowledge::proves_below(const Expr& index, int64_t bound) const {
  const Interval range = facts.range(index);
  if (range.hi < bound || range.lo >= bound || !is_index_type(index.dtype())) return range.hi < bound;
  LinearForm surplus{.dtype = DType::Int64, .constant = bound - 1};
  surplus.add(Prover(*this).sum_of(index), -1);
  return facts.proves_nonnegative(surplus);
}

bool Knowledge::proves_harmless_stop(const Region& slice, size_t axis, const Expr& trips) const {
  Prover prover(*this);
  const LinearForm extent = prover.sum_of(slice->extents[axis]);
  LinearForm to_the_end = prover.sum_of(slice->buffer->shape[axis]);
  to_the_end.add(prover.sum_of(slice->mins[axis]), -1);
  return prover.reaches(extent, {prover.sum_of(trips), to_the_end});
}

void Knowledge::bind_counter(const Var& var, const Expr& min, const Expr& extent) {
  // `bx * 128 - 1` means the same in a grid of one block as in a larger one.
  constexpr int kSomeTrips = 1024;
  facts.bind_loop(var, min, constant_of(extent) == 1 ? make_int(extent.dtype(), kSomeTrips) : extent);
}

}  // namespace tilec::T
