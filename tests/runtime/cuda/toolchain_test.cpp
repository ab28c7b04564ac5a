// Which NVRTC is chosen, and what it is told. Each case is a process, since the choice is made once.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include "src/support/files.h"
#include "tests/common/scratch_folder.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Toolchain : public ::testing::Test {
 protected:
  /// The exit status and output of the command on a kernel with those options.
  std::string tilec(const std::string& environment, const std::string& words, const std::string& options = "") const {
    folder.write("k.py", fmt::format(R"(import tilelang
import tilelang.language as T
@tilelang.jit({})
def main(X):
    X: T.Tensor((1,), "float32")
    with T.Kernel(1, threads=32):
        X[0] = 1
)",
                                     options));
    const std::string line =
        fmt::format("cd '{0}' && CUDA_HOME= LD_LIBRARY_PATH='{1}/mock' {2} '{1}/bin/tilec' {3} k.py >log 2>&1",
                    folder.path(), TILEC_BINARY_DIR, environment, words);
    const int status = WEXITSTATUS(std::system(line.c_str()));
    return fmt::format("status {}\n{}", status, read_file(folder / "log"));
  }

  const std::string to_binary = "compile --target cuda:sm_80 --emit binary -o -";
  const testing::ScratchFolder folder;
};

TEST_F(Toolchain, NvrtcSuitsTheDriver) {
  const std::string both = "LD_LIBRARY_PATH='" TILEC_BINARY_DIR "/mock:" TILEC_BINARY_DIR "/mock/older' ";
  EXPECT_THAT(tilec(both + "MOCK_CUDA_VERSION=13000", to_binary), HasSubstr("by NVRTC 13"));
  EXPECT_THAT(tilec(both + "MOCK_CUDA_VERSION=12080", to_binary), HasSubstr("by NVRTC 12"));
}

TEST_F(Toolchain, ALaterNvrtcBuildsButIsNamedWhenTheDriverRefusesItsWork) {
  const std::string built = tilec("MOCK_CUDA_VERSION=12080", to_binary);
  if (built.find("by NVRTC 13") == std::string::npos && built.starts_with("status 0"))
    GTEST_SKIP() << "this machine has an NVRTC 12";
  EXPECT_THAT(built, HasSubstr("by NVRTC 13"));
  EXPECT_THAT(tilec("MOCK_CUDA_VERSION=12080", "run --target cuda"),
              AllOf(HasSubstr("status 69"), HasSubstr("the driver is for CUDA 12")));
}

TEST_F(Toolchain, FlagsAreSplitAndKeepTheirValues) {
  EXPECT_THAT(tilec("", to_binary,
                    R"(compile_flags=["-O3 --use_fast_math", "-Xptxas -O1,-v -Xcompiler -fPIC", "-D", "'A=1 + 1'",)"
                    R"( "--ftz true -ftz=false"], pass_configs={"tl.device_compile_flags": "--fmad=false -UB"})"),
              HasSubstr("=sm_80|--fmad=false|-UB|--use_fast_math|-Xptxas=-O1|-Xptxas=-v|-DA=1 + 1|--ftz=false| by"));
  EXPECT_THAT(tilec("", to_binary, R"(compile_flags="-DA='1")"),
              AllOf(HasSubstr("status 1"), HasSubstr("inside a quote")));
  EXPECT_THAT(tilec("", "compile --target metal", R"(compile_flags="-O3 --ftz=true")"),
              HasSubstr("warning: the flag --ftz=true has no effect on the metal target"));
}

TEST_F(Toolchain, AnUnknownPassOptionIsRefused) {
  EXPECT_THAT(tilec("", to_binary, R"(pass_configs={"tl.enable_fastmath": True})"),
              AllOf(HasSubstr("status 1"), HasSubstr("k.py:"), HasSubstr("did you mean 'tl.enable_fast_math'?")));
  EXPECT_THAT(tilec("", to_binary, R"(pass_configs={"mine": True})"), HasSubstr("there is no pass option 'mine'"));
  EXPECT_THAT(tilec("", to_binary, R"(pass_configs={"tirx.disable_vectorize": True, "tl.disable_fast_math": True})"),
              HasSubstr("status 0"));
}

}  // namespace
}  // namespace tilec
