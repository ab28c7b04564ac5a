#include "src/support/shell_words.h"

#include <gmock/gmock.h>

namespace tilec {
namespace {

using ::testing::ElementsAre;
using ::testing::Optional;

TEST(ShellWords, QuotesAndBackslashesGroupAndNothingExpands) {
  EXPECT_THAT(split_as_shell(" -O3\t--use_fast_math\n"), Optional(ElementsAre("-O3", "--use_fast_math")));
  EXPECT_THAT(split_as_shell(R"(-DA='x y' "-I/a b"/c d\ e '' "\"\n" '\' $HOME *)"),
              Optional(ElementsAre("-DA=x y", "-I/a b/c", "d e", "", "\"\\n", "\\", "$HOME", "*")));
  for (const char* unfinished : {"'a", "a\"", "a\\"}) EXPECT_EQ(split_as_shell(unfinished), std::nullopt);
}

TEST(ShellWords, JoinedWordsSplitBack) {
  const std::vector<std::string> words{"plain-1.0", "", "it's", "a b", "$(x);\n\"\\"};
  EXPECT_EQ(split_as_shell(join_for_shell(words)), words);
  EXPECT_EQ(join_for_shell({"tilec", "a b"}), "tilec 'a b'");
}

}  // namespace
}  // namespace tilec
