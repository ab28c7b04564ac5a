#include "src/support/number_text.h"

#include <gtest/gtest.h>

namespace tilec {
namespace {

TEST(NumberText, AFloatIsRoundedOnce) {
  EXPECT_EQ(parse_number<float>("7.038531e-26"), 7.038531e-26F);
  EXPECT_NE(static_cast<float>(*parse_number<double>("7.038531e-26")), 7.038531e-26F);
}

TEST(NumberText, OnlyAWholeDecimalNumberInRangeIsParsed) {
  EXPECT_EQ(parse_number<double>("-inf"), -HUGE_VAL);
  EXPECT_EQ(parse_number<double>("5e-324"), 5e-324);
  EXPECT_EQ(nearest_real("1e999"), HUGE_VAL);
  for (const char* text : {"", " 1", "+1", "0x10", "1.5 ", "1,5", "nan(1)", "1e999"})
    EXPECT_EQ(parse_number<double>(text), std::nullopt) << text;
}

}  // namespace
}  // namespace tilec
