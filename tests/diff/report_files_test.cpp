#include <gmock/gmock.h>

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "src/support/files.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"
#include "tilec/ir/printer.h"
#include "tilec/pass/pass_diff.h"
#include "tilec/passes/standard.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

Module rotation() {
  return load_text(R"(
@T.prim_func
def rotate(X: T.Tensor((32,), "float32")):
    with T.Kernel(threads=32):
        ring = T.alloc_shared((32,), "float32")
        held = T.alloc_local((6,), "float16")
        tx = T.get_thread_binding()
        ring[tx] = X[tx]
        T.sync_threads()
        held[0] = ring[(tx + 1) % 32]
        X[tx] = held[0]
)");
}

void run_with(const std::shared_ptr<Instrument>& instrument, const std::vector<Pass>& passes) {
  PassContext context;
  PassManager({instrument}).run(rotation(), passes, context);
}

std::vector<std::filesystem::path> reports_in(const std::string& folder) {
  std::vector<std::filesystem::path> reports;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".html" && entry.path().stem() != "index") reports.push_back(entry.path());
  }
  return reports;
}

TEST(Trace, RecordsTheTextAndItsFigures) {
  const auto recorder = std::make_shared<TraceRecorder>();
  run_with(recorder, {});
  const Trace& trace = recorder->trace();
  EXPECT_EQ(trace.input, to_script(rotation()));
  EXPECT_EQ(trace.input_facts.shared_bytes, 128);
  EXPECT_EQ(trace.input_facts.registers, 3);
  EXPECT_EQ(trace.input_facts.barriers, 1);
}

TEST(ReportFiles, AreIndexedAndHaveTheirTraceBesideThem) {
  const ScratchFolder scratch;
  for (int n = 0; n < 2; ++n)
    run_with(make_pass_diff_instrument(PassDiffMode::Html, scratch / "out"), {passes::simplify()});
  const auto reports = reports_in(scratch / "out");
  ASSERT_EQ(reports.size(), 2);
  for (std::filesystem::path report : reports) {
    EXPECT_THAT(read_file(scratch / "out/index.html"), HasSubstr(report.filename().string()));
    EXPECT_THAT(read_file(report.replace_extension(".json")),
                AllOf(HasSubstr(R"("version":1)"), HasSubstr(R"("name":"Simplify")")));
  }
}

TEST(ReportFiles, OfThreadsAndProcessesAtOnceAreAllWhole) {
  constexpr int kWriters = 8;
  const ScratchFolder scratch;
  const auto write_in_threads = [&] {
    std::vector<std::jthread> writers(kWriters);
    for (std::jthread& writer : writers)
      writer = std::jthread(
          [&] { run_with(make_pass_diff_instrument(PassDiffMode::Html, scratch / "out"), {passes::simplify()}); });
  };
  const pid_t child = fork();
  write_in_threads();
  if (child == 0) _exit(0);
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  const std::string index = read_file(scratch / "out/index.html");
  EXPECT_EQ(occurrences(index, "<h1>"), 1);
  EXPECT_EQ(reports_in(scratch / "out").size(), 2 * kWriters);
  for (const std::filesystem::path& report : reports_in(scratch / "out")) {
    EXPECT_EQ(occurrences(index, report.filename().string()), 1);
    EXPECT_EQ(occurrences(read_file(report), "id=\"pass-1\""), 1);
  }
}

TEST(ReportFiles, SurviveAKillWithinAPass) {
  const ScratchFolder scratch;
  Pass doomed = named("Doomed", passes::simplify());
  doomed.run = [](const Module& module, PassContext&) {
    std::raise(SIGKILL);
    return module;
  };
  const auto instrument = make_pass_diff_instrument(PassDiffMode::Html, scratch / "out");
  EXPECT_EXIT(run_with(instrument, {passes::simplify(), doomed}), ::testing::KilledBySignal(SIGKILL), "");
  const auto reports = reports_in(scratch / "out");
  ASSERT_EQ(reports.size(), 1);
  EXPECT_THAT(read_file(reports[0]),
              AllOf(HasSubstr("Pass 1: Simplify"), EndsWith("<p class=\"begun\" hidden>Doomed</p>\n")));
}

TEST(EditedSource, RunsInPlaceOfTheGeneratedOne) {
  const Module module = load_text(R"(
@T.prim_func
def fill(X: T.Tensor((1,), "int32")):
    with T.Kernel(1, threads=1):
        X[0] = 123456
)");
  const auto result = [&] {
    const Kernel kernel = compile(module, {.target = "cpu", .out_idx = std::vector{0}});
    return kernel({})[0].get(0).as_double();
  };
  const ScratchFolder scratch;
  setenv("TILEC_EDIT_SOURCE", (scratch / "edits").c_str(), 1);
  EXPECT_EQ(result(), 123456);
  const std::string path = std::filesystem::directory_iterator(scratch / "edits")->path();
  std::string text = read_file(path);
  write_file_atomically(path, text.replace(text.find("123456"), 6, "654321"));
  EXPECT_EQ(result(), 654321);
  unsetenv("TILEC_EDIT_SOURCE");
  EXPECT_EQ(result(), 123456);
}

TEST(TerminalView, ShowsOnlyThePassesOfTheFilter) {
  setenv("TILELANG_PASS_DIFF_FILTER", "One,hre", 1);
  const auto instrument = make_pass_diff_instrument(PassDiffMode::Terminal, "");
  unsetenv("TILELANG_PASS_DIFF_FILTER");
  const Pass pass = passes::simplify();
  ::testing::internal::CaptureStderr();
  run_with(instrument, {named("One", pass), named("Two", pass), named("Three", pass)});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), AllOf(HasSubstr("Pass 1: One"), Not(HasSubstr("Two")),
                                                              HasSubstr("Pass 3: Three"), HasSubstr("3 passes")));
}

}  // namespace
}  // namespace tilec::testing
