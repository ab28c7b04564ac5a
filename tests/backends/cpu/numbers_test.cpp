#include <fmt/core.h>

#include <cmath>
#include <random>

#include "tests/backends/cpu/native_fixture.h"
#include "tilec/ir/op.h"

namespace tilec::cpu {
namespace {

using CpuNumbers = NativeTest;

constexpr DType kNarrowFloats[] = {DType::Float16,        DType::BFloat16,   DType::Float8E4M3, DType::Float8E5M2,
                                   DType::Float8E5M2FNUZ, DType::Float8E8M0, DType::Float6E3M2};

/// Applies `formula`, an expression in `x`, to each value in native code.
Tensor apply_natively(const std::string& formula, const std::vector<Scalar>& values, DType result,
                      const std::string& target) {
  const Tensor in(values[0].dtype, {std::ssize(values)});
  const Tensor out(result, in.shape());
  for (size_t n = 0; n < values.size(); ++n) in.set(n, values[n]);
  const Module module = kernel_from(fmt::format(R"(
@T.prim_func
def main(A: T.Tensor(({0},), "{1}"), B: T.Tensor(({0},), "{2}")):
  with T.Kernel(1):
    for i in T.Parallel({0}):
      x = A[i]
      B[i] = {3}
)",
                                                values.size(), name_of(in.dtype()), name_of(result), formula));
  compile(module, {.target = target}).launch(Arguments{in, out});
  return out;
}

void expect_exact_casts(const std::vector<Scalar>& values, DType to) {
  std::vector<std::string> targets = {"cpu"};
  if (resolve_target("cpu").arch.starts_with("x86-64-") &&
      (to == DType::Float16 || values[0].dtype == DType::Float16)) {
    targets.emplace_back("cpu:sse2");  // which converts float16 in software
  }
  for (const std::string& target : targets) {
    const Tensor got = apply_natively("x", values, to, target);
    for (size_t n = 0; n < values.size(); ++n) {
      const Scalar want = values[n].cast(to);
      if (bytes_of(to) >= 4 && std::isnan(want.as_double()) && std::isnan(got.get(n).as_double())) continue;
      ASSERT_EQ(got.get(n).bits, want.bits)
          << name_of(values[n].dtype) << " " << values[n].as_double() << " to " << name_of(to) << " on " << target;
    }
  }
}

std::vector<Scalar> all_values(DType dtype) {
  std::vector<Scalar> values;
  for (uint64_t bits = 0; bits < uint64_t{1} << bits_of(dtype); ++bits) values.push_back({dtype, bits});
  return values;
}

std::vector<Scalar> random_bits(DType dtype, int count) {
  std::mt19937_64 random(2);
  std::vector<Scalar> values(count);
  for (Scalar& value : values) value = {dtype, random() >> (64 - bits_of(dtype))};
  for (const double special : {0.0, -0.0, 1.0, HUGE_VAL, -HUGE_VAL, std::nan(""), 0x1p31, -0x1p63, 0x1p-149}) {
    values.push_back(Scalar::from_double(dtype, special));
  }
  return values;
}

TEST_F(CpuNumbers, EveryNarrowFloatWidensExactly) {
  for (const DType dtype : kNarrowFloats) expect_exact_casts(all_values(dtype), DType::Float32);
}

TEST_F(CpuNumbers, NarrowingRoundsOnceAtEveryTie) {
  for (const DType wide : {DType::Float32, DType::Float64}) {
    for (const DType dtype : kNarrowFloats) {
      std::vector<Scalar> values = random_bits(wide, 1000);
      for (uint64_t bits = 1; bits <= highest_value(dtype).bits; ++bits) {
        const double value = Scalar{dtype, bits}.as_double();
        const double half_step = (value - Scalar{dtype, bits - 1}.as_double()) / 2;
        const uint64_t tie = Scalar::from_double(wide, bits % 4 < 2 ? value - half_step : -value - half_step).bits;
        values.insert(values.end(), {{wide, tie - 1}, {wide, tie}, {wide, tie + 1}});
      }
      expect_exact_casts(values, dtype);
    }
  }
}

TEST_F(CpuNumbers, IntegersConvertAsTheFolderDoes) {
  for (const DType dtype : {DType::Bool, DType::Int8, DType::UInt16, DType::Int32, DType::UInt32, DType::UInt64}) {
    expect_exact_casts(random_bits(DType::Float32, 2000), dtype);
  }
  for (const DType dtype : {DType::Int32, DType::UInt64}) expect_exact_casts(random_bits(dtype, 2000), DType::BFloat16);
}

TEST_F(CpuNumbers, ElementaryFunctionsAreWithinAFewUnitsInTheLastPlace) {
  std::vector<Scalar> values = random_bits(DType::Float32, 20000);
  for (const double reach : {4.0, 160.0}) {
    for (int n = -20000; n <= 20000; ++n) values.push_back(Scalar::from_double(DType::Float32, n * reach / 20001));
  }
  const std::pair<const char*, int> limits[] = {{"exp", 1},   {"exp2", 1}, {"log", 1}, {"log2", 2},
                                                {"log10", 2}, {"tanh", 3}, {"erf", 4}, {"sin", 0}};
  for (const auto& [name, units] : limits) {
    const Tensor got = apply_natively(fmt::format("T.{}(x)", name), values, DType::Float32, "cpu");
    int64_t worst = 0;
    for (size_t n = 0; n < values.size(); ++n) {
      const Scalar want = find_op(name)->evaluate(DType::Float32, {&values[n], 1});
      if (std::isnan(want.as_double()) && std::isnan(got.get(n).as_double())) continue;
      worst = std::max(worst, std::abs(static_cast<int64_t>(got.get(n).bits - want.bits)));
    }
    EXPECT_LE(worst, units) << name;
  }
}

}  // namespace
}  // namespace tilec::cpu
