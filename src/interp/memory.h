#pragma once

#include <unordered_map>

#include "src/interp/program.h"
#include "src/interp/race_checker.h"
#include "tilec/interp/interpreter.h"

namespace tilec::interp {

/// The bits of a Scalar, and whether they are garbage.
struct Value {
  uint64_t bits = 0;
  Poison poison = 0;
};

class Race : public Fault {
 public:
  using Fault::Fault;
};

/// Who makes an access.
struct Accessor {
  int thread = 0;
  int site = 0;
  bool checked = true;     ///< whether it can race
  uint32_t operation = 0;  ///< the asynchronous operation that it belongs to, if any
  int rank = -1;           ///< of the block whose shared memory it reaches; negative for its own
};

/// The checked accesses of one launch. Offsets are bytes of the site's storage, and the caller has checked bounds.
class Memory {
 public:
  Memory(Program& program, const std::vector<Site>& sites, int first_site, bool count_bank_conflicts);

  /// `number` is the flat number in the grid of the gang's first block.
  void start_block(int64_t number, const Synchroniser& synchroniser);
  /// Says which block of the gang runs now.
  void enter_block(int rank) { rank_ = rank; }
  /// "block (1, 0)"
  std::string name_of_rank(int rank) const { return block_name(present_.block, rank); }
  const Site& site(int number) const { return sites_[number]; }

  /// Gives the first poison among the bytes.
  Poison read(const Accessor& who, int64_t offset, void* to, int64_t bytes);
  void write(const Accessor& who, int64_t offset, const void* from, int64_t bytes, Poison poison);
  /// Gives the old value.
  Value update(const Accessor& who, int64_t offset, Combiner op, Value operand);
  /// Checks an indivisible access to an element, and gives who then makes it, with no further check.
  Accessor atomically(const Accessor& who, int64_t offset);
  void mark_release() { present_.released.back() = true; }
  void mark_acquire() { present_.acquired = true; }

  /// Counts the conflicts among the shared accesses since the last call, which one warp made together.
  void end_request();
  /// Forgets them instead: a tile op has not yet been given its accesses.
  void drop_request() { request_.clear(); }
  void add_bank_conflicts(std::vector<BankConflicts>& totals) const;

  [[noreturn]] void fault(int site, const std::string& text) const;
  /// `use` completes "the value ...", as in "decides a branch".
  [[noreturn]] void garbage_used(Poison poison, int site, int thread, std::string_view use) const;

 private:
  /// What an access needs of its site.
  struct Target {
    Storage* storage = nullptr;
    RaceChecker* checker = nullptr;  ///< null where nothing can race
  };

  struct SharedAccess {
    int site;
    int64_t offset;
    int64_t bytes;
  };

  const Target& target(int site) const { return targets_[site - first_site_]; }
  void check(const Accessor& who, AccessKind kind, int64_t granule);
  void check_owner(const Accessor& who, bool writes, int64_t granule);
  /// An ordinary access that an asynchronous one needs a fence after, and that has none.
  std::optional<Stamp> unfenced_access(const Accessor& who, AccessKind kind, int64_t granule) const;
  [[noreturn]] void report_missing_fence(const Accessor& who, const Stamp& earlier, int64_t granule) const;
  void note_shared_access(const Accessor& who, int64_t offset, int64_t bytes);
  [[noreturn]] void report_race(const Stamp& earlier, const Stamp& later, int64_t granule) const;
  std::string describe(const Stamp& stamp, int64_t granule) const;
  std::string block_name(uint32_t gang, int rank) const;
  std::string block_name() const { return name_of_rank(rank_); }
  /// Where the copy of a storage starts that an access reaches.
  int64_t start_of_copy(const Storage& storage, const Accessor& who) const;

  Program& program_;
  const std::vector<Site>& sites_;
  int first_site_;
  std::vector<Target> targets_;
  std::unordered_map<const Storage*, RaceChecker> checkers_;
  Present present_{.released = {false}};
  std::vector<int64_t> block_numbers_{0};
  int rank_ = 0;

  bool count_bank_conflicts_;
  std::vector<SharedAccess> request_;
  std::map<int, BankConflicts> conflicts_;  ///< by site
};

}  // namespace tilec::interp
