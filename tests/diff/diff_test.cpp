#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "src/support/files.h"
#include "tests/common/scratch_folder.h"
#include "tilec/diff/text_diff.h"
#include "tilec/diff/trace.h"

namespace tilec {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string numbered_lines(int from, int to) {
  std::string text;
  for (int n = from; n < to; ++n) text += std::to_string(n) + '\n';
  return text;
}

std::string patched(const std::string& before, const std::string& diff) {
  const testing::ScratchFolder folder;
  const std::string file = folder.write("text", before);
  const std::string command = "patch -F0 " + file + " " + folder.write("diff", diff) + " >" + folder / "log";
  EXPECT_EQ(std::system(command.c_str()), 0) << diff;
  EXPECT_THAT(read_file(folder / "log"), Not(HasSubstr("offset")));
  return read_file(file);
}

TEST(TextDiff, EqualTextsGiveNothing) { EXPECT_EQ(unified_diff(diff_lines("a\nb\n", "a\nb\n")), ""); }

TEST(TextDiff, NumbersAnEmptySideFromZero) {
  EXPECT_EQ(unified_diff(diff_lines("", "a\n")), "--- before\n+++ after\n@@ -0,0 +1 @@\n+a\n");
}

TEST(TextDiff, PatchAppliesRandomDiffs) {
  std::mt19937 random(1);
  const auto random_text = [&] {
    std::string text;
    for (unsigned n = random() % 30; n > 0; --n) text += std::string(1, 'a' + random() % 4) + '\n';
    return random() % 4 == 0 ? text + "end" : text;
  };
  for (int round = 0; round < 30; ++round) {
    const std::string before = random_text();
    const std::string after = random_text();
    EXPECT_EQ(patched(before, unified_diff(diff_lines(before, after), {.context = round % 4})), after);
  }
}

TEST(TextDiff, AMovedBlockStaysMinimalInALargeText) {
  const std::string before = numbered_lines(0, 20000);
  const std::string after = numbered_lines(1500, 20000) + numbered_lines(0, 1500);
  const std::vector<DiffLine> lines = diff_lines(before, after);
  EXPECT_EQ(count_changes(lines).insertions, 1500);
  EXPECT_EQ(patched(before, unified_diff(lines)), after);
}

TEST(TextDiff, AHugeTextWithNoUniqueLineStaysInStep) {
  std::mt19937 random(1);
  std::string before;
  std::string after;
  for (int n = 0; n < 30000; ++n) {
    const std::string line = std::to_string(random() % 1000) + '\n';
    before += line;
    if (n % 50 != 0) after += line;
  }
  const std::vector<DiffLine> lines = diff_lines(before, after);
  EXPECT_LT(count_changes(lines).deletions, 660);  // the least is 600
  EXPECT_EQ(patched(before, unified_diff(lines)), after);
}

Trace sample_trace() {
  const std::string changed = numbered_lines(0, 8) + "</script>\n" + numbered_lines(9, 20);
  return {.kernel = "k<b>",
          .input = numbered_lines(0, 20),
          .stages = {{.name = "First", .text = changed, .remarks = {{"k.py:1:1", "because\n--- of this"}}},
                     {.name = "Second", .text = changed, .failure = "it broke"}}};
}

TEST(TerminalView, IsAPatchUnderAHeader) {
  const Trace trace = sample_trace();
  const std::string text = render_stage(trace, 0);
  EXPECT_THAT(text, HasSubstr("Pass 1: First (+1 -1"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_EQ(patched(trace.input, text), trace.stages[0].text);
  EXPECT_THAT(render_stage(trace, 0, {.colour = true}), HasSubstr("\x1b[32m+</script>"));
  EXPECT_THAT(render_stage(trace, 1), HasSubstr("it broke"));
}

TEST(HtmlView, ShowsEveryPassAndEscapesTheUsersText) {
  const std::string page = render_html(sample_trace());
  for (const char* expected : {"Pass Diff Report", "pass-section", "2 passes", "Expand All", "theme-btn",
                               "Show 5 lines above", "Show 8 lines below", "&lt;/script&gt;", "it broke"}) {
    EXPECT_THAT(page, HasSubstr(expected));
  }
  EXPECT_THAT(page, Not(HasSubstr("k<b>")));
}

}  // namespace
}  // namespace tilec
