#include <fmt/core.h>

#include <map>

#include "src/support/files.h"
#include "tests/backends/common/target_runs.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Architecture : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string target() { return "rocm:" + GetParam(); }
  static bool is_rdna() { return GetParam().starts_with("gfx1"); }

  static void expect_tight_code(const Module& module) {
    const std::string assembly = build(module, Artifact::Assembly, {.target = target()});
    EXPECT_THAT(assembly, HasSubstr(is_rdna() ? "v_wmma_f32_16x16x16_f16" : "v_mfma_f32_"));
    EXPECT_THAT(assembly, Not(HasSubstr(is_rdna() ? "ds_load_u16" : "ds_read_u16")));
    EXPECT_THAT(assembly, HasSubstr(is_rdna() ? "global_load_b128" : "global_load_dwordx4"));
    EXPECT_THAT(assembly, AllOf(HasSubstr(".vgpr_spill_count: 0\n"), HasSubstr(".sgpr_spill_count: 0\n"),
                                HasSubstr(".private_segment_fixed_size: 0\n")));
  }
};

INSTANTIATE_TEST_SUITE_P(Rocm, Architecture, ::testing::Values("gfx90a", "gfx942", "gfx1100", "gfx1201"),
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

TEST_P(Architecture, AProductIsMadeByAllLanesThoughOnlySomeStoreIt) {
  const Module module = load_for(
      target(), kernel_of("A: T.Tensor((16, 16), 'float16'), C: T.Tensor((3, 16), 'float32')", is_rdna() ? 32 : 64,
                          R"(a = T.alloc_shared((16, 16), 'float16')
c = T.alloc_fragment((16, 16), 'float32')
T.copy(A, a)
T.gemm(a, a, c, transpose_B=True, clear_accum=True)
T.copy(c, C[0, 0]))"));
  const std::string assembly = build(module, Artifact::Assembly, {.target = target()});
  const size_t product = assembly.find(is_rdna() ? "v_wmma" : "v_mfma");
  ASSERT_NE(product, assembly.npos);
  EXPECT_LT(product, assembly.rfind("s_cbranch_execz"));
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

class Chip : public Architecture {};

INSTANTIATE_TEST_SUITE_P(Rocm, Chip, ::testing::Values("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"),
                         [](const auto& info) { return info.param; });

/// Two waves take tiles of 16 x 16 from a result of 32 x 32, and a lone one takes it whole.
TEST_P(Chip, EachTypeHasItsInstructionsFromSharedMemoryAndFromRegisters) {
  std::vector<std::array<const char*, 3>> types{{"float16", "float16", "float16"},
                                                {"bfloat16", "bfloat16", "float32"},
                                                {"float8_e4m3fn", "float8_e5m2", "float32"},
                                                {"float8_e5m2fnuz", "float8_e4m3fnuz", "float32"},
                                                {"int8", "int8", "int32"}};
  types.push_back(is_rdna() ? std::array{"uint8", "int8", "int32"} : std::array{"float32", "float32", "float32"});
  std::string parameters;
  std::string body;
  for (const auto& [a, b, c] : types) {
    const int depth = GetParam() == "gfx950" && (*a == 'i' || std::string(a).ends_with("fn")) ? 128 : 32;
    parameters += fmt::format(
        "A{0}: T.Tensor((32, {3}), '{0}'), B{0}: T.Tensor((32, {3}), '{1}'), C{0}: T.Tensor((32, 32), '{2}'), ", a, b,
        c, depth);
    body += fmt::format(R"(a = T.alloc_fragment((32, 32), '{0}')
s = T.alloc_shared(A{0}.shape, '{0}')
b = T.alloc_shared(B{0}.shape, '{1}')
c = T.alloc_fragment((32, 32), '{2}')
T.copy(A{0}[0, 0], a)
T.copy(A{0}, s)
T.copy(B{0}, b)
T.gemm(s, b, c, transpose_B=True, clear_accum=True)
T.gemm(a, b[:, 0:32], c)
T.copy(c, C{0})
)",
                        a, b, c);
  }
  const std::map<std::string, std::vector<std::string>> wanted{
      {"gfx90a", {"16x16x16i8", "32x32x8i8", "32x32x2f32"}},
      {"gfx942", {"16x16x32_fp8_bf8", "32x32x16_fp8_bf8", "32x32x8bf16_1k"}},
      {"gfx950", {"16x16x128_f8f6f4", "32x32x64_f8f6f4", "16x16x32_bf8_fp8", "16x16x32_f16", "32x32x32_i8"}},
      {"gfx1100", {"iu8_w32"}},
      {"gfx1201", {"bf8_fp8_w32_gfx12", "iu8_w32_gfx12"}}};
  std::string scripts;
  for (const int threads : {128, 64}) {
    if (is_rdna() && threads == 64) continue;
    const Module module = load_for(target(), kernel_of(parameters, threads, body));
    expect_same_as(module, target(), module);
    const Lowering lowered = lower_with_remarks(module, {.target = target()});
    EXPECT_THAT(lowered.remarks, Not(HasSubstr("gemm: loop")));
    scripts += lowered.script;
  }
  for (const std::string& shape : wanted.at(GetParam())) EXPECT_THAT(scripts, HasSubstr(shape));
}

TEST(Rocm, Gfx950LoadsStraightIntoSharedMemoryWhereNoTileIsTransposed) {
  const auto script = [](const std::string& defines) {
    const Module module = load_kernel("docs/examples/matmul.py", "M=72 N=40 K=200 block_M=64 block_N=16 " + defines);
    expect_same_as(module, "rocm:gfx950", module);
    return lower_with_remarks(module, {.target = "rocm:gfx950"}).script;
  };
  for (const char* depth : {"block_K=32", "block_K=128 stages=2"})
    EXPECT_THAT(script(std::string("transpose_B=True ") + depth), HasSubstr("load_to_shared"));
  EXPECT_THAT(script("transpose_B=False"), AllOf(HasSubstr("a_next"), Not(HasSubstr("load_to_shared"))));
}

TEST(Rocm, PaddingNeverMakesAKernelTooLarge) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=768 N=256 K=64 block_M=768 block_N=256 threads=1024");
  EXPECT_THAT(emit_source(module, {.target = "rocm:gfx942"}), HasSubstr("arena[65536]"));
}

TEST(Rocm, PartOfABlockMeetsAtACounter) {
  const auto source = [](int split) {
    return kernel_of("X: T.Tensor((4, 256), 'int32'), Y: T.Tensor((4, 256), 'int32')", 256,
                     fmt::format(R"(S = T.alloc_shared((256,), 'int32')
if tx < {0}:
  for k in T.serial(4):
    T.sync_threads(2, 256)
    S[tx] = X[k, tx]
    T.named_barrier_arrive(1, 256)
else:
  for k in T.serial(4):
    T.named_barrier_arrive(2, 256)
    T.sync_threads(1, 256)
    Y[k, tx] = S[tx % {0}])",
                                 split));
  };
  const Module roles = load_for("rocm:gfx942", source(128));
  expect_same_as(roles, "rocm:gfx942", roles);
  EXPECT_THAT(refusal_on("rocm:gfx942", source(96)), AllOf(HasSubstr("k.py:9"), HasSubstr("not whole waves of 64")));

  // The compiler's own, in a loop that the other threads cannot enter.
  const Module ranged =
      load_for("rocm:gfx942", kernel_of("Y: T.Tensor((96,), 'int32')", 256, R"(S = T.alloc_shared((96,), 'int32')
n = T.alloc_var('int32', init=3)
if tx < 96:
  for k in T.serial(n):
    S[tx] = Y[tx] + tx
    Y[tx] = S[95 - tx])"));
  expect_same_as(ranged, "rocm:gfx942", ranged);
  EXPECT_THAT(emit_source(ranged, {.target = "rocm:gfx942"}), HasSubstr("tl_meet("));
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

/// Launches on each device twice.
constexpr const char* kHost = R"(#include <stdio.h>
#include "k.h"
int hipMalloc(float**, size_t), hipSetDevice(int), hipStreamCreate(void**);
int main(void) {
  for (int device = 0; device < 2; ++device) {
    float* x;
    void* stream;
    hipSetDevice(device), hipMalloc(&x, 4), hipStreamCreate(&stream);
    for (int n = 5; n < 7; ++n) {
      const int status = k(x, n, stream);
      printf("status %d, %s\n", status, status == 0 && *x == n ? "written" : k_error());
    }
  }
})";

/// The exit status and output of the command on a small kernel, with a mock in place of ROCm.
std::pair<int, std::string> run_command(const std::string& environment, const std::string& words,
                                        const std::string& then = "true") {
  const ScratchFolder folder;
  folder.write("host.c", kHost);
  folder.write("k.py",
               "import tilelang.language as T\n@T.prim_func\ndef main(X: T.Tensor((1,), 'float32'), n: T.int32):\n"
               "  with T.Kernel(n, 2, threads=64):\n    X[0] = n\n    T.print(n, msg='100%s')\n");
  const std::string line =
      fmt::format("cd '{0}' && export ROCM_PATH='{1}/mock_rocm' {2} && ('{1}/bin/tilec' {3} && {4}) >output 2>&1",
                  folder.path(), TILEC_BINARY_DIR, environment, words, then);
  const int status = WEXITSTATUS(std::system(line.c_str()));
  return {status, read_file(folder / "output")};
}

TEST(RocmLauncher, ItLoadsACodeObjectForTheDeviceAndPassesTheArguments) {
  const auto [status, output] = run_command("MOCK_HIP_ARCH=gfx90a:sramecc+:xnack-", "run k.py --target rocm --in n=7");
  EXPECT_EQ(status, 0) << output;
  EXPECT_THAT(output, AllOf(HasSubstr("function main_kernel"), HasSubstr("launch 7 x 2 x 1 of 64 threads, 0 bytes"),
                            HasSubstr("min=7 "), ContainsRegex("100%s.* 7\n")));
  EXPECT_THAT(run_command("MOCK_HIP_ARCH=gfx1100", "compile k.py --target rocm").second, HasSubstr("for rocm:gfx1100"));
}

TEST(RocmLauncher, AnObjectRunsOnTheCurrentDeviceIfItIsForThatOne) {
  const auto output = [](const char* first_arch) {
    return run_command(std::string("MOCK_HIP_ARCH=") + first_arch,
                       "compile k.py --target rocm:gfx1100 --emit object --name k -o k.o",
                       "cc host.c k.o $ROCM_PATH/lib/libamdhip64.so -Wl,-rpath,$ROCM_PATH/lib -lm -o host && ./host")
        .second;
  };
  const std::string both = output("gfx1100");
  EXPECT_EQ(occurrences(both, "status 0, written"), 4) << both;
  EXPECT_EQ(occurrences(both, "function k_kernel"), 2);
  EXPECT_EQ(occurrences(both, "100%s"), 4);
  EXPECT_THAT(both, HasSubstr("launch 6 x 2 x 1 of 64 threads, 0 bytes, on device 1, own stream"));
  const std::string second = output("gfx942");
  EXPECT_EQ(occurrences(second, "status 69, HIP cannot load a kernel for rocm:gfx1100"), 2) << second;
  EXPECT_EQ(occurrences(second, "status 0, written"), 2);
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
