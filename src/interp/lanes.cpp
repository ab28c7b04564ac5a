#include "src/interp/lanes.h"

#include <algorithm>

namespace tilec::interp {

Lanes::Lanes(int begin, int end) {
  if (begin < end) runs_.push_back({begin, end});
}

void Lanes::merge(const Lanes& other) {
  std::vector<Run> all(runs_.size() + other.runs_.size());
  std::ranges::merge(runs_, other.runs_, all.begin(), {}, &Run::begin, &Run::begin);
  runs_.clear();
  for (const Run run : all) {
    if (!runs_.empty() && runs_.back().end >= run.begin) {
      runs_.back().end = std::max(runs_.back().end, run.end);
    } else {
      runs_.push_back(run);
    }
  }
}

int Lanes::count() const {
  int total = 0;
  for (const Run run : runs_) total += run.end - run.begin;
  return total;
}

bool Lanes::contains(int thread) const {
  return std::ranges::any_of(runs_, [&](Run run) { return run.begin <= thread && thread < run.end; });
}

std::vector<int> Lanes::list() const {
  std::vector<int> threads;
  for_each([&](int thread) { threads.push_back(thread); });
  return threads;
}

std::string Lanes::str() const {
  constexpr size_t kMostRunsShown = 4;
  std::string text = count() == 1 ? "thread " : "threads ";
  for (size_t n = 0; n < std::min(runs_.size(), kMostRunsShown); ++n) {
    text += (n > 0 ? ", " : "") + std::to_string(runs_[n].begin);
    if (runs_[n].end > runs_[n].begin + 1) text += "-" + std::to_string(runs_[n].end - 1);
  }
  return runs_.size() > kMostRunsShown ? text + ", ..." : text;
}

}  // namespace tilec::interp
