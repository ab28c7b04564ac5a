#pragma once

#include <unordered_map>
#include <vector>

#include "src/arith/interval.h"
#include "src/arith/linear_form.h"

namespace tilec {

/// What is known of the integers at one place of a program: ranges, divisors and conditions that hold.
/// A proof answers yes or unknown. Facts speak of variables only, never of memory, so no store can end one.
class Facts {
 public:
  /// Forgets, when it ends, what was learnt since it began.
  class Scope {
   public:
    explicit Scope(Facts& facts) : facts_(facts), history_(facts.history_.size()), bounds_(facts.bounds_.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Facts& facts_;
    size_t history_;
    size_t bounds_;
  };

  void bind(const Var& var, Interval range, int64_t divisor = 1);
  void bind_value(const Var& var, const Expr& value);
  /// `var` runs from `min` for `extent` steps.
  void bind_loop(const Var& var, const Expr& min, const Expr& extent);
  void assume(const Expr& condition);

  Interval range(const Expr& expr) const;
  /// The range of the exact sum, which need not fit the form's type.
  Interval range(const LinearForm& form) const;
  /// A positive number that divides every value of `expr`; 0 if `expr` is always 0.
  int64_t divisor(const Expr& expr) const;
  int64_t divisor(const LinearForm& form) const;

  bool proves(const Expr& condition) const;
  bool proves_multiple(const Expr& expr, int64_t factor) const;
  /// Whether the exact sum is never negative.
  bool proves_nonnegative(const LinearForm& form) const;

 private:
  struct Known {
    Interval range;
    int64_t divisor = 1;
  };

  Known known(const Expr& var) const;
  void assume_nonnegative(const Expr& larger, const Expr& smaller, int64_t gap);
  Interval binary_range(const Binary& operation) const;

  std::unordered_map<const Node*, Known> vars_;
  std::vector<std::pair<Var, Known>> history_;  ///< what each binding replaced
  std::vector<LinearForm> bounds_;              ///< exact sums that are not negative
};

}  // namespace tilec
