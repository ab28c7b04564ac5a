#pragma once

#include <span>
#include <string>
#include <vector>

namespace tilec::interp {

/// A set of threads of one block, as increasing runs, so that a loop over it is a few tight loops.
class Lanes {
 public:
  struct Run {
    int begin;
    int end;
    bool operator==(const Run&) const = default;
  };

  Lanes() = default;
  Lanes(int begin, int end);

  /// `thread` must be above every member.
  void append(int thread) {
    if (!runs_.empty() && runs_.back().end == thread) {
      ++runs_.back().end;
    } else {
      runs_.push_back({thread, thread + 1});
    }
  }

  /// Adds threads that are not members yet.
  void merge(const Lanes& other);
  void clear() { runs_.clear(); }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Run run : runs_) {
      for (int thread = run.begin; thread < run.end; ++thread) visit(thread);
    }
  }

  template <class Keep>
  Lanes filter(Keep keep) const {
    Lanes kept;
    for_each([&](int thread) {
      if (keep(thread)) kept.append(thread);
    });
    return kept;
  }

  std::span<const Run> runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  int first() const { return runs_.front().begin; }
  int last() const { return runs_.back().end - 1; }
  int count() const;
  bool contains(int thread) const;
  std::vector<int> list() const;

  /// "thread 3" or "threads 0-31, 64-95".
  std::string str() const;

  bool operator==(const Lanes&) const = default;

 private:
  std::vector<Run> runs_;
};

}  // namespace tilec::interp
