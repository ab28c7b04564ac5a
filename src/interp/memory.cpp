#include "src/interp/memory.h"

#include <cstring>

#include "src/ir/arithmetic.h"
#include "src/support/errors.h"

namespace tilec::interp {
namespace {

constexpr int64_t kBanks = 32;
constexpr int64_t kBankBytes = 4;

/// memcpy, without a call for the sizes of elements.
inline void copy_bytes(void* to, const void* from, int64_t bytes) {
  switch (bytes) {
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, bytes);
  }
}

inline bool same_bytes(const void* a, const void* b, int64_t bytes) {
  uint64_t left = 0;
  uint64_t right = 0;
  copy_bytes(&left, a, bytes);
  copy_bytes(&right, b, bytes);
  return left == right;
}

/// The passes that it takes to serve `words` together, beyond the first.
int64_t count_replays(std::vector<int64_t>& words) {
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  std::array<int64_t, kBanks> load{};
  for (const int64_t word : words) ++load[word % kBanks];
  return std::ranges::max(load) - 1;
}

}  // namespace

Memory::Memory(Program& program, const std::vector<Site>& sites, int first_site, bool count_bank_conflicts)
    : program_(program), sites_(sites), first_site_(first_site), count_bank_conflicts_(count_bank_conflicts) {
  for (size_t n = first_site; n < sites.size(); ++n) {
    Target& added = targets_.emplace_back();
    if (sites[n].window == nullptr) continue;
    Storage* storage = added.storage = sites[n].window->storage;
    if (storage->scope == Scope::Local || !program.written.contains(storage)) continue;
    added.checker = &checkers_.try_emplace(storage, *storage).first->second;
  }
}

void Memory::start_block(int64_t number, const Synchroniser& synchroniser) {
  block_numbers_.push_back(number);
  present_.synchroniser = &synchroniser;
  ++present_.block;
  present_.acquired = false;
  present_.released.push_back(false);
  for (Storage& storage : program_.storages) {
    storage.owner.clear();
    for (int copy = 0; storage.scope != Scope::Local && copy < storage.copies; ++copy) storage.forget(copy);
    if (const auto checker = checkers_.find(&storage); checker != checkers_.end()) checker->second.clear();
  }
}

inline int64_t Memory::start_of_copy(const Storage& storage, const Accessor& who) const {
  if (storage.copies == 1) return 0;
  return (storage.scope == Scope::Local ? who.thread : who.rank >= 0 ? who.rank : rank_) * storage.stride;
}

void Memory::check(const Accessor& who, AccessKind kind, int64_t granule) {
  const bool async = who.operation != 0;
  present_.operation = who.operation;
  const std::optional<Stamp> unfenced = async ? unfenced_access(who, kind, granule) : std::nullopt;
  if (unfenced && unfenced->kind != AccessKind::Read) report_missing_fence(who, *unfenced, granule);
  const Stamp stamp{present_.block,
                    async ? who.operation : present_.synchroniser->now(),
                    static_cast<uint32_t>(who.site),
                    static_cast<uint16_t>(who.thread),
                    kind,
                    async};
  if (const auto earlier = target(who.site).checker->access(granule, stamp, present_)) {
    report_race(*earlier, stamp, granule);
  }
  // A read that is not even ordered is better reported as a race.
  if (unfenced) report_missing_fence(who, *unfenced, granule);
}

// The fence may be the other thread's, or the issuer's own after it has synchronised with that thread.
std::optional<Stamp> Memory::unfenced_access(const Accessor& who, AccessKind kind, int64_t granule) const {
  const Synchroniser& synchroniser = *present_.synchroniser;
  const Target& place = target(who.site);
  if (!synchroniser.operation(who.operation).async_proxy || !is_shared(place.storage->scope) ||
      !program_.needs_proxy_fences)
    return std::nullopt;
  const Time own_fence = synchroniser.last_proxy_fence(who.thread);
  const Stamp& write = place.checker->last_write(granule);
  if (write.block != 0 && !write.async &&
      std::max(synchroniser.last_proxy_fence(write.thread), own_fence) <= write.time)
    return write;
  return kind == AccessKind::Read ? std::nullopt : place.checker->unfenced_read(granule, own_fence, synchroniser);
}

void Memory::report_missing_fence(const Accessor& who, const Stamp& earlier, int64_t granule) const {
  const std::string text =
      fmt::format("missing proxy fence: an asynchronous operation of thread {} in {} uses '{}'",
                  program_.gang.within_block(who.thread), block_name(), site(who.site).window->buffer->name);
  throw Fault(format_message(site(who.site).span, "fault", text) + '\n' +
              format_message(site(earlier.site).span, "note", describe(earlier, granule) + ", with no fence after it"));
}

// An owner is an operation's id, doubled, plus one if it writes.
void Memory::check_owner(const Accessor& who, bool writes, int64_t granule) {
  Storage& storage = *target(who.site).storage;
  const Synchroniser& synchroniser = *present_.synchroniser;
  storage.owner.resize(storage.granule_count());
  uint32_t& owner = storage.owner[granule];
  const AsyncOp& holder = synchroniser.operation(owner / 2);
  const bool held = owner != 0 && holder.completed == AsyncOp::kPending;
  const bool chained = who.operation != 0 && synchroniser.operation(who.operation).queue == holder.queue;
  if (held && !chained && (writes || owner % 2 == 1)) {
    const std::string text =
        fmt::format("thread {} of {} {} '{}' while an asynchronous operation owns it; wait for that first",
                    program_.gang.within_block(who.thread), block_name(), writes ? "writes" : "reads",
                    site(who.site).window->buffer->name);
    throw Fault(format_message(site(who.site).span, "fault", text) + '\n' +
                format_message(site(storage.owner_site).span, "note", "the operation was started here"));
  }
  if (who.operation == 0) return;
  storage.owner_site = who.site;
  owner = who.operation * 2 + (writes || (held && owner % 2 == 1) ? 1 : 0);
}

Poison Memory::read(const Accessor& who, int64_t offset, void* to, int64_t bytes) {
  const auto [storage, checker] = target(who.site);
  const bool local = storage->scope == Scope::Local;
  if (count_bank_conflicts_) note_shared_access(who, offset, bytes);
  offset += start_of_copy(*storage, who);
  copy_bytes(to, storage->data + offset, bytes);
  Poison poison = 0;
  const int64_t last = storage->granule_of(offset + bytes - 1);
  for (int64_t granule = storage->granule_of(offset); granule <= last; ++granule) {
    if (checker != nullptr && who.checked) check(who, AccessKind::Read, granule);
    if (local && (who.operation != 0 || !storage->owner.empty())) check_owner(who, false, granule);
    if (poison == 0 && !storage->poison.empty()) poison = storage->poison[granule];
  }
  return poison == kUnwritten ? who.site + 1 : poison;
}

void Memory::write(const Accessor& who, int64_t offset, const void* from, int64_t bytes, Poison poison) {
  const auto [storage, checker] = target(who.site);
  const bool local = storage->scope == Scope::Local;
  if (poison != 0 && storage->scope == Scope::Global && storage->poison.empty()) {
    garbage_used(poison, who.site, who.thread, "is stored to " + site(who.site).window->name_at(offset));
  }
  if (count_bank_conflicts_) note_shared_access(who, offset, bytes);
  offset += start_of_copy(*storage, who);
  const int64_t last = storage->granule_of(offset + bytes - 1);
  for (int64_t granule = storage->granule_of(offset); granule <= last; ++granule) {
    if (checker != nullptr && who.checked) {
      const int64_t begin = std::max(granule << storage->granule_shift, offset);
      const int64_t end = std::min((granule + 1) << storage->granule_shift, offset + bytes);
      const bool same =
          same_bytes(storage->data + begin, static_cast<const std::byte*>(from) + (begin - offset), end - begin) &&
          (storage->poison.empty() || (storage->poison[granule] == 0) == (poison == 0));
      check(who, same ? AccessKind::SameWrite : AccessKind::Write, granule);
    }
    if (local && (who.operation != 0 || !storage->owner.empty())) check_owner(who, true, granule);
    if (!storage->poison.empty()) storage->poison[granule] = poison;
    if (!storage->writer.empty()) storage->writer[granule] = who.site + 1;
  }
  copy_bytes(storage->data + offset, from, bytes);
}

Accessor Memory::atomically(const Accessor& who, int64_t offset) {
  const Window& window = *site(who.site).window;
  const auto [storage, checker] = target(who.site);
  offset += start_of_copy(*storage, who);
  if (checker != nullptr && who.checked) {
    const int64_t last = storage->granule_of(offset + window.element_bytes - 1);
    for (int64_t granule = storage->granule_of(offset); granule <= last; ++granule) {
      check(who, AccessKind::Atomic, granule);
    }
  }
  return {.thread = who.thread, .site = who.site, .checked = false, .rank = who.rank};
}

Value Memory::update(const Accessor& who, int64_t offset, Combiner op, Value operand) {
  const Window& window = *site(who.site).window;
  const Accessor unchecked = atomically(who, offset);
  Value old;
  old.poison = read(unchecked, offset, &old.bits, window.element_bytes);
  const Scalar combined = apply(binary_op_of(op), {window.dtype, old.bits}, {window.dtype, operand.bits});
  write(unchecked, offset, &combined.bits, window.element_bytes, old.poison != 0 ? old.poison : operand.poison);
  return old;
}

void Memory::note_shared_access(const Accessor& who, int64_t offset, int64_t bytes) {
  if (is_shared(target(who.site).storage->scope)) request_.push_back({who.site, offset, bytes});
}

// Consecutive accesses are served together for as long as they would fit the banks without conflict.
void Memory::end_request() {
  std::ranges::stable_sort(request_, {}, &SharedAccess::site);
  std::vector<int64_t> words;
  for (size_t n = 0; n < request_.size(); ++n) {
    const auto [place, offset, bytes] = request_[n];
    for (int64_t word = offset / kBankBytes; word <= (offset + bytes - 1) / kBankBytes; ++word) words.push_back(word);
    if (std::ssize(words) < kBanks && n + 1 < request_.size() && request_[n + 1].site == place) continue;
    BankConflicts& counted = conflicts_[place];
    const int64_t replays = count_replays(words);
    ++counted.requests;
    counted.replays += replays;
    counted.most_passes = std::max(counted.most_passes, replays + 1);
    words.clear();
  }
  request_.clear();
}

void Memory::add_bank_conflicts(std::vector<BankConflicts>& totals) const {
  for (const auto& [place, counted] : conflicts_) {
    const Stmt& statement = site(place).statement;
    auto total = std::ranges::find(totals, statement.get(), [](const auto& entry) { return entry.statement.get(); });
    if (total == totals.end()) total = totals.insert(total, {statement});
    total->requests += counted.requests;
    total->replays += counted.replays;
    total->most_passes = std::max(total->most_passes, counted.most_passes);
  }
}

std::string Memory::block_name(uint32_t gang, int rank) const {
  const auto [x, y, z] = program_.grid;
  const int64_t number = program_.block_number(block_numbers_[gang], rank);
  if (z > 1) return fmt::format("block ({}, {}, {})", number % x, number / x % y, number / x / y);
  return y > 1 ? fmt::format("block ({}, {})", number % x, number / x) : fmt::format("block {}", number);
}

std::string Memory::describe(const Stamp& stamp, int64_t granule) const {
  const Window& window = *site(stamp.site).window;
  const char* verb = stamp.kind == AccessKind::Read ? "reads" : stamp.kind == AccessKind::Atomic ? "updates" : "writes";
  return fmt::format("{}thread {} of {} {} {}", stamp.async ? "an asynchronous operation of " : "",
                     program_.gang.within_block(stamp.thread),
                     block_name(stamp.block, program_.gang.rank_of(stamp.thread)), verb,
                     window.name_at(granule << window.storage->granule_shift));
}

void Memory::report_race(const Stamp& earlier, const Stamp& later, int64_t granule) const {
  const bool is_in_order =
      earlier.async && earlier.block == later.block && present_.synchroniser->operation(earlier.time).is_in_order;
  const char* reason = earlier.block != later.block ? "and blocks run in no order"
                       : is_in_order                ? "and owns it until a commit after it has been waited for"
                       : earlier.async              ? "and owns it until it has been waited for"
                                                    : "with no barrier between the two";
  const std::string headline =
      fmt::format("data race on '{}': {}", site(later.site).window->buffer->name, describe(later, granule));
  throw Race(format_message(site(later.site).span, "fault", headline) + '\n' +
             format_message(site(earlier.site).span, "note", describe(earlier, granule) + ", " + reason));
}

void Memory::fault(int place, const std::string& text) const {
  throw Fault(format_message(site(place).span, "fault", fmt::format("{} (in {})", text, block_name())));
}

void Memory::garbage_used(Poison poison, int place, int thread, std::string_view use) const {
  const Site& origin = site(poison - 1);
  const std::string headline =
      fmt::format("uninitialised read: nothing has written this element of '{}'", origin.window->buffer->name);
  const std::string note =
      fmt::format("in thread {} of {}, the value {}", program_.gang.within_block(thread), block_name(), use);
  throw Fault(format_message(origin.span, "fault", headline) + '\n' + format_message(site(place).span, "note", note));
}

}  // namespace tilec::interp
