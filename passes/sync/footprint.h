#pragma once

#include <map>
#include <memory>
#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"
#include "src/arith/linear_form.h"
#include "tilec/support/function_ref.h"

namespace tilec {

/// What a launch does with global memory as a whole.
class GlobalUse {
 public:
  GlobalUse(const Stmt& body, const Uniformity& uniformity);

  bool is_written(const Buffer& buffer) const { return written_.contains(buffer->data.get()); }
  /// Whether the value is the same in all threads, at all times.
  bool is_fixed(const Expr& value) const;

 private:
  void note_variables(const Stmt& stmt, bool repeats);

  const Uniformity& uniformity_;
  std::unordered_set<const Node*> written_;
  std::unordered_set<const Node*> changing_;
};

/// Which threads touch which elements of a tensor, at one access.
///
/// Along each axis the index is a sum of three parts. The first follows from the thread number and the counters of
/// short loops within the statement, and is enumerated. The second is fixed, and cancels against the same terms of
/// another access. Of the rest, such as `k * 128`, only a divisor is known, so elements are compared modulo that. Thus
/// a loop that updates one tile after another needs no barrier, wherever the tiles lie, while each thread keeps its
/// place in them.
class Footprint {
 public:
  /// The loops and conditions around an access, within its statement.
  struct Context {
    Var thread;  ///< null if threads have no flat number
    ThreadRange group;
    std::vector<std::pair<Var, int64_t>> counters;  ///< each runs from 0 for so many steps
    Exprs conditions;
    int64_t width = 1;  ///< elements along the last axis, from an address on; 0 if it may touch any
  };

  Footprint(const Access& access, Context context, const GlobalUse& use);

  /// Whether two different threads may touch one element. Both accesses are to the same buffer.
  bool meets(const Footprint& other) const;

 private:
  struct Axis {
    LinearForm enumerated;
    LinearForm fixed;
    int64_t step = 0;  ///< divides the rest
  };
  /// (a hash of the element, thread), sorted. Null if the elements could not be worked out.
  using Touches = std::shared_ptr<const std::vector<std::pair<int64_t, int64_t>>>;

  void add_terms(const Expr& index, int64_t scale, const GlobalUse& use, Axis& axis) const;
  bool is_enumerable(const Expr& value) const;
  Touches touches(const std::vector<int64_t>& moduli) const;

  Context context_;
  Vars vars_;                   ///< the thread number, then the counters that are enumerated
  std::vector<int64_t> steps_;  ///< of those counters
  std::vector<Axis> axes_;
  mutable std::map<std::vector<int64_t>, Touches> touches_;
};

/// Calls `visitor` for each access in `part` to a tensor that the launch writes.
void for_each_footprint(const Object& part, const Var& thread, const ThreadRange& group, const GlobalUse& use,
                        FunctionRef<void(const Access&, std::shared_ptr<const Footprint>)> visitor);

/// Whether one element is touched by two threads. Both lists hold (element, thread) and are sorted.
bool threads_meet(const std::vector<std::pair<int64_t, int64_t>>& a, const std::vector<std::pair<int64_t, int64_t>>& b);

}  // namespace tilec
