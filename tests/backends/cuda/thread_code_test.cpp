// Kernels that say what each thread does. Each runs on the simulator first, and is then held to its instructions.

#include <gmock/gmock.h>

#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string source_for_threads(const std::string& threads, const std::string& body,
                               const std::string& dtype = "int32") {
  std::string text = fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((32, 256), "{0}"), B: T.Tensor((32, 256), "{0}")):
    with T.Kernel(1, threads={1}):
        tx = T.get_thread_binding()
        )",
                                 dtype, threads);
  for (const char letter : body) text += letter == '\n' ? std::string("\n        ") : std::string(1, letter);
  const Module module = load_text(text);
  const CompileOptions hopper{.target = "cuda:sm_90a", .verify = true};
  const Module lowered = lower(module, hopper);
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
  return emit_source(lowered, hopper);
}

TEST(SerialLoops, ARunningSumReadsAndWritesWideRuns) {
  const std::string source = source_for_threads("32", R"(sum = T.alloc_var("int32", 0)
for j in range(256):
    sum = sum * 3 + A[tx, j]
    B[tx, j] = sum)");
  for (const char* access : {"*(const uint4*)&A[", "*(uint4*)&B["}) EXPECT_THAT(source, HasSubstr(access));
}

TEST(SerialLoops, OneThatCarriesAValueThroughMemoryStaysNarrow) {
  EXPECT_THAT(source_for_threads("32", "B[tx, 0] = 1\nfor j in range(128):\n    B[tx, j + 1] = B[tx, j] + A[tx, j]"),
              Not(HasSubstr("uint4")));
}

std::string rows_by(const std::string& row, const std::string& column, const std::string& more = "") {
  return source_for_threads("(32, 32)", fmt::format(R"(ty = T.get_thread_binding(1)
for k in range(8):
    B[{0}, k * 32 + {1}] = A[{0}, k * 32 + {1}] + tx * 100 + ty{2})",
                                                    row, column, more));
}

TEST(RenumberThreads, WarpsFollowTheAxisWhoseAccessesAreAdjacent) {
  EXPECT_THAT(rows_by("tx", "ty"), HasSubstr("_as_written"));
  EXPECT_THAT(rows_by("ty", "tx"), Not(HasSubstr("_as_written")));
}

TEST(RenumberThreads, AKernelThatSeesItsWarpsKeepsThem) {
  EXPECT_THAT(rows_by("tx", "ty", " + T.shfl_xor(tx, 1)"), Not(HasSubstr("_as_written")));
}

TEST(Vectors, TheirOperandsAreReadAtOnceAndComputedInPairs) {
  const std::string source = source_for_threads("32", R"(v = A[tx, T.Ramp(0, 1, 8)]
w = T.max(-v, T.abs(A[tx, T.Ramp(8, 1, 8)]) + v)
B[tx, T.Ramp(0, 1, 8)] = T.fma(w, v, T.min(w, A[tx, T.Ramp(16, 1, 8)])))",
                                                "float16");
  for (const char* instruction : {"max.f16x2", "min.f16x2", "add.f16x2", "fma.rn.f16x2"})
    EXPECT_THAT(source, HasSubstr(instruction));
  EXPECT_THAT(source, Not(HasSubstr("tl_from_f16")));
}

TEST(Vectors, LanesWithNothingInCommonKeepTheirOwnValues) {
  EXPECT_THAT(source_for_threads("32", R"(w = T.float16x2(A[tx, 3], A[0, tx] * A[1, 1]) * T.float16x2(A[tx, 9], 2)
B[tx, T.Ramp(0, 1, 2)] = T.if_then_else(w > 0, w, A[tx, T.Ramp(5, -2, 2)]))",
                                 "float16"),
              HasSubstr("mul.f16x2"));
}

}  // namespace
}  // namespace tilec::testing
