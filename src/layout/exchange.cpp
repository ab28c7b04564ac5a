#include "src/layout/exchange.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace tilec {
namespace {

/// Threads are counted from the layout's first.
int64_t holder_of(const FragmentLayout& layout, const std::vector<int64_t>& element, int64_t asker) {
  int64_t holder = 0;
  int64_t weight = 1;
  for (const Digit& digit : layout.threads()) {
    const int64_t number = digit.axis == Digit::kReplica ? asker / weight : element[digit.axis] / digit.stride;
    holder += number % digit.radix * weight;
    weight *= digit.radix;
  }
  return holder;
}

void add_in_order(std::vector<int64_t>& numbers, int64_t number) {
  const auto place = std::ranges::lower_bound(numbers, number);
  if (place == numbers.end() || *place != number) numbers.insert(place, number);
}

}  // namespace

std::optional<std::vector<ExchangeRound>> exchange_within_warps(const FragmentLayout& from, const FragmentLayout& to,
                                                                int64_t warp_size) {
  const int64_t first = to.first_thread();
  if (from.shape() != to.shape() || from.is_padded() || to.is_padded() || from.first_thread() != first ||
      from.thread_count() != to.thread_count() || first % warp_size != 0 || to.thread_count() % warp_size != 0)
    return std::nullopt;

  std::vector<int64_t> askers(to.thread_count());
  std::iota(askers.begin(), askers.end(), 0);
  std::vector<ExchangeRound> rounds;
  std::map<std::vector<int64_t>, size_t> round_of_holders;
  for (int64_t reg = 0; reg < to.register_count(); ++reg) {
    ExchangeRound::Move move{.destination = reg};
    std::vector<int64_t> holders;
    for (const int64_t asker : askers) {
      const std::vector<int64_t> element = *to.element_at(first + asker, reg);
      holders.push_back(holder_of(from, element, asker));
      if (holders.back() / warp_size != asker / warp_size) return std::nullopt;
      add_in_order(move.sources, from.register_of(element));
    }
    const auto [known, is_new] = round_of_holders.try_emplace(holders, rounds.size());
    if (is_new) rounds.push_back({.stays_in_thread = holders == askers});
    ExchangeRound& round = rounds[known->second];
    for (const int64_t source : move.sources) add_in_order(round.sources, source);
    round.moves.push_back(std::move(move));
  }
  return rounds;
}

}  // namespace tilec
