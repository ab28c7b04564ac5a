#include <gmock/gmock.h>

#include "backends/cpu/runtime/toolchain.h"
#include "tests/backends/cpu/native_fixture.h"

namespace tilec::cpu {
namespace {

using CpuThreads = NativeTest;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Two blocks of 64 threads, each with a row of A to read and a row of B to write. `body` starts on line 8.
std::string two_blocks(const std::string& body) {
  return R"(@T.prim_func
def main(A: T.Tensor((2, 64), "int32"), B: T.Tensor((2, 64), "int32")):
  with T.Kernel(2, threads=64) as bx:
    tx = T.get_thread_binding()
    s = T.alloc_shared((64,), "int32"))" +
         body;
}

TEST_F(CpuThreads, LoadsOfAStatementPrecedeItsStores) {
  expect_agreement(two_blocks(R"(
    s[tx] = A[bx, tx]
    for step in T.serial(3):
      s[tx] = s[(tx + 1) % 64] + s[63 - tx]
      s[0] += 1
    B[bx, tx] = s[63 - tx]
)"));
}

TEST_F(CpuThreads, ThreadsLeaveALoopOverSharedMemoryOneByOne) {
  expect_agreement(two_blocks(R"(
    s[tx] = 0
    rounds = T.alloc_var("int32", init=0)
    for i in T.serial(tx % 3, tx % 7 + 2):
      if A[bx, (tx + i) % 64] < -2:
        continue
      if A[bx, (tx + i) % 64] > 3:
        break
      s[tx] += i
      rounds += 1
    while rounds > 0:
      rounds -= 2
      s[tx] *= 3
    T.sync_threads()
    B[bx, tx] = s[63 - tx] + rounds
)"));
}

TEST_F(CpuThreads, AThreadThatReturnedDoesNoMore) {
  expect_agreement(two_blocks(R"(
    if A[bx, tx] == 2:
      T.thread_return()
    if tx < 40:
      for i in T.serial(4):
        B[bx, tx] += 1
        if i == 1 + bx:
          T.thread_return()
    T.atomic_add(B[bx, 63], 100)
)"));
}

TEST_F(CpuThreads, AtomicsRunForEachThreadAndUniformVariablesOnce) {
  expect_agreement(two_blocks(R"(
    T.clear(s)
    count = T.alloc_var("int32", init=0)
    mine = T.alloc_var("int32", init=0)
    for i in T.serial(3):
      count += 1
      mine += tx * count
      T.atomic_add(s[i], count)
    B[bx, tx] = s[tx] + mine + count
)"));
}

TEST_F(CpuThreads, BranchesOnTheThreadNumberShareTheirOwnTileOps) {
  expect_agreement(two_blocks(R"(
    if tx < 32:
      T.copy(A[bx, 0:32], s[0:32])
      T.sync_threads(1, 32)
    else:
      for i in T.Parallel(32):
        s[32 + i] = 2 * A[bx, i]
    T.atomic_add(B[bx, :], s)
)"));
}

TEST_F(CpuThreads, EachThreadHasItsOwnLocalArrays) {
  expect_agreement(two_blocks(R"(
    mine = T.alloc_local((4,), "int32")
    total = T.alloc_local((1,), "int32")
    T.copy(A[bx, tx // 2 : tx // 2 + 4], mine)
    halves = T.view(mine, (8,), "int16")
    T.reduce_sum(mine, total, dim=0)
    for i in T.Parallel(100):
      total[0] += i
    B[bx, tx] = total[0] + halves[2]
)"));
}

TEST_F(CpuThreads, ShufflesReadOtherLanes) {
  expect_agreement(two_blocks(R"(
    x = A[bx, tx]
    B[bx, tx] = T.shfl_down(T.shfl_xor(x, 5), 3, 8) + 10 * T.shfl_up(x, 2) + 100 * T.shfl_sync(x, 7, 16)
)"));
}

TEST_F(CpuThreads, RolesThatWaitForEachOtherAreRefused) {
  const Module module = kernel_from(two_blocks(R"(
    if tx < 32:
      T.sync_threads(1, 64)
      B[bx, tx] = s[tx]
    else:
      s[tx - 32] = 1
      T.sync_threads(1, 64)
)"));
  EXPECT_THAT([&] { lower(module, {.target = "cpu"}); },
              ThrowsMessage<Diagnostic>(AllOf(HasSubstr("kernel.py:9:"), HasSubstr("another branch"))));
}

TEST_F(CpuThreads, AFailedAssertionIsAFaultWithItsLine) {
  const Module module = kernel_from(two_blocks(R"(
    assert bx * 64 + tx != 70, "100% \"wrong\""
)"));
  EXPECT_THAT([&] { results_of(module, small_integers(module), {.target = "cpu"}); },
              ThrowsMessage<Fault>(AllOf(HasSubstr("kernel.py:8:"), HasSubstr("100% \"wrong\""))));
}

TEST_F(CpuThreads, PrintsWhatTheInterpreterPrints) {
  const Module module = kernel_from(two_blocks(R"(
    if bx == 1 and tx < 2:
      T.print(A[bx, tx] * 0.5, msg="50%s")
)"));
  std::string want;
  CompileOptions reference{.target = "cpu", .engine = Engine::Ref};
  reference.interpreter.print = [&](std::string_view line) { want += std::string(line) + "\n"; };
  results_of(module, small_integers(module), reference);
  testing::internal::CaptureStdout();
  results_of(module, small_integers(module), {.target = "cpu"});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), want);
  EXPECT_THAT(want, HasSubstr("50%s"));
}

TEST_F(CpuThreads, OnlyALongLaunchIsShared) {
  const auto cycles = [](const char* length) {
    const std::string source = emit_source(kernel_from(std::string("n = ") + length + R"(
@T.prim_func
def main(X: T.Tensor((4, n), "float32")):
  with T.Kernel(4) as row:
    for j in T.Parallel(n):
      X[row, j] += 1
)"),
                                           {.target = "cpu"});
    const std::string_view label = "_cycles\" = constant i64 ";
    return 4 * std::stoll(source.substr(source.find(label) + label.size()));
  };
  EXPECT_LT(cycles("1024"), kCyclesToShare);
  EXPECT_GT(cycles("1 << 20"), kCyclesToShare);
  EXPECT_GT(cycles("T.dynamic('n')"), kCyclesToShare);
}

}  // namespace
}  // namespace tilec::cpu
