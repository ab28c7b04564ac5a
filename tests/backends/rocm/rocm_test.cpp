#include <fmt/core.h>

#include "src/support/files.h"
#include "tests/backends/common/target_runs.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Architecture : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string target() { return "rocm:" + GetParam(); }
  static bool is_rdna() { return GetParam() == "gfx1100"; }

  static void expect_tight_code(const Module& module) {
    const std::string assembly = build(module, Artifact::Assembly, {.target = target()});
    EXPECT_THAT(assembly, HasSubstr(is_rdna() ? "v_wmma_f32_16x16x16_f16" : "v_mfma_f32_16x16x16"));
    EXPECT_THAT(assembly, Not(HasSubstr(is_rdna() ? "ds_load_u16" : "ds_read_u16")));
    EXPECT_THAT(assembly, HasSubstr(is_rdna() ? "global_load_b128" : "global_load_dwordx4"));
    EXPECT_THAT(assembly, AllOf(HasSubstr(".vgpr_spill_count: 0\n"), HasSubstr(".sgpr_spill_count: 0\n"),
                                HasSubstr(".private_segment_fixed_size: 0\n")));
  }
};

INSTANTIATE_TEST_SUITE_P(Rocm, Architecture, ::testing::Values("gfx90a", "gfx942", "gfx1100"),
                         [](const auto& info) { return info.param; });

TEST_P(Architecture, AGemmUsesTheMatrixCoresAndWideLoadsWithoutSpills) {
  expect_tight_code(load_kernel("docs/examples/matmul.py", "M=1024 N=1024 K=1024"));
}

TEST_P(Architecture, AttentionDoesTooAndKeepsItsWeightsInRegisters) {
  const Module module = load_kernel("docs/examples/attention.py", "batch=1 heads=1 length=1024 dim=64");
  expect_tight_code(module);
  EXPECT_THAT(lower_with_remarks(module, {.target = target()}).remarks,
              AllOf(Not(HasSubstr("is converted")), HasSubstr("loaded into registers 1 iteration ahead")));
}

TEST_P(Architecture, NoBankConflictOfAGemmIsWorseThanTwoWay) {
  const auto worst_conflict = [](const std::string& defines, const std::vector<std::string>& skipped) {
    const Module module = load_kernel("tests/kernels/tier1/matmul_fp16.py",
                                      "M=64 N=64 K=64 stages=2 policy='square' threads=128 " + defines);
    const Module lowered = lower(module, {.target = target(), .skip_passes = skipped});
    const InterpreterOptions counting{.warp_size = is_rdna() ? 32 : 64, .count_bank_conflicts = true};
    int64_t worst = 0;
    for (const BankConflicts& counted : interpret(lowered, sample_arguments(module), counting).bank_conflicts)
      worst = std::max(worst, counted.most_passes);
    return worst;
  };
  for (const char* transposes :
       {"trans_A=False trans_B=False", "trans_A=False trans_B=True", "trans_A=True trans_B=False"}) {
    for (const char* tile : {" tile=(64,64,32)", " tile=(64,64,64)"})
      EXPECT_LE(worst_conflict(std::string(transposes) + tile, {}), 2) << transposes << tile;
  }
  EXPECT_GT(worst_conflict("trans_A=False trans_B=True tile=(64,64,64)", {"SwizzleSharedTiles"}), 2);
}

TEST_P(Architecture, EachTypeHasItsInstructionFromSharedMemoryAndFromRegisters) {
  std::vector<std::array<const char*, 3>> types{{"float16", "float16", "float16"},
                                                {"bfloat16", "bfloat16", "float32"},
                                                {"float8_e4m3fn", "float8_e5m2", "float32"},
                                                {"int8", "int8", "int32"}};
  types.push_back(is_rdna() ? std::array{"uint8", "int8", "int32"} : std::array{"float32", "float32", "float32"});
  std::string parameters;
  std::string body;
  for (const auto& [a, b, c] : types) {
    parameters += fmt::format(
        "A{0}: T.Tensor((32, 32), '{0}'), B{0}: T.Tensor((32, 32), '{1}'), C{0}: T.Tensor((32, 32), '{2}'), ", a, b, c);
    body += fmt::format(R"(a = T.alloc_fragment((32, 32), '{0}')
s = T.alloc_shared((32, 32), '{0}')
b = T.alloc_shared((32, 32), '{1}')
c = T.alloc_fragment((32, 32), '{2}')
T.copy(A{0}, a)
T.copy(A{0}, s)
T.copy(B{0}, b)
T.gemm(s, b, c, transpose_B=True, clear_accum=True)
T.gemm(a, b, c)
T.copy(c, C{0})
)",
                        a, b, c);
  }
  const Module module = load_for(target(), kernel_of(parameters, 128, body));
  expect_same_as(module, target(), module);
  EXPECT_THAT(lower_with_remarks(module, {.target = target()}).remarks, Not(HasSubstr("gemm: loop")));
}

TEST(Rocm, ATileIsTransposedOnlyIfNothingElseSeesIt) {
  const auto lowered = [](const std::string& stages, const std::string& then) {
    const Module module = load_for(
        "rocm:gfx942",
        kernel_of(
            "A: T.Tensor((90, 40), 'float16'), B: T.Tensor((90, 64), 'float32'), C: T.Tensor((32, 64), 'float32')", 64,
            R"(a = T.alloc_shared((32, 32), 'float16')
b = T.alloc_shared((32, 64), 'float16')
c = T.alloc_fragment((32, 64), 'float32')
T.clear(c)
for k in T.Pipelined(3, num_stages=)" +
                stages + R"():
  T.copy(A[k * 32, 16], a)
  T.copy(B[k * 32, 0], b)
  T.gemm(a, b, c, transpose_A=True)
  )" + then + "\nT.copy(c, C)"));
    expect_same_as(module, "rocm:gfx942", module);
    return lower_with_remarks(module, {.target = "rocm:gfx942"}).remarks;
  };
  EXPECT_THAT(lowered("2", "pass"),
              AllOf(HasSubstr("'a' is stored transposed"), HasSubstr("'b' is stored transposed")));
  EXPECT_THAT(lowered("0", "for i, j in T.Parallel(32, 64): c[i, j] += b[i, j]"),
              AllOf(HasSubstr("'a' is stored transposed"), Not(HasSubstr("'b' is stored"))));
}

TEST(Rocm, LoadsAndStoresMayBeOrdered) {
  const Module module =
      load_for("rocm:gfx942", kernel_of("X: T.Tensor((64,), 'float32'), Y: T.Tensor((60,), 'float16')", 64,
                                        "T.atomic_store(Y[tx], T.atomic_load(X[63 - tx], 'acquire') * 2, 'release')"));
  expect_same_as(module, "rocm:gfx942", module);
}

TEST(Rocm, TheSameSourceGivesTheSameCodeObject) {
  const Module module = load_for("rocm", kernel_of("X: T.Tensor((64,), 'float32')", 64, "X[tx] = 1"));
  const CompileOptions options{.target = "rocm:gfx942", .use_cache = false};
  EXPECT_EQ(build(module, Artifact::Binary, options), build(module, Artifact::Binary, options));
}

/// The exit status and output of the command on a small kernel, with a mock in place of ROCm.
std::pair<int, std::string> run_command(const std::string& environment, const std::string& words) {
  const ScratchFolder folder;
  folder.write("k.py",
               "import tilelang.language as T\n@T.prim_func\ndef main(X: T.Tensor((1,), 'float32'), n: T.int32):\n"
               "  with T.Kernel(n, 2, threads=64):\n    X[0] = n\n");
  const std::string line = fmt::format("cd '{0}' && ROCM_PATH='{1}/mock_rocm' {2} '{1}/bin/tilec' {3} >output 2>&1",
                                       folder.path(), TILEC_BINARY_DIR, environment, words);
  const int status = WEXITSTATUS(std::system(line.c_str()));
  return {status, read_file(folder / "output")};
}

TEST(RocmLauncher, ItLoadsACodeObjectForTheDeviceAndPassesTheArguments) {
  const auto [status, output] = run_command("MOCK_HIP_ARCH=gfx90a:sramecc+:xnack-", "run k.py --target rocm --in n=7");
  EXPECT_EQ(status, 0) << output;
  EXPECT_THAT(output, AllOf(HasSubstr("function main_kernel"), HasSubstr("launch 7 x 2 x 1 of 64 threads, 0 bytes"),
                            HasSubstr("min=7 ")));
  EXPECT_THAT(run_command("MOCK_HIP_ARCH=gfx1100", "compile k.py --target rocm").second, HasSubstr("for rocm:gfx1100"));
}

TEST(RocmLauncher, TheCodeObjectSuitsTheRuntime) {
  for (const char* runtime : {"MOCK_HIP_MAJOR=7", "MOCK_HIP_MAJOR=5"}) {
    const auto [status, output] =
        run_command(std::string(runtime) + " MOCK_HIP_ARCH=gfx90a", "run k.py --target rocm --in n=7");
    EXPECT_EQ(status, 0) << output;
  }
}

TEST(RocmLauncher, FlagsForNvccThatChangeResultsAreTranslated) {
  const Module module = load_text(
      "@T.prim_func\ndef main(X: T.Tensor((3,), 'float32')):\n  with T.Kernel(1, threads=1):\n    X[0] += X[1] * "
      "X[2]\n");
  const auto assembly = [&](const std::string& flags) {
    return build(module, Artifact::Assembly, {.target = "rocm:gfx942", .compile_flags = {flags}});
  };
  EXPECT_THAT(assembly("-O3 -Xptxas -v -maxrregcount 64"), AllOf(HasSubstr("v_fma"), HasSubstr("denorm_mode_32 3")));
  EXPECT_THAT(assembly("-O3 --fmad=false --ftz true"), AllOf(HasSubstr("v_mul_f32"), HasSubstr("denorm_mode_32 0")));
  EXPECT_THROW(assembly("--no-such-flag"), Diagnostic);
}

TEST(RocmLauncher, WhatIsMissingIsNamed) {
  using ::testing::Pair;
  EXPECT_THAT(run_command("", "run k.py --target rocm --in n=7"), Pair(69, HasSubstr("no AMD GPU is usable")));
  EXPECT_THAT(run_command("MOCK_HIP_ARCH=gfx803", "run k.py --target rocm --in n=7"), Pair(69, HasSubstr("'gfx803'")));
  EXPECT_THAT(run_command("TILEC_HIP_CLANG=./absent", "compile k.py --target rocm --emit asm"),
              Pair(69, HasSubstr("TILEC_HIP_CLANG")));
  EXPECT_THAT(run_command("", "compile k.py --target rocm:gfx7"), Pair(2, HasSubstr("unknown ROCm architecture")));
}

}  // namespace
}  // namespace tilec::testing
