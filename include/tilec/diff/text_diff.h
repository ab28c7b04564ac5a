#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilec {

/// One line of a diff. It refers to the texts that were compared.
struct DiffLine {
  enum class Kind : uint8_t { Same, Removed, Added };
  Kind kind;
  int before;             ///< lines of the old text that come before this one
  int after;              ///< lines of the new text that come before this one
  std::string_view text;  ///< with its newline, if it has one
};

/// Lines `begin` to `end` of a diff: some changes and their context.
struct Hunk {
  size_t begin;
  size_t end;
};

struct ChangeCount {
  int insertions = 0;
  int deletions = 0;
};

/// Every line of both texts in order, removals before the additions that replace them.
std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after);

ChangeCount count_changes(std::span<const DiffLine> lines);

std::vector<Hunk> find_hunks(std::span<const DiffLine> lines, int context);

/// "@@ -1,3 +1,4 @@"
std::string hunk_header(std::span<const DiffLine> lines, Hunk hunk);

struct UnifiedStyle {
  std::string before_name = "before";
  std::string after_name = "after";
  int context = 3;
  bool colour = false;
};

/// The text that `patch` applies. Empty if nothing changed.
std::string unified_diff(std::span<const DiffLine> lines, const UnifiedStyle& style = {});

}  // namespace tilec
