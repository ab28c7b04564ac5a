#include "tilec/support/scalar.h"

#include <cmath>

#include <gtest/gtest.h>

namespace tilec {
namespace {

double rounded(DType dtype, double value) { return Scalar::from_double(dtype, value).as_double(); }

TEST(Scalar, EveryFiniteSmallFloatSurvivesADouble) {
  for (const DType dtype : {DType::Float8E4M3, DType::Float8E5M2, DType::Float16, DType::BFloat16}) {
    for (uint64_t bits = 0; bits < (uint64_t{1} << bits_of(dtype)); ++bits) {
      const double value = Scalar{dtype, bits}.as_double();
      if (!std::isfinite(value)) continue;
      ASSERT_EQ(Scalar::from_double(dtype, value).bits, bits) << name_of(dtype);
    }
  }
}

TEST(Scalar, RoundsTiesToEven) {
  EXPECT_EQ(rounded(DType::Float16, 2049), 2048);
  EXPECT_EQ(rounded(DType::Float16, 2051), 2052);
  EXPECT_EQ(rounded(DType::Float16, 0x1p-25), 0);
  EXPECT_EQ(rounded(DType::BFloat16, 257), 256);
}

TEST(Scalar, HalvesOverflowAndFloat8Saturates) {
  EXPECT_EQ(rounded(DType::Float16, 65519), 65504);
  EXPECT_EQ(rounded(DType::Float16, 65520), HUGE_VAL);
  EXPECT_EQ(rounded(DType::Float8E4M3, -1e9), -448);
  EXPECT_EQ(rounded(DType::Float8E5M2, HUGE_VAL), 57344);
  EXPECT_TRUE(std::isnan(rounded(DType::Float8E4M3, NAN)));
}

TEST(Scalar, IntegersWrapAndFloatsTruncate) {
  EXPECT_EQ(Scalar::from_int(DType::Int32, 200).cast(DType::Int8).as_int(), -56);
  EXPECT_EQ(Scalar::from_double(DType::Int32, -2.9).as_int(), -2);
  EXPECT_EQ(Scalar::from_double(DType::Int32, 1e20).as_int(), INT32_MAX);
  EXPECT_EQ(lowest_value(DType::Int16).as_int(), -32768);
}

}  // namespace
}  // namespace tilec
