#include <gmock/gmock.h>

#include <random>

#include "passes/scalars/routines.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "src/support/float_format.h"
#include "tests/common/kernel_runs.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec::testing {
namespace {

using enum DType;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr DType kNarrowFloats[] = {Float16,        BFloat16,       Float8E4M3,        Float8E5M2,
                                   Float8E4M3FNUZ, Float8E5M2FNUZ, Float8E3M4,        Float8E8M0,
                                   Float6E2M3,     Float6E3M2,     Float8E4M3B11FNUZ, Float4E2M1Unpacked};

Routine routine_for(const char* op, DType result, const std::vector<DType>& operands) {
  initialize();
  Exprs args;
  for (const DType dtype : operands) args.emplace_back(Var("x", dtype));
  return *routine_of({result, find_op(op), args});
}

bool is_same(Scalar a, Scalar b) { return a == b || (std::isnan(a.as_double()) && std::isnan(b.as_double())); }

TEST(Routines, ConvertEveryNarrowFloatAndTheValuesAroundItsTies) {
  for (const DType narrow : kNarrowFloats) {
    const Routine widen = routine_for("soft_cast", Float32, {narrow});
    const Routine round = routine_for("soft_cast", narrow, {Float32});
    for (uint64_t code = 0; code < uint64_t{1} << format_of(narrow).width; code += bits_of(narrow) == 16 ? 7 : 1) {
      const Scalar wide = Scalar{narrow, code}.cast(Float32);
      ASSERT_TRUE(is_same(widen.apply(std::array{Scalar{narrow, code}}), wide)) << name_of(narrow) << ' ' << code;
      const Scalar tie = Scalar::from_double(Float32, (wide.as_double() + Scalar{narrow, code ^ 1}.as_double()) / 2);
      for (const uint64_t bits : {wide.bits, wide.bits + 0x800000, tie.bits - 1, tie.bits, tie.bits + 1}) {
        const Scalar x{Float32, bits & UINT32_MAX};
        ASSERT_TRUE(is_same(round.apply(std::array{x}), x.cast(narrow))) << name_of(narrow) << ' ' << x.as_double();
      }
    }
  }
}

TEST(Routines, AWideValueIsRoundedOnlyOnce) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (const DType from : {Int32, UInt32, Int64, UInt64, Float64}) {
    const Routine to_odd = routine_for("round_to_odd", Float32, {from});
    for (int n = 0; n < 2000; ++n) {
      // A tie of bfloat16, or its neighbour.
      const uint64_t near_tie = ((random() % 256 * 2 + 257) << random() % 55) + random() % 3 - 1;
      const Scalar x = Scalar{Int64, n % 2 == 0 ? near_tie : -near_tie}.cast(from);
      for (const DType to : {BFloat16, Float8E8M0})
        ASSERT_TRUE(is_same(to_odd.apply(std::array{x}).cast(to), x.cast(to))) << name_of(from) << ' ' << x.bits;
    }
  }
}

TEST(Routines, DivideEveryPairOfSmallIntegers) {
  for (const auto& [op, meaning] : {std::pair{"soft_floordiv", BinaryOp::FloorDiv},
                                    {"soft_floormod", BinaryOp::FloorMod},
                                    {"soft_truncmod", BinaryOp::TruncMod}}) {
    const Routine divide = routine_for(op, Int8, {Int8, Int8});
    for (int a = -128; a < 128; ++a) {
      for (const int b : {-128, -7, -1, 1, 3, 127}) {
        const std::array operands{Scalar::from_int(Int8, a), Scalar::from_int(Int8, b)};
        ASSERT_EQ(divide.apply(operands), apply(meaning, operands[0], operands[1])) << a << ' ' << op << ' ' << b;
      }
    }
  }
}

/// The final IR, once it has given the same bits as the source and has been read back.
std::string legal_script(const std::string& dtype, const std::string& value, const std::string& target) {
  const Module module = load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((64,), "{0}"), Out: T.Tensor((64,), "float32")):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            Out[i] = {1}
)",
                                              dtype, value));
  const Module lowered = lower(module, {.target = target, .verify = true});
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
  std::string script = to_script(lowered);
  EXPECT_TRUE(structural_equal(load_text(script), lowered));
  return script;
}

TEST(LegalizeScalars, OnlyWhatATargetLacksBecomesARoutine) {
  EXPECT_THAT(legal_script("float8_e4m3fn", "-A[i] * A[i]", "cuda:sm_80"), HasSubstr("soft_cast"));
  EXPECT_THAT(legal_script("float8_e4m3fn", "-A[i] * A[i]", "cuda:sm_90a"), Not(HasSubstr("soft_cast")));
  EXPECT_THAT(legal_script("float32", "T.int8(A[i])", "metal"), HasSubstr("soft_cast"));
  EXPECT_THAT(legal_script("float32", "T.int8(A[i])", "cpu"), Not(HasSubstr("soft_cast")));
  EXPECT_THAT(legal_script("int32", "T.truncmod(A[i], 3)", "webgpu:portable"), HasSubstr("soft_truncmod"));
  EXPECT_THAT(legal_script("int32", "T.truncmod(A[i], 3)", "rocm:gfx942"), Not(HasSubstr("soft_truncmod")));
}

TEST(LegalizeScalars, KnownRangesSpareTheRoutines) {
  EXPECT_THAT(legal_script("int32", "T.bfloat16(A[i] // 3)", "cuda:sm_90a"),
              HasSubstr("T.round_to_odd(T.soft_floordiv("));
  const std::string script = legal_script("int32", "T.bfloat16((A[i] & 255) // 3)", "cuda:sm_90a");
  for (const char* routine : {"round_to_odd", "soft_floordiv"}) EXPECT_THAT(script, Not(HasSubstr(routine)));
}

}  // namespace
}  // namespace tilec::testing
