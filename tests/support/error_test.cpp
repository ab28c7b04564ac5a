#include <gtest/gtest.h>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "tests/common/scratch_folder.h"

namespace tilec {
namespace {

TEST(Diagnostic, QuotesTheLineAndTheCalls) {
  const auto file = std::make_shared<SourceFile>("k.py", "f(é, bad)\r\ng()\n");
  const Span span = Span(file, 1, 7, 3).called_from(Span(file, 2, 1), "g");
  EXPECT_STREQ(error(span, "no '{}'", "bad").help("define it").what(),
               "k.py:1:7: error: no 'bad'\n"
               "    1 | f(é, bad)\n"
               "      |      ^~~\n"
               "k.py:2:1: note: in the call of 'g'\n"
               "    2 | g()\n"
               "      | ^\n"
               "help: define it");
}

TEST(Files, ReadsWhatWasWrittenUpToTheLimit) {
  const testing::ScratchFolder folder;
  const std::string path = folder.write("a", "12345");
  EXPECT_EQ(read_file(path, 5), "12345");
  EXPECT_THROW(read_file(path, 4), Diagnostic);
  EXPECT_THROW(write_file_atomically(folder / "missing/a", ""), Diagnostic);
}

}  // namespace
}  // namespace tilec
