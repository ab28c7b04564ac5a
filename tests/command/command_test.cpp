#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "src/support/files.h"
#include "tests/common/scratch_folder.h"
#include "tilec/runtime/npy.h"

namespace tilec {
namespace {

using ::testing::HasSubstr;

constexpr const char* kScale = R"(import tilelang.language as T
n = T.dynamic("n")

@T.prim_func
def scale(A: T.Tensor((n,), "float32"), by: T.int32, B: T.Tensor((n,), "float32")):
    with T.Kernel(T.ceildiv(n, 32), threads=32) as bx:
        assert by != 13, "unlucky"
        for i in T.Parallel(32):
            B[bx * 32 + i] = A[bx * 32 + i] * by
)";

class Command : public ::testing::Test {
 protected:
  Command() {
    folder.write("scale.py", kScale);
    const Tensor a(DType::Float32, {40});
    a.set(39, Scalar::from_int(DType::Float32, 7));
    save_npy(folder / "a.npy", a);
  }

  /// Gives the exit status, and keeps all that was printed.
  int tilec(const std::string& arguments) {
    const std::string line =
        "cd '" + folder.path() + "' && '" TILEC_BINARY_DIR "/bin/tilec' " + arguments + " >log 2>&1";
    const int status = std::system(line.c_str());
    printed = read_file(folder / "log");
    return WEXITSTATUS(status);
  }

  testing::ScratchFolder folder;
  std::string printed;
};

TEST_F(Command, RunsChecksTimesAndSaves) {
  ASSERT_EQ(tilec("run scale.py --engine ref --in A=a.npy --in by=3 --out B=b.npy --check --bench"), 0) << printed;
  EXPECT_THAT(printed, HasSubstr("B: float32 (40,) min=0 max=21"));
  EXPECT_THAT(printed, HasSubstr("median_ms="));
  EXPECT_EQ(load_npy(folder / "b.npy").get(39).as_double(), 21);
}

TEST_F(Command, DrawsTheSameMissingInputsForOneSeed) {
  ASSERT_EQ(tilec("run scale.py --engine ref --in n=50 --in by=1"), 0) << printed;
  const std::string first = printed;
  tilec("run scale.py --engine ref --in n=50 --in by=1");
  EXPECT_EQ(printed, first);
  tilec("run scale.py --engine ref --in n=50 --in by=1 --seed 1");
  EXPECT_NE(printed, first);
}

TEST_F(Command, EachFailureHasItsStatusAndLeavesNoOutput) {
  folder.write("short.npy", read_file(folder / "a.npy").substr(0, 140));
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"--in A=short.npy --in by=1", 1, "truncated"},
      {"--in A=a.npy", 1, "--in by=VALUE"},
      {"--in A=a.npy --in by=1.5", 1, "cannot hold 1.5"},
      {"--in by=1", 1, "--in n=SIZE"},
      {"--in A=a.npy --in by=1 --in X=1", 1, "no parameter 'X'"},
      {"--in A=a.npy --in by=1 --out A=no/such/a.npy", 1, "cannot write"},
      {"--in A", 2, "NAME=VALUE"},
      {"--target abacus", 2, "abacus"},
      {"--no-such-option", 2, "--no-such-option"},
      {"--in A=a.npy --in by=13", 3, "scale.py:7:"},
      {"--in A=a.npy --in by=1 --max-steps 10", 4, "inconclusive"}};
  for (const auto& [arguments, status, words] : cases) {
    EXPECT_EQ(tilec("run scale.py --engine ref --out B=b.npy " + arguments), status) << arguments;
    EXPECT_THAT(printed, HasSubstr(words));
    EXPECT_FALSE(std::filesystem::exists(folder / "b.npy"));
  }
}

TEST_F(Command, RefusesTensorsThatTogetherExceedTheMemory) {
  folder.write("pair.py", R"(import tilelang.language as T
def pair(n):
    @T.prim_func
    def main(A: T.Tensor((n, 1024), "float32"), B: T.Tensor((n, 1024), "float32")):
        with T.Kernel(1, threads=1):
            B[0, 0] = A[0, 0]
    return main
)");
  const int64_t rows = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4096 * 2 / 3;
  EXPECT_EQ(tilec("run pair.py --engine ref -D n=" + std::to_string(rows)), 1);
  EXPECT_THAT(printed, ::testing::AnyOf(HasSubstr("with 'B' the tensors take"), HasSubstr("cannot allocate")));
}

TEST_F(Command, PrintedIrIsReadBackAndRuns) {
  ASSERT_EQ(tilec("compile scale.py --emit ir -o scale.tir"), 0) << printed;
  ASSERT_EQ(tilec("opt scale.tir"), 0) << printed;
  EXPECT_EQ(printed, read_file(folder / "scale.tir"));
  EXPECT_EQ(tilec("run scale.tir --engine ref --in A=a.npy --in by=2"), 0);
  EXPECT_THAT(printed, HasSubstr("max=14"));
  EXPECT_EQ(tilec("opt scale.tir --passes NoSuchPass"), 2);
}

TEST_F(Command, BisectSaysHowMuchRanAndReduceGivesACommandThatReplays) {
  const std::string kernel = "scale.py --in n=70 --in by=3 --target cuda:sm_80 ";
  EXPECT_EQ(tilec("bisect " + kernel), 0);
  EXPECT_THAT(printed, HasSubstr("all blocks (3) ran on 5 sets of inputs"));
  std::filesystem::create_symlink(TILEC_BINARY_DIR "/lib/libplanted_bugs.so", folder / "my bugs.so");
  ASSERT_EQ(
      tilec("reduce " + kernel + "--plugin 'my bugs.so' --insert-pass DropStoreGuards@GuardAccesses -o \"it's.tir\""),
      3)
      << printed;
  const std::string_view lead = "to replay it: tilec ";
  const size_t start = printed.find(lead) + lead.size();
  EXPECT_EQ(tilec(printed.substr(start, printed.find('\n', start) - start)), 0) << printed;
}

TEST_F(Command, ExplainsItself) {
  EXPECT_EQ(tilec("run --help"), 0);
  EXPECT_THAT(printed, HasSubstr("tilec run "));
  EXPECT_EQ(tilec("--version"), 0);
  // A driver may have written to the standard error first.
  EXPECT_THAT(printed, ::testing::ContainsRegex("(^|\n)tilec [0-9]"));
  EXPECT_EQ(tilec(""), 2);
}

}  // namespace
}  // namespace tilec
