#include "tilec/diff/text_diff.h"

#include <algorithm>

#include <fmt/core.h>

#include "src/diff/line_matching.h"

namespace tilec {
namespace {

using Kind = DiffLine::Kind;

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

/// An empty range is named by the line before it.
std::string format_range(int lines_before, int count) {
  if (count == 1) return std::to_string(lines_before + 1);
  return fmt::format("{},{}", count == 0 ? lines_before : lines_before + 1, count);
}

}  // namespace

std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after) {
  const std::vector<std::string_view> left = split_lines(before);
  const std::vector<std::string_view> right = split_lines(after);
  std::vector<DiffLine> lines;
  int old_line = 0;
  int new_line = 0;
  const auto change_up_to = [&](int old_end, int new_end) {
    for (; old_line < old_end; ++old_line) lines.push_back({Kind::Removed, old_line, new_line, left[old_line]});
    for (; new_line < new_end; ++new_line) lines.push_back({Kind::Added, old_line, new_line, right[new_line]});
  };
  for (const LineMatch match : match_lines(left, right)) {
    change_up_to(match.before, match.after);
    lines.push_back({Kind::Same, old_line++, new_line++, left[match.before]});
  }
  change_up_to(std::ssize(left), std::ssize(right));
  return lines;
}

ChangeCount count_changes(std::span<const DiffLine> lines) {
  return {static_cast<int>(std::ranges::count(lines, Kind::Added, &DiffLine::kind)),
          static_cast<int>(std::ranges::count(lines, Kind::Removed, &DiffLine::kind))};
}

std::vector<Hunk> find_hunks(std::span<const DiffLine> lines, int context) {
  const size_t margin = std::max(context, 0);
  std::vector<Hunk> hunks;
  for (size_t n = 0; n < lines.size(); ++n) {
    if (lines[n].kind == Kind::Same) continue;
    const Hunk around{n - std::min(n, margin), std::min(n + 1 + margin, lines.size())};
    if (!hunks.empty() && around.begin <= hunks.back().end) {
      hunks.back().end = around.end;
    } else {
      hunks.push_back(around);
    }
  }
  return hunks;
}

std::string hunk_header(std::span<const DiffLine> lines, Hunk hunk) {
  const auto inside = lines.subspan(hunk.begin, hunk.end - hunk.begin);
  const ChangeCount changes = count_changes(inside);
  return fmt::format("@@ -{} +{} @@", format_range(inside[0].before, std::ssize(inside) - changes.insertions),
                     format_range(inside[0].after, std::ssize(inside) - changes.deletions));
}

std::string unified_diff(std::span<const DiffLine> lines, const UnifiedStyle& style) {
  const std::vector<Hunk> hunks = find_hunks(lines, style.context);
  if (hunks.empty()) return {};
  std::string out;
  const auto add = [&](std::string_view colour, std::string_view mark, std::string_view text) {
    const bool painted = style.colour && !colour.empty();
    out += painted ? fmt::format("\x1b[{}m{}{}\x1b[0m\n", colour, mark, text) : fmt::format("{}{}\n", mark, text);
  };
  add("1", "--- ", style.before_name);
  add("1", "+++ ", style.after_name);
  for (const Hunk hunk : hunks) {
    add("36", "", hunk_header(lines, hunk));
    for (const DiffLine& line : lines.subspan(hunk.begin, hunk.end - hunk.begin)) {
      const bool ended = line.text.ends_with('\n');
      const std::string_view text = line.text.substr(0, line.text.size() - (ended ? 1 : 0));
      if (line.kind == Kind::Same) add("", " ", text);
      if (line.kind == Kind::Removed) add("31", "-", text);
      if (line.kind == Kind::Added) add("32", "+", text);
      if (!ended) add("", "\\ ", "No newline at end of file");
    }
  }
  return out;
}

}  // namespace tilec
