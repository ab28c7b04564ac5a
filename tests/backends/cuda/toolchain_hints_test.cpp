#include <gmock/gmock.h>

#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// The CUDA source of a kernel with that body, once it has given the same bits as the reference.
std::string hinted_source(const std::string& body, const std::string& launch = "1, threads=128") {
  const Module module = load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 512), "int8"), B: T.Tensor((128,), "int32")):
    with T.Kernel({}) as bx:
        tx = T.get_thread_binding()
{})",
                                              launch, body));
  const Module lowered = lower(module, {.target = "cuda:sm_90a"});
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
  return emit_source(lowered, {.target = "cuda:sm_90a"});
}

TEST(ToolchainHints, OnlyBranchesThatWholeWarpsReachAndTakeUseAShuffle) {
  const auto shuffles = [](const std::string& before, const std::string& indent, int bound, int threads = 128) {
    const std::string body =
        fmt::format("{}\n        {}if tx < {}:\n            {}B[tx] = 1\n", before, indent, bound, indent);
    return occurrences(hinted_source(body, fmt::format("1, threads={}", threads)), "__shfl_sync");
  };
  EXPECT_EQ(shuffles("", "", 64), 1);
  EXPECT_EQ(shuffles("", "", 48), 0);
  EXPECT_EQ(shuffles("", "", 64, 100), 0);
  EXPECT_EQ(shuffles("        if A[0, tx] > 0:", "    ", 64), 0);
  EXPECT_EQ(shuffles("        if A[0, tx] > 0:\n            T.thread_return()", "", 64), 0);
}

TEST(ToolchainHints, LoopsOfShortLoadsAreUnrolledFurther) {
  const auto source_for = [](int bytes) {
    return hinted_source(fmt::format(R"(        a = T.alloc_local(({0},), "int8")
        total = T.alloc_var("int32", 0)
        for k in T.serial(64):
            for j in T.vectorized({0}):
                a[j] = A[k, tx % 32 * {0} + j]
            total += a[0] + a[{0} - 1]
        B[tx] = total
)",
                                     bytes));
  };
  EXPECT_THAT(source_for(4), HasSubstr("#pragma unroll 8"));
  EXPECT_THAT(source_for(16), Not(HasSubstr("#pragma unroll 8")));
}

TEST(ToolchainHints, ALoopOfShortLoadsMayCallTheUsersCodeButNotWait) {
  const auto source_with = [](const char* statement) {
    return emit_source(load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 512), "int8")):
    with T.Kernel(1, threads=128):
        a = T.alloc_local((4,), "int8")
        for k in T.serial(64):
            for j in T.vectorized(4):
                a[j] = A[k, T.get_thread_binding() * 4 + j]
            T.call_extern("void", "use", T.address_of(a[0]))
            {}
)",
                                             statement)),
                       {.target = "cuda:sm_90a"});
  };
  EXPECT_THAT(source_with("pass"), HasSubstr("#pragma unroll 8"));
  EXPECT_THAT(source_with("T.sync_threads()"), Not(HasSubstr("#pragma unroll 8")));
}

TEST(ToolchainHints, ABlockThatHasAMultiprocessorToItselfMayUseItsRegisters) {
  const std::string body = "        if bx == 0:\n            B[tx] = tx\n";
  EXPECT_THAT(hinted_source(body, "132, threads=128"), HasSubstr("__launch_bounds__(128, 1)"));
  EXPECT_THAT(hinted_source(body, "133, threads=128"), HasSubstr("__launch_bounds__(128)"));
}

}  // namespace
}  // namespace tilec::testing
