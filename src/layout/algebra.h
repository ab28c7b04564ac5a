#pragma once

#include <optional>
#include <vector>

#include "tilec/layout/fragment_layout.h"

// Making one fragment layout from another. Every result keeps the threads of its source.

namespace tilec {

/// An index that is a piece of a loop variable: `variable // divisor % modulus`.
struct Projection {
  int axis = Digit::kReplica;  ///< the variable; kReplica for an index that may take any value in any iteration
  int64_t divisor = 1;
  int64_t modulus = 0;  ///< 0 for none

  bool operator==(const Projection&) const = default;
};

/// The layout of a tile of `shape`, indexed by `indices` inside a loop, under which each thread holds just what its
/// iterations touch. Nothing if a digit of the loop straddles the edge of a piece, or two pieces overlap.
std::optional<FragmentLayout> project(const FragmentLayout& loop, const std::vector<Projection>& indices,
                                      const std::vector<int64_t>& shape);

/// The layout of what remains when `axis` is reduced: its threads become replicas and its registers go.
FragmentLayout without_axis(const FragmentLayout& layout, int axis);

/// The same registers seen as the transpose of a matrix.
FragmentLayout transposed(const FragmentLayout& layout);

/// The layout of a loop over `extents` whose variable `axes[a]` indexes axis `a` of `tile`, or none if that is -1.
/// Replicas of the tile, and then registers, take the variables that index nothing. The loop may be shorter than the
/// tile along an axis. Nothing if it is longer, or if threads share the elements of an axis without a variable.
std::optional<FragmentLayout> loop_over(const FragmentLayout& tile, const std::vector<int>& axes,
                                        const std::vector<int64_t>& extents);

/// The same registers seen as a row-major tile of another shape, if the digits can be cut that way.
std::optional<FragmentLayout> reshape(const FragmentLayout& layout, const std::vector<int64_t>& shape);

/// Replicas become padding, so that each element has one holder.
FragmentLayout without_replicas(const FragmentLayout& layout);

/// Shares a tile among `threads` with as few registers as possible, in runs of up to `run` elements along the last
/// axis, neighbouring threads taking neighbouring runs. Where that costs nothing, at most `along_a_row` share a row.
FragmentLayout spread(const std::vector<int64_t>& shape, int64_t threads, int64_t run, int64_t first_thread = 0,
                      int64_t along_a_row = INT64_MAX);

/// The same, but each thread holds all of the tile along the axes that are `kept_whole`.
FragmentLayout spread_others(const std::vector<int64_t>& shape, const std::vector<int>& kept_whole, int64_t threads,
                             int64_t run, int64_t first_thread = 0, int64_t along_a_row = INT64_MAX);

/// Every thread holds the whole tile.
FragmentLayout replicate(const std::vector<int64_t>& shape, int64_t threads, int64_t first_thread = 0);

}  // namespace tilec
