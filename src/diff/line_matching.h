#pragma once

#include <string_view>
#include <vector>

namespace tilec {

/// A line that is the same in both texts, by its position in each.
struct LineMatch {
  int before;
  int after;
};

/// A long common subsequence, increasing on both sides.
std::vector<LineMatch> match_lines(const std::vector<std::string_view>& before,
                                   const std::vector<std::string_view>& after);

}  // namespace tilec
