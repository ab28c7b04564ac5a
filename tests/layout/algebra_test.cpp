#include "src/layout/algebra.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "tilec/layout/shared_layout.h"

namespace tilec {
namespace {

using Element = std::vector<int64_t>;
using Holders = std::map<Element, std::set<int64_t>>;

/// Who holds what, by enumeration. On the way it checks the layout's other queries against that.
Holders holders_of(const FragmentLayout& layout) {
  Holders holders;
  for (int64_t thread = layout.first_thread(); thread < layout.first_thread() + layout.thread_count(); ++thread) {
    for (int64_t reg = 0; reg < layout.register_count(); ++reg) {
      const auto element = layout.element_at(thread, reg);
      if (!element) continue;
      EXPECT_TRUE(layout.holds(thread, *element));
      EXPECT_EQ(layout.register_of(*element), reg);
      holders[*element].insert(thread);
    }
  }
  int64_t size = 1;
  for (const int64_t extent : layout.shape()) size *= extent;
  EXPECT_EQ(std::ssize(holders), size);
  for (const auto& [element, threads] : holders) EXPECT_EQ(std::ssize(threads), layout.replicas());
  return holders;
}

std::vector<FragmentLayout> sample_layouts() {
  std::mt19937 random(1);
  const auto pick = [&](const Element& choices) { return choices[random() % choices.size()]; };
  std::vector<FragmentLayout> layouts{
      {{32, 16}, {{1, 4, 2}, {0, 8, 1}, {0, 2, 16}, {.radix = 2}}, {{1, 2, 1}, {0, 2, 8}, {1, 2, 8}}}};
  for (int i = 0; i < 40; ++i) {
    layouts.push_back(spread({pick({1, 3, 8, 12}), pick({1, 7, 16, 33, 80, 96})}, pick({32, 48, 128}), pick({1, 4, 8}),
                             pick({0, 128})));
  }
  return layouts;
}

TEST(Layout, ReducingAnAxisLeavesEachResultWithAllHoldersOfItsLine) {
  for (const FragmentLayout& layout : sample_layouts()) {
    for (const int axis : {0, 1}) {
      const Holders reduced = holders_of(without_axis(layout, axis));
      for (const auto& [element, threads] : holders_of(layout)) {
        ASSERT_TRUE(std::ranges::includes(reduced.at({element[1 - axis]}), threads));
      }
    }
  }
}

TEST(Layout, AProjectionHoldsWhatEachIterationTouches) {
  int projected = 0;
  for (const FragmentLayout& loop : sample_layouts()) {
    const auto tile =
        project(loop, {{.axis = 1, .divisor = 4}, {.axis = 0}}, {(loop.shape()[1] + 3) / 4, loop.shape()[0]});
    if (!tile) continue;
    ++projected;
    const Holders holders = holders_of(*tile);
    for (const auto& [at, threads] : holders_of(loop))
      ASSERT_TRUE(std::ranges::includes(holders.at({at[1] / 4, at[0]}), threads));
  }
  EXPECT_GT(projected, 20);
}

TEST(Layout, ALoopOverATileRunsWhereItsElementsAre) {
  for (const FragmentLayout& layout : sample_layouts()) {
    const Holders tile = holders_of(layout);
    const auto loop = loop_over(layout, {2, 0}, {(layout.shape()[1] + 1) / 2, 6, layout.shape()[0]});
    ASSERT_TRUE(loop);
    for (const auto& [at, threads] : holders_of(*loop))
      ASSERT_TRUE(std::ranges::includes(tile.at({at[2], at[0]}), threads));
  }
}

TEST(Layout, ReshapingMovesNothing) {
  int reshaped = 0;
  for (const FragmentLayout& layout : sample_layouts()) {
    const int64_t columns = layout.shape()[1];
    const auto view = columns % 8 == 0 ? reshape(layout, {layout.shape()[0] * columns / 8, 8}) : std::nullopt;
    if (!view) continue;
    ++reshaped;
    const Holders holders = holders_of(*view);
    for (const auto& [at, threads] : holders_of(layout)) {
      const Element there{(at[0] * columns + at[1]) / 8, at[1] % 8};
      ASSERT_EQ(holders.at(there), threads);
      ASSERT_EQ(view->register_of(there), layout.register_of(at));
    }
  }
  EXPECT_GT(reshaped, 5);
}

TEST(Layout, WithoutReplicasEachElementKeepsItsFirstHolder) {
  for (const FragmentLayout& layout : sample_layouts()) {
    const Holders single = holders_of(without_replicas(layout));
    for (const auto& [at, threads] : holders_of(layout)) ASSERT_EQ(single.at(at), std::set{*threads.begin()});
  }
}

TEST(Layout, DigitsMustCoverTheShapeOnce) {
  EXPECT_THROW(FragmentLayout({8}, {{0, 4, 1}}, {}), std::invalid_argument);
  EXPECT_THROW(FragmentLayout({8}, {{0, 4, 1}}, {{0, 4, 2}}), std::invalid_argument);
}

TEST(Layout, ASwizzleIsAPermutationThatSpreadsAColumnOverTheBanks) {
  const Element shape{2, 16, 96};
  const SharedLayout layout{.panel = 32, .chunk = 8, .period = 2, .phases = 4};
  std::set<int64_t> offsets;
  for (int64_t i = 0; i < 2 * 16 * 96; ++i)
    offsets.insert(layout.offset(shape, Element{i / (16 * 96), i / 96 % 16, i % 96}));
  EXPECT_EQ(offsets.size(), 2 * 16 * 96);
  EXPECT_EQ(*offsets.rbegin(), 2 * 16 * 96 - 1);
  std::set<int64_t> bank_groups;
  for (int64_t row = 0; row < 8; ++row) bank_groups.insert(layout.offset(shape, Element{0, row, 40}) / 8 % 8);
  EXPECT_EQ(bank_groups.size(), 8);
}

}  // namespace
}  // namespace tilec
