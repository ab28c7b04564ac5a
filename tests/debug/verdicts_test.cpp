// What `bisect` clears, and what it must leave undecided.
#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"
#include "tests/debug/mutations.h"
#include "tilec/debug/bisect.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Kind = Finding::Kind;

Module example(const std::string& kernel) { return load_kernel("tests/debug/kernels/mutated.py", "", kernel); }

/// A kernel of one statement, for each `i` below 64.
Module elementwise(const std::string& statement) {
  return load_text(R"(
@T.prim_func
def main(A: T.Tensor((64,), "float32"), N: T.Tensor((64,), "int32"), B: T.Tensor((64,), "float32")):
    with T.Kernel(2, threads=32) as bx:
        i = bx * 32 + T.get_thread_binding()
        )" + statement +
                   "\n");
}

/// With the first mistake of that name made after the pass `after`, by a pass called Faulty.
Finding verdict(const Module& module, const char* target, const CheckOptions& options = {},
                std::string_view mistake = "", const char* after = "", uint64_t choice = 0) {
  const PassContext context = make_pass_context(module, resolve_target(target));
  std::vector<Pass> pipeline = make_pipeline(context.target, {});
  for (const Mutation& mutation : all_mutations()) {
    if (mutation.name != mistake) continue;
    const auto run = [&mutation, choice](const Module& input, PassContext&) { return mutate(input, mutation, choice); };
    insert_pass(pipeline, {.name = "Faulty", .run = run}, after);
  }
  return bisect(module, pipeline, context, sample_arguments(module), {}, options);
}

auto blames_the_fault(const std::string& report) {
  return AllOf(::testing::Field(&Finding::pass, ::testing::Field(&Pass::name, "Faulty")),
               ::testing::Field(&Finding::report, HasSubstr(report)));
}

auto is_undecided(const std::string& reason) {
  return AllOf(::testing::Field(&Finding::kind, Kind::Inconclusive),
               ::testing::Field(&Finding::report, HasSubstr(reason)));
}

TEST(Verdicts, RightPassesAreClearedAndTheCoverageIsStated) {
  for (const char* kernel : {"split_k", "softmax", "column_sums"}) {
    const Finding finding = verdict(example(kernel), "cuda:sm_90a");
    EXPECT_EQ(finding.kind, Kind::Agrees) << kernel << ": " << finding.report;
    EXPECT_THAT(finding.coverage, AllOf(HasSubstr("all blocks"), HasSubstr("5 sets of inputs")));
  }
}

TEST(Verdicts, SumsOfAtomicsAreCompared) {
  EXPECT_THAT(verdict(example("split_k"), "cuda:sm_80", {}, "PartOfSumLost", "Simplify"), blames_the_fault("'C' at"));
}

TEST(Verdicts, ASampleCoversTheEdgesAndClearsNothing) {
  const CheckOptions little_work{.max_steps = 200'000};
  const Finding finding = verdict(example("transpose"), "cuda:sm_80", little_work);
  EXPECT_THAT(finding, is_undecided("the other blocks are too much work"));
  EXPECT_THAT(finding.coverage, HasSubstr("of 768 blocks ran"));
  for (const char* after : {"Simplify", "OrderBlocks", "FlattenBuffers"}) {
    EXPECT_THAT(verdict(example("transpose"), "cuda:sm_80", little_work, "LastColumnLost", after),
                blames_the_fault("nothing writes it any more"));
  }
}

TEST(Verdicts, OtherScalesReachWhatSmallValuesDoNot) {
  EXPECT_THAT(verdict(elementwise("B[i] = A[i] + 1"), "cpu:avx2", {}, "LargeValuesClamped", "Simplify"),
              blames_the_fault("shows on large values"));
  EXPECT_THAT(verdict(elementwise("B[i] = T.if_then_else(A[i] > 1e20, A[i] * 2, 1.0)"), "cpu:avx2", {}, "WrongOperator",
                      "Simplify"),
              blames_the_fault("shows on values of all magnitudes"));
}

TEST(Verdicts, RacesAreBlamedOnThePassThatBringsThem) {
  for (const char* target : {"cuda:sm_80", "cuda:sm_90a", "rocm:gfx942"})
    EXPECT_THAT(verdict(example("column_sums"), target, {}, "BarrierDropped", "ThreadSync"), blames_the_fault("race"));
}

TEST(Verdicts, AnInPlaceKernelNeedsItsBarriersOnlyOnceTheyArePlaced) {
  const Module reverse = load_text(R"(
@T.prim_func
def main(A: T.Tensor((256,), "float32")):
    with T.Kernel(1, threads=128):
        saved = T.alloc_fragment((256,), "float32")
        T.copy(A, saved)
        for i in T.Parallel(256):
            A[255 - i] = saved[i]
)");
  EXPECT_EQ(verdict(reverse, "cuda:sm_80").kind, Kind::Agrees);
  EXPECT_THAT(verdict(reverse, "cuda:sm_80", {}, "BarrierDropped", "OrderGlobalAccesses"), blames_the_fault("race"));
}

TEST(Verdicts, AFaultThatShowsLaterIsTracedToThePassOnTrial) {
  EXPECT_THAT(verdict(example("split_k"), "cuda:sm_90a", {.on_trial = {"Faulty"}}, "BarrierDropped", "PipelineLoops"),
              blames_the_fault("this shows after ThreadSync"));
}

TEST(Verdicts, WhatWasNotCheckedIsUndecided) {
  const char* gpu = "cuda:sm_80";
  EXPECT_THAT(verdict(elementwise("B[i] = T.sqrt(-T.abs(A[i]) - 1)"), gpu), is_undecided("NaN or infinite"));
  EXPECT_THAT(verdict(elementwise("B[i] = T.exp(T.abs(A[i]) + 100)"), gpu), is_undecided("NaN or infinite"));
  EXPECT_THAT(verdict(elementwise("if A[i] != A[i]: B[i] = 1"), gpu), is_undecided("no input made the kernel change"));
  EXPECT_THAT(verdict(elementwise("B[i] = T.call_extern('float32', 'mine', A[i])"), gpu), is_undecided("opaque"));
  EXPECT_THAT(verdict(elementwise("B[i] = A[i]"), gpu, {.max_steps = 10}), is_undecided("more than 10 steps"));
  EXPECT_THAT(verdict(example("column_sums"), gpu, {.max_steps = 100'000}), is_undecided("some depend on others"));
  EXPECT_THAT(verdict(elementwise("B[N[i]] = A[i]"), gpu, {.placeholders = {"N"}}), is_undecided("'N' steers"));
  EXPECT_EQ(verdict(elementwise("B[i] = A[i] * N[i]"), gpu, {.placeholders = {"N"}}).kind, Kind::Agrees);
}

}  // namespace
}  // namespace tilec::testing
