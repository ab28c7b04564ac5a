#include "tilec/debug/bisect.h"

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"
#include "tests/debug/planted_bugs.h"
#include "tilec/ir/printer.h"
#include "tilec/pass/registry.h"
#include "tilec/script/load.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Bisect : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { load_plugin(TILEC_BINARY_DIR "/lib/libplanted_bugs.so"); }

  Finding run(const Module& module, const CompileOptions& options, const std::vector<std::string>& skipped = {},
              const CheckOptions& checks = {}) {
    context = make_pass_context(module, resolve_target(options.target));
    arguments = sample_arguments(module);
    return bisect(module, make_pipeline(context.target, options), context, arguments, skipped, checks);
  }

  Finding run(const PlantedBug& bug) {
    return run(load_kernel(bug.file, bug.defines),
               {.target = bug.target, .insert_passes = {std::string(bug.name) + "@" + bug.after}});
  }

  PassContext context;
  Arguments arguments;
};

TEST_F(Bisect, NamesEachPlantedBug) {
  for (const PlantedBug& bug : kPlantedBugs) {
    const Finding finding = run(bug);
    EXPECT_TRUE(finding.blames_pass()) << bug.name << ": " << finding.report;
    EXPECT_EQ(finding.pass.name, bug.name) << finding.report;
    EXPECT_THAT(finding.report, HasSubstr(".py:")) << bug.name;
  }
}

TEST_F(Bisect, AWrongResultNamesTheElementAndItsWriter) {
  EXPECT_THAT(run(kPlantedBugs[2]).report,
              AllOf(HasSubstr("'C' at (0, 0) is"), HasSubstr("but was"), HasSubstr("written by: T.copy(acc")));
}

TEST_F(Bisect, BlamesASkippedPassThatWouldHaveHelped) {
  const Finding finding = run(load_kernel("tests/kernels/tier1/thread_exchange.py", "rows=2 N=128 threads=128"),
                              {.target = "cuda:sm_80"}, {"ThreadSync"});
  EXPECT_EQ(finding.pass.name, "ThreadSync");
  EXPECT_THAT(finding.report, HasSubstr("race"));
}

TEST_F(Bisect, AFaultBeforeAnyPassBlamesTheProgram) {
  const Finding finding = run(load_kernel("tests/kernels/refusals/unwritten_shared.py"), {.target = "cuda:sm_80"});
  EXPECT_EQ(finding.kind, Finding::Kind::BadProgram);
}

TEST_F(Bisect, SamplesALargeGridEvenAcrossPassesThatRenumberIt) {
  const Module module = load_kernel(kMatmul, "M=768 N=768 K=128 block_M=64 block_N=64 block_K=64 stages=8");
  const CheckOptions little_work{.max_steps = 30'000'000};
  const Finding finding = run(module, {.target = "cuda:sm_90a"}, {}, little_work);
  EXPECT_EQ(finding.report, "the other blocks are too much work; try smaller sizes, or a larger --max-steps");
  EXPECT_EQ(
      run(module, {.target = "cuda:sm_90a", .insert_passes = {"StopLoopEarly@Simplify"}}, {}, little_work).pass.name,
      "StopLoopEarly");
}

TEST_F(Bisect, ReducesABugInAttentionToAFewLinesThatStillShowIt) {
  for (const PlantedBug& bug : {kPlantedBugs[0], kPlantedBugs[1]}) {
    const Finding finding = run(bug);
    const std::string text = to_script(reduce(finding, context, arguments));
    EXPECT_LE(occurrences(text, "\n"), 25) << text;
    const Module reloaded = load_source(text).module;
    EXPECT_EQ(bisect(reloaded, {make_pass(bug.name)}, context, sample_arguments(reloaded)).pass.name, bug.name) << text;
  }
}

}  // namespace
}  // namespace tilec::testing
