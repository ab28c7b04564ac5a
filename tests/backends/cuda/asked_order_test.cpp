// A loop's `order`, `stage` and `group` are followed where that keeps its results, and never otherwise.

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include <fmt/ranges.h>

#include "src/driver/tuning_records.h"
#include "tests/common/kernel_runs.h"
#include "tilec/interp/interpreter.h"

namespace tilec::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// Shaped like attention, with exact arithmetic. Its statements are on lines 17 to 25.
Module loop_with(const std::string& lists, int trips = 5) {
  return load_text(fmt::format(R"(
@T.prim_func
def kernel(Q: T.Tensor((64, 64), "float16"), K: T.Tensor((320, 64), "float16"), V: T.Tensor((320, 64), "float16"),
           Out: T.Tensor((64, 64), "float32"), Signs: T.Tensor((5, 64), "float32")):
    with T.Kernel(1, threads=128):
        q = T.alloc_shared((64, 64), "float16")
        k = T.alloc_shared((64, 64), "float16")
        v = T.alloc_shared((64, 64), "float16")
        scores = T.alloc_fragment((64, 64), "float32")
        weights = T.alloc_fragment((64, 64), "float16")
        sign = T.alloc_fragment((64,), "float32")
        acc = T.alloc_fragment((64, 64), "float32")
        T.copy(Q, q)
        T.clear(acc)
        for n in T.Pipelined({}, num_stages=2, {}):
            T.copy(K[n * 64, 0], k)
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            T.reduce_max(scores, sign, dim=1)
            for i in T.Parallel(64): sign[i] = T.if_then_else(sign[i] > 20, 1, -1)
            for i, j in T.Parallel(64, 64): weights[i, j] = T.clamp(scores[i, j], -2, 2)
            for i, j in T.Parallel(64, 64): acc[i, j] *= sign[i] + Signs[n, i]
            T.copy(V[n * 64, 0], v)
            T.gemm(weights, v, acc, policy=T.GemmWarpPolicy.FullRow)
            T.copy(sign, Signs[n, 0])
        T.copy(acc, Out)
)",
                               trips, lists));
}

std::string remarks_on(const Module& module, const std::string& target = "cuda:sm_90a") {
  const Lowering lowering = lower_with_remarks(module, {.target = target});
  Arguments results = sample_arguments(module);
  interpret(lowering.module, results, {.warp_size = static_cast<int>(resolve_target(target).warp_size)});
  EXPECT_TRUE(same_results(results, run_on_samples(module)));
  return lowering.remarks;
}

constexpr const char* kRotated =
    "order=[-1, 0, 3, 1, -1, 2], stage=[-1, 0, 0, 1, -1, 1], group=[[0], [1], [2, 3, 4], [5], [6], [7, 8]]";

TEST(AskedOrder, GroupsInTwoStagesAreFollowedOnEveryGpu) {
  for (const char* target : {"cuda:sm_90a", "cuda:sm_80", "cuda:sm_100a", "rocm:gfx942"}) {
    for (const int trips : {2, 5}) {
      EXPECT_THAT(remarks_on(loop_with(kRotated, trips), target),
                  ContainsRegex("18, 22 of the iteration before, .*25 of the iteration before, 19, 20, 21"))
          << target;
    }
  }
}

TEST(AskedOrder, TheOrderOfTheSourceIsKeptIfThatIsAsked) {
  EXPECT_THAT(remarks_on(loop_with("order=list(range(9)), stage=[0, 1, 1, 1, 1, 1, 0, 1, 1]")),
              HasSubstr("in the order 18, 19, 20, 21, 22, 24, 25"));
}

TEST(AskedOrder, ARemarkSaysWhyOneIsNotFollowed) {
  EXPECT_THAT(remarks_on(loop_with("order=[0, 2, 1, 3, 4, 5, 6, 7, 8], stage=[0] * 9")),
              HasSubstr("not followed: it could change what lines 18 and 19 see of each other"));
  EXPECT_THAT(remarks_on(loop_with("order=[0, 1, 2], stage=[0, 0, 1]")), HasSubstr("do not place every statement"));
  EXPECT_THAT(remarks_on(loop_with(kRotated)), Not(HasSubstr("not followed")));
}

TEST(AskedOrder, TheCpuIgnoresIt) { remarks_on(loop_with(kRotated), "cpu"); }

TEST(AskedOrder, ALoopThatRunsOnceNeedsNone) {
  EXPECT_THAT(remarks_on(loop_with(kRotated, 1)), Not(HasSubstr("order")));
}

TEST(AskedOrder, TuningRecordsFindTheKernelAsBefore) {
  TuningRecord with_lists;
  TuningRecord without;
  with_lists.set_program(loop_with(kRotated));
  without.set_program(loop_with(""));
  EXPECT_EQ(with_lists.program, without.program);
}

TEST(AskedOrder, NoOrderChangesAResult) {
  constexpr const char* kTargets[] = {"cuda:sm_90a", "cuda:sm_80", "cuda:sm_120a", "rocm:gfx942", "cuda:sm_100a"};
  int followed = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    // A legal order, with the last statements a stage later and ahead of the others, and then a few swaps.
    const size_t first_late = 2 + random() % 8;
    std::vector<int> order(9);
    std::vector<int> stage(9);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order, order.begin() + static_cast<ptrdiff_t>((9 - first_late) % 9));
    std::fill(stage.begin() + static_cast<ptrdiff_t>(first_late), stage.end(), 1);
    for (size_t swaps = random() % 4; swaps > 0; --swaps) {
      const int place = static_cast<int>(random() % 8);
      std::iter_swap(std::ranges::find(order, place), std::ranges::find(order, place + 1));
    }
    if (random() % 3 == 0) stage[random() % 9] ^= 1;
    const std::string lists = fmt::format("order={}, stage={}", order, stage);
    SCOPED_TRACE(lists);
    followed += occurrences(remarks_on(loop_with(lists, 3), kTargets[seed % 5]), "not followed") == 0 ? 1 : 0;
  }
  EXPECT_GE(followed, 25);
  EXPECT_LE(followed, 75);
}

}  // namespace
}  // namespace tilec::testing
