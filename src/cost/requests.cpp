#include "src/cost/requests.h"

#include <algorithm>
#include <array>
#include <vector>

#include "src/ir/arithmetic.h"

namespace tilec::cost {
namespace {

constexpr int64_t kBanks = 32;
constexpr int64_t kBankBytes = 4;

/// The numbers of the aligned units of that size which the accesses touch.
std::vector<int64_t> units_of(std::span<const int64_t> addresses, int64_t width, int64_t unit) {
  std::vector<int64_t> units;
  for (const int64_t address : addresses) {
    for (int64_t n = floor_divide(address, unit); n <= floor_divide(address + width - 1, unit); ++n) units.push_back(n);
  }
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

}  // namespace

BankUse bank_use(std::span<const int64_t> addresses, int64_t width) {
  const auto together = static_cast<size_t>(std::max<int64_t>(kBanks * kBankBytes / std::max(width, kBankBytes), 1));
  BankUse use;
  for (size_t first = 0; first < addresses.size(); first += together) {
    std::array<int64_t, kBanks> words{};
    const auto served = addresses.subspan(first, std::min(together, addresses.size() - first));
    for (const int64_t word : units_of(served, width, kBankBytes)) ++words[floor_modulo(word, kBanks)];
    use.passes += std::ranges::max(words);
    ++use.least_passes;
  }
  return use;
}

SectorUse sector_use(std::span<const int64_t> addresses, int64_t width) {
  return {std::ssize(units_of(addresses, width, kSectorBytes)), std::ssize(units_of(addresses, width, kLineBytes)),
          std::ssize(units_of(addresses, 1, 1)) * width};
}

}  // namespace tilec::cost
