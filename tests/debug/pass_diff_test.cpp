#include "tilec/pass/pass_diff.h"

#include <filesystem>

#include <gmock/gmock.h>

#include "src/support/files.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"
#include "tilec/diff/text_diff.h"
#include "tilec/passes/standard.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

const PassDiffOptions kQuiet{.mode = PassDiffMode::Off};

Module plain_kernel() {
  return load_text(R"(
@T.prim_func
def kernel(X: T.Tensor((64, 2), "float32"), Y: T.Tensor((64, 2), "float32")):
    with T.Kernel(threads=64):
        tx = T.get_thread_binding()
        for i in T.unroll(2):
            Y[tx, i] = X[tx, i] * 3.0
)");
}

/// Threads launched by hand, which touch shared memory through an alias.
Module low_level(const std::string& scope, const std::string& body) {
  return load_text(R"(
@T.prim_func(private=True)
def kernel(X: T.Buffer((32,), "int32"), Y: T.Buffer((32,), "int32")):
    block = T.launch_thread("blockIdx.x", 1)
    storage = T.alloc_buffer((32,), "int32", scope=")" +
                   scope + R"(")
    lane = T.launch_thread("threadIdx.x", 32)
    row = T.launch_thread("threadIdx.y", 1)
    ring = T.decl_buffer((32,), "int32", data=storage.data, scope=")" +
                   scope + "\")\n" + body);
}

constexpr const char* kRotation = "    ring[lane] = X[lane]\n    Y[lane] = ring[(lane + 5) % 32]\n";

TEST(PassDiff, AChainGivesAStepForEachPassUnderItsLabel) {
  const auto steps = pass_diff(plain_kernel(), {passes::simplify(), named("Expand", passes::unroll_loop())}, kQuiet);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].name, "Simplify");
  EXPECT_FALSE(steps[0].changed);
  EXPECT_TRUE(steps[0].diff_lines.empty());
  EXPECT_EQ(std::pair(steps[0].insertions, steps[0].deletions), std::pair(0, 0));
  EXPECT_EQ(steps[1].name, "Expand");
  EXPECT_TRUE(steps[1].changed);
  EXPECT_EQ(steps[1].before_script, steps[0].after_script);
  EXPECT_EQ(std::pair(steps[1].insertions, steps[1].deletions), std::pair(2, 2));
}

TEST(PassDiff, ContextWidensTheDiff) {
  const auto length = [](int context) {
    return pass_diff(plain_kernel(), {passes::unroll_loop()}, {.mode = PassDiffMode::Off, .context = context})[0]
        .diff_lines.size();
  };
  EXPECT_EQ(length(0), 7);  // two file names, a hunk header, two lines out and two in
  EXPECT_EQ(length(2), 9);
}

TEST(PassDiff, BothModesPrintAndWriteAReport) {
  const ScratchFolder folder;
  ::testing::internal::CaptureStdout();
  pass_diff(low_level("shared", kRotation),
            {named("First", passes::simplify()), named("Second", passes::thread_sync("shared"))},
            {.mode = PassDiffMode::Both, .html_path = folder / "report.html"});
  EXPECT_THAT(::testing::internal::GetCapturedStdout(), AllOf(HasSubstr("Pass 1: First"), HasSubstr("Pass 2: Second")));
  const std::string page = read_file(folder / "report.html");
  for (const char* part : {"<!DOCTYPE html>", "Pass Diff Report", "pass-section", "toolbar", "2 passes", "Expand All",
                           "Collapse All", "theme-btn", "Light", "Second", "tvm_storage_sync"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
}

TEST(PassDiff, FoldedLinesStandBetweenTheirHunks) {
  Trace trace{.stages = {{.name = "Scattered"}}};
  for (int line = 1; line <= 60; ++line) {
    trace.input += "line " + std::to_string(line) + "\n";
    trace.stages[0].text += (line % 20 == 9 ? "changed " : "line ") + std::to_string(line) + "\n";
  }
  const std::vector<DiffLine> lines = diff_lines(trace.input, trace.stages[0].text);
  ASSERT_EQ(find_hunks(lines, 3).size(), 3);
  const std::string page = render_html(trace);
  size_t at = 0;
  for (const char* part : {"Show 5 lines above", "@@ -6,7 +6,7 @@", "Show 13 lines above", "@@ -26,7",
                           "Show 13 lines above", "@@ -46,7", "Show 8 lines below"}) {
    at = page.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
}

TEST(ThreadSync, AddsOnlyABarrierOfItsOwnScope) {
  for (const std::string scope : {"shared", "shared.dyn"}) {
    const PassDiffStep step = pass_diff(low_level(scope, kRotation), {passes::thread_sync(scope)}, kQuiet)[0];
    EXPECT_EQ(std::pair(step.insertions, step.deletions), std::pair(1, 0));
    EXPECT_THAT(step.diff_lines, Contains(AllOf(StartsWith("+"), HasSubstr("T.tvm_storage_sync(\"" + scope + "\")"))));
    EXPECT_THAT(step.before_script, Not(HasSubstr("tvm_storage_sync")));
  }
  EXPECT_FALSE(pass_diff(low_level("shared", kRotation), {passes::thread_sync("shared.dyn")}, kQuiet)[0].changed);
}

TEST(ThreadSync, LeavesAtomicsAlone) {
  const Module module = low_level("shared", "    T.atomic_add(ring[lane], 1)\n    T.atomic_add(ring[0], 1)\n");
  EXPECT_FALSE(pass_diff(module, {passes::thread_sync("shared")}, kQuiet)[0].changed);
}

TEST(ThreadSync, WorksAfterTheHostIsSplitOff) {
  const Module module = low_level("shared", kRotation);
  const std::vector<Pass> chain{passes::annotate_device_regions(), passes::split_host_device(),
                                passes::thread_sync("shared")};
  PassContext context;
  EXPECT_TRUE(same_results(run_on_samples(PassManager().run(module, chain, context)), run_on_samples(module)));
  const auto steps = pass_diff(module, chain, kQuiet);
  EXPECT_THAT(steps[0].after_script, HasSubstr("T.Kernel(1, threads=32)"));
  EXPECT_THAT(steps[1].after_script, HasSubstr("T.invoke("));
  EXPECT_THAT(steps[2].after_script, HasSubstr("tvm_storage_sync"));
}

class Hook : public ::testing::Test {
 protected:
  ~Hook() override {
    for (const char* variable : {"TILELANG_PASS_DIFF", "TILELANG_PASS_DIFF_OUTPUT", "TILELANG_PASS_DIFF_VERIFY"})
      unsetenv(variable);
    install_pass_diff_hook();
  }
};

TEST_F(Hook, FollowsTheEnvironmentWhileInstalled) {
  setenv("TILELANG_PASS_DIFF", "0", 1);
  install_pass_diff_hook();
  EXPECT_EQ(pass_diff_hook(), nullptr);
  setenv("TILELANG_PASS_DIFF", "terminal", 1);
  for (int repeat = 0; repeat < 2; ++repeat) install_pass_diff_hook();
  EXPECT_NE(pass_diff_hook(), nullptr);
  for (int repeat = 0; repeat < 2; ++repeat) uninstall_pass_diff_hook();
  EXPECT_EQ(pass_diff_hook(), nullptr);
}

TEST_F(Hook, InstallingMakesTheFolder) {
  unsetenv("TILELANG_PASS_DIFF_OUTPUT");
  EXPECT_EQ(pass_diff_folder(), "tmp/pass_diff_output");
  const ScratchFolder scratch;
  setenv("TILELANG_PASS_DIFF", "html", 1);
  setenv("TILELANG_PASS_DIFF_OUTPUT", (scratch / "a/b").c_str(), 1);
  EXPECT_EQ(pass_diff_folder(), scratch / "a/b");
  install_pass_diff_hook();
  EXPECT_TRUE(std::filesystem::is_directory(scratch / "a/b"));
}

TEST_F(Hook, PutsVerdictsInTheDiff) {
  setenv("TILELANG_PASS_DIFF", "terminal", 1);
  setenv("TILELANG_PASS_DIFF_VERIFY", "1", 1);
  const Module module = load_kernel("tests/kernels/tier1/thread_exchange.py", "rows=1 N=64 threads=64");
  ::testing::internal::CaptureStderr();
  lower(module, {.target = "cuda:sm_80", .skip_passes = {"ThreadSync"}});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("# verdict: agrees"), HasSubstr("# verdict: first bad pass: MarkSynced")));
}

}  // namespace
}  // namespace tilec::testing
