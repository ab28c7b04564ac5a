// dtl restarts its search after about 2,800 edits, and past that its diffs are far from minimal and its line numbers
// wrong. So it is given small problems (no lines unique to one side, split at anchors) and only its edit kinds are
// read.
#include "src/diff/line_matching.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include <dtl/dtl.hpp>

namespace tilec {
namespace {

/// Problems up to this many lines are solved whole, which gives a minimal diff.
constexpr size_t kSmallProblem = 2000;
/// A gap between anchors with more lines than this is matched a window at a time, which bounds the work.
constexpr int kHugeGap = 20000;
constexpr int kWindow = 160;

/// The lines of one text that also occur in the other.
struct Side {
  std::vector<int> ids;
  std::vector<int> positions;
};

struct Occurrences {
  int before = 0;
  int after = 0;
};

/// The longest run of `pairs`, which are sorted by `before`, in which `after` increases too.
std::vector<LineMatch> longest_increasing(const std::vector<LineMatch>& pairs) {
  std::vector<int> pile_tops;
  std::vector<int> previous(pairs.size(), -1);
  for (int n = 0; n < std::ssize(pairs); ++n) {
    const auto pile =
        std::ranges::lower_bound(pile_tops, pairs[n].after, {}, [&](int top) { return pairs[top].after; });
    if (pile != pile_tops.begin()) previous[n] = *(pile - 1);
    if (pile == pile_tops.end()) {
      pile_tops.push_back(n);
    } else {
      *pile = n;
    }
  }
  std::vector<LineMatch> run;
  for (int n = pile_tops.empty() ? -1 : pile_tops.back(); n >= 0; n = previous[n]) run.push_back(pairs[n]);
  std::ranges::reverse(run);
  return run;
}

/// Patience anchors: lines that occur once on each side, and in the same order.
std::vector<LineMatch> find_anchors(const Side& before, const Side& after, const std::vector<Occurrences>& counts) {
  std::vector<int> place_after(counts.size());
  for (int n = 0; n < std::ssize(after.ids); ++n) place_after[after.ids[n]] = n;
  std::vector<LineMatch> pairs;
  for (int n = 0; n < std::ssize(before.ids); ++n) {
    const int id = before.ids[n];
    if (counts[id].before == 1 && counts[id].after == 1) pairs.push_back({n, place_after[id]});
  }
  return longest_increasing(pairs);
}

/// Appends the matches that dtl finds between `from` and `to`, and gives the place after the last one.
LineMatch match_exactly(const Side& before, const Side& after, LineMatch from, LineMatch to,
                        std::vector<LineMatch>& matches) {
  if (from.before == to.before || from.after == to.after) return from;
  const std::vector<int> left(before.ids.begin() + from.before, before.ids.begin() + to.before);
  const std::vector<int> right(after.ids.begin() + from.after, after.ids.begin() + to.after);
  dtl::Diff<int> diff(left, right);
  diff.compose();
  LineMatch reached = from;
  for (const auto& edit : diff.getSes().getSequence()) {
    const dtl::edit_t kind = edit.second.type;
    if (kind == dtl::SES_COMMON) matches.push_back({before.positions[from.before], after.positions[from.after]});
    if (kind != dtl::SES_ADD) ++from.before;
    if (kind != dtl::SES_DELETE) ++from.after;
    if (kind == dtl::SES_COMMON) reached = from;
  }
  return reached;
}

void match_gap(const Side& before, const Side& after, LineMatch from, LineMatch to, std::vector<LineMatch>& matches) {
  while (std::min(to.before - from.before, to.after - from.after) > 0 &&
         to.before - from.before + to.after - from.after > kHugeGap) {
    const LineMatch end{std::min(from.before + kWindow, to.before), std::min(from.after + kWindow, to.after)};
    const LineMatch reached = match_exactly(before, after, from, end, matches);
    // Going on from the last match keeps the sides in step, but is worth it only after fair progress.
    from = std::max(reached.before - from.before, reached.after - from.after) > kWindow / 2 ? reached : end;
  }
  match_exactly(before, after, from, to, matches);
}

Side keep_shared(const std::vector<int>& ids, const std::vector<Occurrences>& counts) {
  Side side;
  for (int n = 0; n < std::ssize(ids); ++n) {
    if (counts[ids[n]].before == 0 || counts[ids[n]].after == 0) continue;
    side.ids.push_back(ids[n]);
    side.positions.push_back(n);
  }
  return side;
}

}  // namespace

std::vector<LineMatch> match_lines(const std::vector<std::string_view>& before,
                                   const std::vector<std::string_view>& after) {
  std::unordered_map<std::string_view, int> known;
  std::vector<Occurrences> counts;
  const auto intern = [&](const std::vector<std::string_view>& lines, int Occurrences::* side) {
    std::vector<int> ids;
    for (const std::string_view line : lines) {
      ids.push_back(known.try_emplace(line, known.size()).first->second);
      counts.resize(known.size());
      ++(counts[ids.back()].*side);
    }
    return ids;
  };
  const std::vector<int> before_ids = intern(before, &Occurrences::before);
  const std::vector<int> after_ids = intern(after, &Occurrences::after);
  const Side left = keep_shared(before_ids, counts);
  const Side right = keep_shared(after_ids, counts);

  std::vector<LineMatch> matches;
  LineMatch from{0, 0};
  if (left.ids.size() + right.ids.size() > kSmallProblem) {
    for (const LineMatch anchor : find_anchors(left, right, counts)) {
      match_gap(left, right, from, anchor, matches);
      matches.push_back({left.positions[anchor.before], right.positions[anchor.after]});
      from = {anchor.before + 1, anchor.after + 1};
    }
  }
  match_gap(left, right, from, {static_cast<int>(left.ids.size()), static_cast<int>(right.ids.size())}, matches);
  return matches;
}

}  // namespace tilec
