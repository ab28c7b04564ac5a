#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

Module kernel_with(const std::string& body) {
  return load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((128,), "int32"), B: T.Tensor((128,), "int32")):
    with T.Kernel(1, threads=128):
        tx = T.get_thread_binding()
        s = T.alloc_shared((128,), "int32")
        s[tx] = A[tx]
)" + body + "\n        B[tx] = s[tx]\n");
}

/// Checks that the kernel computes the same with its barriers written out, and gives the result.
std::string synced(const std::string& body) {
  const Module module = kernel_with(body);
  const Lowering lowering = lower_with_remarks(module, {.target = "cuda:sm_80"});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module)));
  return lowering.script;
}

int barriers(const std::string& body) { return occurrences(synced(body), "tvm_storage_sync"); }

TEST(ThreadSync, AThreadsOwnElementNeedsNone) { EXPECT_EQ(barriers("        s[tx] += 1"), 0); }

TEST(ThreadSync, LoadsPrecedeTheStoreOfOneStatement) { EXPECT_EQ(barriers("        s[tx] = s[127 - tx]"), 2); }

TEST(ThreadSync, AtomicsNeedNoneAmongThemselves) {
  EXPECT_EQ(barriers("        T.atomic_add(s[tx // 2], 1)\n        T.atomic_add(s[tx // 4], 1)"), 2);
}

TEST(ThreadSync, WholeWarpsGetABarrierOfTheirOwn) {
  EXPECT_NE(synced("        if tx >= 64:\n            s[tx] = s[191 - tx]")
                .find(R"(T.tvm_storage_sync("shared.dyn", 1, 64))"),
            std::string::npos);
}

TEST(ThreadSync, OtherRangesAreSplitAroundBlockBarriers) {
  EXPECT_GE(
      barriers("        if tx < 50:\n            for k in T.serial(3):\n                s[tx] = s[(tx + k) % 50] * 3"),
      2);
}

TEST(ThreadSync, ALoopThatBreaksStillOrdersItsIterations) {
  EXPECT_GE(barriers(R"(
        for k in T.serial(4):
            s[tx] = s[(tx + 33) % 128] + k
            if s[0] > 100:
                break)"),
            3);
}

TEST(ThreadSync, WithoutItTheSimulatorFindsTheRace) {
  const Module racy =
      lower(kernel_with("        s[tx] = s[127 - tx]"), {.target = "cuda:sm_80", .skip_passes = {"ThreadSync"}});
  EXPECT_THROW(run_on_samples(racy), Fault);
}

/// The barriers for global memory in a kernel that works on the rows of `A`.
int global_barriers(const std::string& body) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((4, 1000), "int32"), Rows: T.Tensor((4,), "int32")):
    with T.Kernel(1, threads=128):
        x = T.alloc_fragment((512,), "int32")
)" + body + "\n");
  const Lowering lowering = lower_with_remarks(module, {.target = "cuda:sm_80"});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module)));
  return occurrences(lowering.script, R"(tvm_storage_sync("global"))");
}

TEST(OrderGlobalAccesses, ThreadsThatKeepTheirPlaceInEachTileNeedNone) {
  EXPECT_EQ(global_barriers(R"(
        for row in T.serial(4):
            for k in T.serial(2):
                T.copy(A[Rows[row], k * 512], x)
                for i in T.Parallel(512):
                    x[i] += 1
                T.copy(x, A[Rows[row], k * 512]))"),
            0);
}

TEST(OrderGlobalAccesses, DisjointPartsNeedNone) {
  EXPECT_EQ(global_barriers("        T.copy(A[0, 0], x)\n        T.copy(x, A[1, 3])"), 0);
}

TEST(OrderGlobalAccesses, AtomicSumsNeedNoneAmongThemselves) {
  EXPECT_EQ(
      global_barriers("        T.fill(x, 1)\n        for k in T.serial(3):\n            T.atomic_add(A[0, k], x)"), 0);
}

TEST(OrderGlobalAccesses, AShiftNeedsOne) {
  EXPECT_EQ(global_barriers("        T.copy(A[0, 0], x)\n        T.copy(x, A[0, 3])"), 1);
}

}  // namespace
}  // namespace tilec::testing
