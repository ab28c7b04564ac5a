#include "src/interp/race_checker.h"

#include <bit>
#include <cstring>

namespace tilec::interp {

RaceChecker::RaceChecker(const Storage& storage)
    : scope_(storage.unordered ? Scope::Global : storage.scope),
      memory_(DType::UInt8, {storage.granule_count(), sizeof(Cell)}),
      cells_(static_cast<Cell*>(memory_.data())) {}

void RaceChecker::clear() {
  std::memset(memory_.data(), 0, memory_.span_bytes());
  records_.resize(1);
  free_records_ = 0;
}

bool RaceChecker::precedes(const Stamp& earlier, int thread, const Present& present) const {
  if (earlier.block != present.block)
    return earlier.block == 0 || (present.acquired && present.released[earlier.block]);
  const Ordering& ordering = present.synchroniser->ordering(scope_);
  if (!earlier.async) return ordering.precedes(earlier.thread, earlier.time, thread);
  const AsyncOp& operation = present.synchroniser->operation(earlier.time);
  if (operation.is_in_order && operation.agent == present.synchroniser->operation(present.operation).agent) return true;
  if (operation.signal != 0 && ordering.precedes(operation.signal, operation.signalled, thread)) return true;
  return operation.completed != AsyncOp::kPending && ordering.precedes(operation.agent, operation.completed, thread);
}

std::optional<Stamp> RaceChecker::find_unordered(const Record& record, int thread, const Present& present) const {
  for (uint32_t lanes = record.lanes; lanes != 0; lanes &= lanes - 1) {
    Stamp one = record.stamp;
    one.thread += std::countr_zero(lanes);
    if (!precedes(one, thread, present)) return one;
  }
  return std::nullopt;
}

/// A reader that follows any store of the present bits cannot see other ones.
bool RaceChecker::saw_same_write(const Cell& cell, int thread, const Present& present) const {
  for (uint32_t at = cell.records; at != 0; at = records_[at].next) {
    Record one = records_[at];
    if (one.stamp.kind != AccessKind::SameWrite) continue;
    for (uint32_t lanes = records_[at].lanes; lanes != 0; lanes &= lanes - 1) {
      one.lanes = uint32_t{1} << std::countr_zero(lanes);
      if (!find_unordered(one, thread, present)) return true;
    }
  }
  return false;
}

void RaceChecker::drop(uint32_t& link) {
  const uint32_t dropped = link;
  link = std::exchange(records_[dropped].next, free_records_);
  free_records_ = dropped;
}

std::optional<Stamp> RaceChecker::write(Cell& cell, const Stamp& stamp, const Present& present) {
  const Ordering& ordering = present.synchroniser->ordering(scope_);
  for (; cell.records != 0; drop(cell.records)) {
    const Record& record = records_[cell.records];
    if (record.stamp.block == present.block && !record.stamp.async && ordering.settled(record.stamp.time)) continue;
    if (const auto other = find_unordered(record, stamp.thread, present)) return other;
  }
  cell.write = stamp;
  return std::nullopt;
}

/// Adds an access that leaves the last write in place, and prunes the records that it makes needless.
std::optional<Stamp> RaceChecker::join(Cell& cell, const Stamp& stamp, const Present& present) {
  const Ordering& ordering = present.synchroniser->ordering(scope_);
  const uint32_t lane = uint32_t{1} << (stamp.thread % kLanesInRecord);
  Stamp shared = stamp;
  shared.thread -= stamp.thread % kLanesInRecord;
  bool recorded = false;
  unsigned kinds_of_other_blocks = 0;
  for (uint32_t* link = &cell.records; *link != 0;) {
    Record& record = records_[*link];
    const Stamp& old = record.stamp;
    if ((old.kind == AccessKind::Atomic) != (stamp.kind == AccessKind::Atomic)) {
      if (const auto other = find_unordered(record, stamp.thread, present)) return other;
    }
    if (old.block != stamp.block) {
      // One access of each kind by a finished block races with all that the others would.
      const unsigned kind = 1U << static_cast<int>(old.kind);
      if ((kinds_of_other_blocks & kind) != 0) record.lanes = 0;
      kinds_of_other_blocks |= kind;
    } else if (old.kind == stamp.kind && old.thread == shared.thread) {
      if (old.time == stamp.time && old.async == stamp.async && old.site == stamp.site) {
        record.lanes |= lane;
        recorded = true;
      } else if ((record.lanes & lane) != 0) {
        // The thread's later access stands for its earlier one, unless that is still in flight.
        if (!old.async || !find_unordered({old, lane, 0}, stamp.thread, present)) record.lanes &= ~lane;
      }
    } else if (old.kind == stamp.kind && !old.async && ordering.settled(old.time)) {
      record.lanes = 0;
    }
    if (record.lanes == 0) {
      drop(*link);
    } else {
      link = &record.next;
    }
  }
  if (recorded) return std::nullopt;
  if (free_records_ == 0) {
    free_records_ = records_.size();
    records_.push_back({});
  }
  const uint32_t added = std::exchange(free_records_, records_[free_records_].next);
  records_[added] = {shared, lane, std::exchange(cell.records, added)};
  return std::nullopt;
}

std::optional<Stamp> RaceChecker::unfenced_read(int64_t granule, Time fenced_for_all,
                                                const Synchroniser& synchroniser) const {
  for (uint32_t at = cells_[granule].records; at != 0; at = records_[at].next) {
    const Record& record = records_[at];
    if (record.stamp.kind != AccessKind::Read || record.stamp.async || record.stamp.time < fenced_for_all) continue;
    for (uint32_t lanes = record.lanes; lanes != 0; lanes &= lanes - 1) {
      Stamp one = record.stamp;
      one.thread += std::countr_zero(lanes);
      if (synchroniser.last_proxy_fence(one.thread) <= one.time) return one;
    }
  }
  return std::nullopt;
}

std::optional<Stamp> RaceChecker::access(int64_t granule, const Stamp& stamp, const Present& present) {
  Cell& cell = cells_[granule];
  if (stamp.kind != AccessKind::SameWrite && !precedes(cell.write, stamp.thread, present)) {
    if (stamp.kind != AccessKind::Read || !saw_same_write(cell, stamp.thread, present)) return cell.write;
  }
  return stamp.kind == AccessKind::Write ? write(cell, stamp, present) : join(cell, stamp, present);
}

}  // namespace tilec::interp
