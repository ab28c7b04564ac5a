#include "passes/arena.h"

#include <unordered_map>

#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kForever = INT64_MAX;

/// The statements, numbered in program order, from a buffer's first use to its last.
struct Lifetime {
  Buffer buffer;
  size_t depth = 0;  ///< of the regions around its allocation
  int64_t first = kForever;
  int64_t last = -1;
  /// Where all its uses are in one of two arms that run side by side: that arm, and its span within the arm.
  const Node* arm = nullptr;
  bool is_in_one_arm = true;
  int64_t first_in_arm = kForever;
  int64_t last_in_arm = -1;

  void cover(int64_t from, int64_t to, bool within_arm) {
    first = std::min(first, from);
    last = std::max(last, to);
    if (!within_arm) return;
    first_in_arm = std::min(first_in_arm, from);
    last_in_arm = std::max(last_in_arm, to);
  }

  bool overlaps(const Lifetime& other) const {
    const bool share_arm = arm != nullptr && arm == other.arm && is_in_one_arm && other.is_in_one_arm;
    if (share_arm) return first_in_arm <= other.last_in_arm && other.first_in_arm <= last_in_arm;
    return first <= other.last && other.first <= last;
  }
};

/// A buffer that is used inside a loop, or inside a branch whose arms run side by side, lives through all of it,
/// unless it is allocated there. Even then, it lives through a branch's other arm.
class LifetimeFinder {
 public:
  explicit LifetimeFinder(const Launch& launch) : uniformity_(launch), has_peers_(!launch.cluster.empty()) {
    for_each<Alloc>(launch.body, [&](const Alloc& alloc, const Object&) {
      awaits_its_tiles_ = awaits_its_tiles_ || alloc.buffer->scope == Scope::TensorMemory;
    });
    visit(launch.body);
  }

  std::vector<Lifetime> lifetimes;

 private:
  struct OpenRegion {
    int64_t first;
    bool is_concurrent;
    std::vector<size_t> users;
  };

  /// Nothing says when an mbarrier, an address that got away, what other blocks fill, or what only the user's barriers
  /// order is last used.
  bool is_used_at_any_time(const Access& access) const {
    if (access.buffer->unordered) return true;
    if (access.site.kind() != NodeKind::Address) return false;
    const Effect effect = access.op != nullptr ? access.op->effect : Effect::Opaque;
    return effect == Effect::Opaque || effect == Effect::Signal || (may_come_from_peer(access) && !awaits_its_tiles_);
  }

  bool may_come_from_peer(const Access& access) const {
    return has_peers_ && access.op != nullptr && access.op->effect == Effect::Issue && access.writes;
  }

  void use(const Access& access) {
    const auto found = index_.find(access.storage());
    if (found == index_.end()) return;
    Lifetime& life = lifetimes[found->second];
    const bool takes_over = access.op != nullptr && access.op->has(Trait::TakesOver);
    if (life.last < 0 || takes_over) life.arm = arm_;
    life.is_in_one_arm = takes_over || (life.is_in_one_arm && life.arm == arm_);
    life.cover(position_, position_, true);
    if (may_come_from_peer(access)) life.cover(0, position_, true);
    if (is_used_at_any_time(access)) life.cover(0, kForever, true);
    for (size_t depth = 0; depth < regions_.size(); ++depth) {
      if (depth >= life.depth || regions_[depth].is_concurrent) regions_[depth].users.push_back(found->second);
    }
  }

  void visit(const Stmt& stmt) {
    ++position_;
    if (const auto* alloc = stmt.as<Alloc>(); alloc != nullptr && is_shared(alloc->buffer->scope)) {
      if (index_.try_emplace(alloc->buffer->data.get(), lifetimes.size()).second)
        lifetimes.push_back({alloc->buffer, regions_.size()});
    }
    const auto* branch = stmt.as<If>();
    const bool repeats = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (!repeats && branch == nullptr && stmt.kind() != NodeKind::Seq) {
      for (const Access& access : accesses_of(stmt)) use(access);
      return;
    }
    const bool is_concurrent =
        branch != nullptr && !uniformity_.is_uniform(branch->condition) && are_both_busy(*branch);
    const bool starts_arms = is_concurrent && arm_ == nullptr;
    const bool is_region = repeats || is_concurrent;
    if (is_region) regions_.push_back({position_, is_concurrent});
    for_each_child(stmt, [&](const Object& child) {
      if (is_stmt(child.kind()) && starts_arms) arm_ = child.get();
      if (is_stmt(child.kind())) return visit(Stmt(child.get()));
      for (const Access& access : accesses_of(child)) use(access);
    });
    if (starts_arms) arm_ = nullptr;
    if (!is_region) return;
    for (const size_t user : regions_.back().users)
      lifetimes[user].cover(regions_.back().first, position_, !starts_arms);
    regions_.pop_back();
  }

  static bool are_both_busy(const If& branch) {
    const auto uses_shared = [](const Stmt& arm) {
      return std::ranges::any_of(accesses_of(arm),
                                 [](const Access& access) { return is_shared(access.buffer->scope); });
    };
    return uses_shared(branch.then_case) && uses_shared(branch.else_case);
  }

  Uniformity uniformity_;
  bool has_peers_;
  bool awaits_its_tiles_ = false;  ///< with tensor memory, a gemm's tiles are held until the last wait for it
  std::unordered_map<const Node*, size_t> index_;
  std::vector<OpenRegion> regions_;
  const Node* arm_ = nullptr;
  int64_t position_ = 0;
};

int64_t round_up(int64_t value, int64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

ArenaPlan plan_arena(const Launch& launch, int64_t most_kept_apart) {
  std::vector<Lifetime> lifetimes = LifetimeFinder(launch).lifetimes;
  std::ranges::stable_sort(lifetimes, std::greater(), [](const Lifetime& life) { return bytes_of(life.buffer); });
  ArenaPlan plan;
  for (const Lifetime& life : lifetimes) {
    std::vector<ArenaPlan::Slot> taken;
    for (size_t other = 0; other < plan.slots.size(); ++other) {
      if (bytes_of(life.buffer) <= most_kept_apart || life.overlaps(lifetimes[other]))
        taken.push_back(plan.slots[other]);
    }
    std::ranges::sort(taken, {}, &ArenaPlan::Slot::offset);
    // Copy engines want a tile to start on a full row of banks.
    const int64_t alignment = std::max<int64_t>(life.buffer->alignment, bytes_of(life.buffer) % 128 == 0 ? 128 : 16);
    ArenaPlan::Slot slot{life.buffer, 0, life.last < 0 ? 0 : bytes_of(life.buffer)};
    for (const ArenaPlan::Slot& other : taken) {
      if (slot.offset + slot.bytes <= other.offset) break;
      slot.offset = std::max(slot.offset, round_up(other.offset + other.bytes, alignment));
    }
    plan.bytes = std::max(plan.bytes, slot.offset + slot.bytes);
    plan.alignment = std::max(plan.alignment, alignment);
    plan.slots.push_back(std::move(slot));
  }
  plan.bytes = round_up(plan.bytes, 4);  // an atomic on a narrow type works on the word around it
  return plan;
}

}  // namespace tilec
