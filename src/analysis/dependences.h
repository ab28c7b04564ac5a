#pragma once

#include <unordered_map>

#include "src/analysis/uniformity.h"
#include "src/arith/interval.h"
#include "src/arith/linear_form.h"

namespace tilec {

/// Which statements of a block or of a loop's body may meet in memory, by region, and how many iterations apart.
class Dependences {
 public:
  /// `start` to `start + length - 1`, for all the threads together.
  struct Stretch {
    LinearForm start;
    int64_t length = 1;
  };
  /// A box that holds all that one access touches. An axis without a stretch may be touched anywhere.
  struct Touch {
    Buffer buffer;
    bool writes = false;
    std::vector<std::optional<Stretch>> axes;
  };
  using Touches = std::vector<Touch>;

  /// `counter` is the variable of the loop whose body `block` is, or null.
  Dependences(const Stmt& block, Var counter, const Uniformity& uniformity);

  /// One for each of its accesses, in their order.
  Touches touches_of(const Stmt& stmt) const;

  /// Whether `later`, in an iteration that is one of `distances` on, may touch what `earlier` did, one of them writing.
  bool may_meet(const Touches& earlier, const Touches& later, Interval distances = {0, 0}) const;

 private:
  using Ranges = std::unordered_map<const Node*, Interval>;

  Expr written_out(const Expr& index) const;
  std::optional<Stretch> stretch_of(const Expr& start, const Expr& length, const Ranges& inner) const;
  Interval meeting_distances(const Stretch& earlier, const Stretch& later, Interval distances) const;

  Var counter_;
  const Uniformity& uniformity_;
  std::unordered_map<const Node*, Expr> values_;  ///< of what the block defines; null where it is not arithmetic
};

}  // namespace tilec
