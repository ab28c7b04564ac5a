#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "tilec/pass/pass.h"

namespace tilec::cuda {

inline constexpr int64_t kRegisterFile = 65536;
/// What a consumer needs besides the fragments of its gemms.
inline constexpr int64_t kSpareRegisters = 48;

/// A shared buffer that a producer thread can fill by tensor copies, ahead of the threads that read it.
struct Feed {
  Buffer buffer;
  /// The most that a pipelined loop around one of its copies asks for; 0 if there is no such loop.
  int64_t stages = 0;
};

struct FeedPlan {
  /// Empty if the launch should not be specialised.
  std::vector<Feed> feeds;
  /// The variables whose values a producer can work out for itself.
  std::unordered_set<const Node*> known;
  std::vector<Remark> reasons;
};

/// Every write to a feed is a whole-buffer copy from a tensor that the launch does not write, on a path that needs
/// nothing that consumers compute, and every read follows such a copy in its block. `launch` is within `func`.
FeedPlan find_feeds(const PrimFunc& func, const Stmt& launch, PassContext& context);

/// The shared memory that the launch needs once its feeds are rings, if nothing is overlaid.
int64_t bytes_with_rings(const Launch& launch, const FeedPlan& plan);

/// At most how many such blocks a multiprocessor can hold, going by the rings and by the gemms' registers.
int64_t resident_blocks(const Launch& launch, const FeedPlan& plan, const Target& target);

/// The number of statements after `copy` in `items` up to the last that reads what it brought.
size_t lease_length(const Stmts& items, size_t copy);

/// Applies `transform` to each launch of a function that has feeds.
PrimFunc for_each_fed_launch(const PrimFunc& func, PassContext& context, bool explains,
                             const std::function<Stmt(const Stmt& launch, const FeedPlan& plan)>& transform);

}  // namespace tilec::cuda
