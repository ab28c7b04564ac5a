#pragma once

#include <optional>

#include "src/interp/synchroniser.h"

namespace tilec::interp {

enum class AccessKind : uint8_t {
  Read,
  Write,
  SameWrite,  ///< stores the bits that are there already, so it conflicts only with what changes them
  Atomic,
};

/// Who touched a granule, and when.
struct Stamp {
  uint32_t block = 0;  ///< counts the gangs that have run, from 1; 0 for no access
  uint32_t time = 0;   ///< for an asynchronous access, the id of its operation
  uint32_t site = 0;
  uint16_t thread = 0;
  AccessKind kind = AccessKind::Read;
  bool async = false;
};

/// What decides whether an earlier access is ordered before one of the running block.
struct Present {
  const Synchroniser* synchroniser = nullptr;
  uint32_t block = 0;
  uint32_t operation = 0;      ///< the asynchronous one that makes the access, if any
  bool acquired = false;       ///< whether the running block has made an acquiring atomic
  std::vector<bool> released;  ///< by block: whether it made a releasing one
};

/// The shadow of one storage: each granule's last write, and the other accesses since then that can still race.
class RaceChecker {
 public:
  explicit RaceChecker(const Storage& storage);

  /// Records an access, and gives an earlier one that it races with, if any.
  std::optional<Stamp> access(int64_t granule, const Stamp& stamp, const Present& present);
  const Stamp& last_write(int64_t granule) const { return cells_[granule].write; }
  /// An ordinary read since the last write, after which its thread has not fenced the asynchronous proxy.
  std::optional<Stamp> unfenced_read(int64_t granule, Time fenced_for_all, const Synchroniser& synchroniser) const;
  void clear();

 private:
  static constexpr int kLanesInRecord = 32;

  struct Cell {
    Stamp write;
    uint32_t records;  ///< the head of a list; 0 ends it
  };

  /// Like accesses by the threads `stamp.thread + n`, for each bit n of `lanes`.
  struct Record {
    Stamp stamp;
    uint32_t lanes;
    uint32_t next;
  };

  bool precedes(const Stamp& earlier, int thread, const Present& present) const;
  std::optional<Stamp> find_unordered(const Record& record, int thread, const Present& present) const;
  bool saw_same_write(const Cell& cell, int thread, const Present& present) const;
  std::optional<Stamp> write(Cell& cell, const Stamp& stamp, const Present& present);
  std::optional<Stamp> join(Cell& cell, const Stamp& stamp, const Present& present);
  void drop(uint32_t& link);

  Scope scope_;
  Tensor memory_;  ///< zeroed on first touch, so a large tensor of which few blocks run costs little
  Cell* cells_;
  std::vector<Record> records_{1};
  uint32_t free_records_ = 0;
};

}  // namespace tilec::interp
