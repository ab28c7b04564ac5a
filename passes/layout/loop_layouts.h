#pragma once

#include <functional>

#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"

namespace tilec {

/// The layout of a fragment, or null while it has none.
using LayoutLookup = std::function<const FragmentLayout*(const Buffer&)>;

/// How to share out one parallel loop.
struct LoopPlan {
  /// Nothing for run-time extents.
  std::optional<FragmentLayout> layout;
  /// The fragments whose elements are not with the threads that need them, and so go through shared memory.
  std::vector<Buffer> staged;
};

/// How a loop is shared out if no fragment says otherwise.
struct Spreading {
  int64_t run = 1;                  ///< of consecutive iterations that a thread takes
  std::vector<int> kept_whole;      ///< the variables of which a thread takes all values
  int64_t along_a_row = INT64_MAX;  ///< the most threads that should share the last variable
};

/// The accesses of one parallel loop, and the choice of its layout.
class LoopLayouts {
 public:
  LoopLayouts(Parallel loop, ThreadRange group);

  const Parallel& loop() const { return loop_; }
  const ThreadRange& group() const { return group_; }
  /// Those that are not atomic.
  const std::vector<Access>& fragment_accesses() const { return fragments_; }
  /// The number of iterations; 0 for run-time extents.
  int64_t size() const { return size_; }
  /// The same, or the elements of a larger fragment of which the loop takes one strip.
  int64_t reach() const;
  /// The bytes of the narrowest element that consecutive iterations take from consecutive addresses; 0 for none.
  int64_t narrowest_streamed() const;

  /// Whether the user, or a fragment that spans the loop, already says how to share it out.
  bool is_determined(const LayoutLookup& layout_of) const;
  /// The cheapest plan.
  LoopPlan plan(const LayoutLookup& layout_of, const Spreading& spreading) const;
  /// The layout under which each thread holds all that its iterations may touch by that access, if there is one.
  std::optional<FragmentLayout> layout_under(const Access& access, const FragmentLayout& loop_layout) const;
  /// The layout that an accessed fragment should have under the loop's, if the access says.
  std::optional<FragmentLayout> implied_layout(const Access& access, const FragmentLayout& loop_layout) const;

 private:
  std::vector<int> indexing_vars(const Access& access) const;
  std::vector<Buffer> misfits(const std::optional<FragmentLayout>& candidate, const LayoutLookup& layout_of) const;
  bool fits(const Access& access, const FragmentLayout& candidate, const FragmentLayout& fragment) const;
  bool fits_by_enumeration(const Access& access, const FragmentLayout& candidate, const FragmentLayout& fragment) const;
  bool replicas_agree(const std::vector<Buffer>& staged) const;

  Parallel loop_;
  ThreadRange group_;
  int64_t size_ = 0;
  std::vector<Access> accesses_;
  std::vector<Access> fragments_;
};

}  // namespace tilec
