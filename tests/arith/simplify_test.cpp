#include "src/arith/simplify.h"

#include <random>

#include <gtest/gtest.h>

#include "src/arith/evaluate.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/printer.h"

namespace tilec {
namespace {

class Arithmetic : public ::testing::Test {
 protected:
  Arithmetic() {
    facts.bind(thread, {0, 127});
    facts.bind(lane, {0, 7});
    facts.bind(offset, {-40, 40}, 4);
  }

  int64_t pick(const std::vector<int64_t>& choices) { return choices[random() % choices.size()]; }

  Expr random_index(int depth) {
    if (depth == 0) return random() % 5 == 0 ? Expr(pick({-9, -1, 0, 3, 8, 64})) : Expr(vars[random() % vars.size()]);
    const Expr a = random_index(depth - 1);
    const Expr by = pick({2, 3, 4, 6, 8, 16, 32, 1 << 28});
    switch (random() % 10) {
      case 0: return a + random_index(depth - 1);
      case 1: return a - random_index(depth - 1);
      case 2: return a * by + random_index(depth - 1);
      case 3: return floordiv(a, by);
      case 4: return floormod(a, by);
      case 5: return minimum(a, random_index(depth - 1));
      case 6: return floormod(floordiv(a, by), 4) * by + floormod(a, by);
      case 7: return if_then_else(random_test(depth - 1), a, by);
      case 8: return binary(static_cast<BinaryOp>(pick({2, 9, 10, 11, 12})), a, random_index(depth - 1));
      default: return a * by;
    }
  }

  Expr random_test(int depth) {
    const auto op = static_cast<BinaryOp>(static_cast<int>(BinaryOp::Eq) + random() % 6);
    return binary(op, random_index(depth), random_index(depth / 2));
  }

  std::vector<int64_t> random_values() {
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    return {below(128), below(8), below(21) * 4 - 40, pick({INT32_MIN, -5, 0, 77, 1 << 26, INT32_MAX})};
  }

  std::mt19937 random{1};
  Var thread{"tx"};
  Var lane{"v"};
  Var offset{"offset"};
  Var loaded{"loaded"};
  std::vector<Var> vars{thread, lane, offset, loaded};
  Facts facts;
};

TEST_F(Arithmetic, SimplifyingKeepsEveryValueAndFactsHold) {
  for (int round = 0; round < 6000; ++round) {
    const Expr original = round % 3 == 0 ? random_test(3) : random_index(1 + round % 4);
    const Expr simple = simplify(original, facts);
    const Interval range = facts.range(original);
    const int64_t divisor = facts.divisor(original);
    for (int sample = 0; sample < 12; ++sample) {
      const std::vector<int64_t> values = random_values();
      const int64_t value = *evaluate(original, vars, values);
      ASSERT_EQ(evaluate(simple, vars, values), value) << to_script(original) << "  became  " << to_script(simple);
      ASSERT_TRUE(Interval::point(value).within(range)) << to_script(original);
      ASSERT_EQ(divisor == 0 ? value : value % divisor, 0) << to_script(original);
    }
  }
}

TEST_F(Arithmetic, AnAssumedConditionDecidesOthersOnlyWhereItHolds) {
  for (int round = 0; round < 4000; ++round) {
    const Expr assumed = random_test(1);
    const Expr original = random_test(round % 2 + 1);
    const Facts::Scope scope(facts);
    facts.assume(assumed);
    const Expr simple = simplify(original, facts);
    for (int sample = 0; sample < 12; ++sample) {
      const std::vector<int64_t> values = random_values();
      if (evaluate(assumed, vars, values) == 0) continue;
      ASSERT_EQ(evaluate(simple, vars, values), evaluate(original, vars, values))
          << to_script(assumed) << "  and  " << to_script(original);
    }
  }
}

TEST_F(Arithmetic, TakesLayoutIndicesApart) {
  const auto simple = [&](const Expr& expr) { return to_script(simplify(expr, facts)); };
  EXPECT_EQ(simple(floordiv(thread * 8 + lane, 64)), "tx // 8");
  EXPECT_EQ(simple(floormod(thread * 8 + lane, 64)), "tx % 8 * 8 + v");
  EXPECT_EQ(simple(floordiv(thread, 8) * 8 + floormod(thread, 8)), "tx");
  EXPECT_EQ(simple(loaded * 8 + lane < 64), "loaded * 8 < 64");
  EXPECT_EQ(simple(floordiv(loaded * 4, 4)), "loaded * 4 // 4");  // the product may wrap
}

}  // namespace
}  // namespace tilec
