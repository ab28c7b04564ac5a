#include "passes/sync/hazards.h"

#include <algorithm>

#include "src/arith/evaluate.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

using Elements = std::vector<std::pair<int64_t, int64_t>>;

/// Beyond this many, entries are kept by buffer alone, so that comparing two sets stays cheap.
constexpr size_t kMostExactEntries = 32;

std::shared_ptr<const Elements> elements_of(const Access& access, const Var& thread, const ThreadRange& group) {
  if (!thread || access.site.kind() == NodeKind::Address) return nullptr;
  auto elements = std::make_shared<Elements>();
  for (int64_t number = group.first; number < group.end(); ++number) {
    int64_t element = 0;
    for (size_t axis = 0; axis < access.indices().size(); ++axis) {
      const auto index = evaluate(access.indices()[axis], {&thread, 1}, {&number, 1});
      if (!index) return nullptr;
      element = element * *constant_of(access.buffer->shape[axis]) + static_cast<int32_t>(*index);
    }
    elements->emplace_back(element, number);
  }
  std::ranges::sort(*elements);
  return elements;
}

std::optional<Combiner> combiner_of(const Access& access) {
  if (const auto* atomic = access.site.as<Atomic>()) return atomic->op;
  const bool adds = access.op != nullptr && access.op->has(Trait::AddsAtomically) && access.writes;
  return adds ? std::optional(Combiner::Sum) : std::nullopt;
}

bool may_overlap(const Buffer& a, const Buffer& b) {
  if (!a->data.same_as(b->data)) return false;
  if (a->scope == Scope::Global || !a->strides.empty() || !b->strides.empty()) return true;
  return a->byte_offset < b->byte_offset + bytes_of(b) && b->byte_offset < a->byte_offset + bytes_of(a);
}

bool conflict(const Hazards::Entry& a, const Hazards::Entry& b) {
  if ((!a.writes && !b.writes) || (!a.is_ordered && !b.is_ordered) || !may_overlap(a.buffer, b.buffer)) return false;
  if (!a.buffer.same_as(b.buffer)) return true;
  if (a.is_atomic && b.is_atomic && (!a.combiner || !b.combiner || a.combiner == b.combiner)) return false;
  if (a.footprint && b.footprint) return a.footprint->meets(*b.footprint);
  return !a.elements || !b.elements || threads_meet(*a.elements, *b.elements);
}

}  // namespace

void Hazards::add(const Access& access, const Var& thread, const ThreadRange& group) {
  add({access.buffer, access.writes, access.is_atomic, elements_of(access, thread, group), nullptr,
       combiner_of(access)});
}

void Hazards::add(const Access& access, std::shared_ptr<const Footprint> footprint, bool is_ordered) {
  const std::optional<Combiner> combiner = combiner_of(access);
  add({access.buffer, access.writes, access.is_atomic || combiner, nullptr, std::move(footprint), combiner,
       is_ordered});
}

void Hazards::add(const Entry& entry) {
  const auto covers = [&](const Entry& known) {
    return known.buffer.same_as(entry.buffer) && known.writes == entry.writes && known.is_atomic == entry.is_atomic &&
           known.combiner == entry.combiner && known.is_ordered >= entry.is_ordered &&
           (!known.elements || known.elements == entry.elements) &&
           (!known.footprint || known.footprint == entry.footprint);
  };
  if (std::ranges::any_of(entries_, covers)) return;
  entries_.push_back(entry);
  if (entries_.size() <= kMostExactEntries) return;
  entries_.back().elements = nullptr;
  entries_.back().footprint = nullptr;
}

void Hazards::add(const Hazards& others, bool past_tile_op) {
  for (Entry entry : others.entries_) {
    entry.is_ordered = entry.is_ordered || past_tile_op;
    add(entry);
  }
}

std::optional<std::pair<Hazards::Entry, Hazards::Entry>> Hazards::conflict_with(const Hazards& later) const {
  for (const Entry& first : entries_) {
    for (const Entry& second : later.entries_) {
      if (conflict(first, second)) return std::pair(first, second);
    }
  }
  return std::nullopt;
}

}  // namespace tilec
