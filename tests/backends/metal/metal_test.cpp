#include "src/support/files.h"
#include "src/support/process.h"
#include "tests/backends/common/target_runs.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const CompileOptions kMetal{.target = "metal"};

std::string refusal(const std::string& parameters, const std::string& body) {
  return refusal_on("metal", kernel_of(parameters, 64, body));
}

TEST(Metal, AttentionStaysInSimdGroupMatrices) {
  const Module module =
      load_kernel("docs/examples/attention.py", "batch=1 heads=1 length=64 dim=32 block_M=32 block_N=32 threads=128");
  expect_same_as(module, "metal", module, DType::Float16);
  const Lowering lowering = lower_with_remarks(module, kMetal);
  EXPECT_EQ(occurrences(lowering.remarks, "gemm: metal.simdgroup"), 4) << lowering.remarks;
  EXPECT_THAT(lowering.remarks, Not(HasSubstr("is converted")));
  EXPECT_THAT(emit_source(lowering.module, kMetal),
              AllOf(HasSubstr("simdgroup_multiply_accumulate"), HasSubstr("simd_shuffle_xor"),
                    HasSubstr("const device f16_t* __restrict__ Q [[buffer(0)]]")));
}

TEST(Metal, BFloat16IsNativeFromVersion310AndLoopsPrefetch) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=40 N=32 K=96 block_M=32 block_N=32 dtype='bfloat16'");
  for (const char* version : {"300", "310"}) {
    setenv("STAND_IN_METAL_VERSION", version, 1);
    expect_same_as(module, "metal", module);
  }
  EXPECT_THAT(emit_source(module, kMetal), AllOf(HasSubstr("simdgroup_bfloat8x8"), HasSubstr("a_next")));
}

TEST(Metal, WhatTheSpecificationLeavesUndefinedIsAvoided) {
  const Module module = load_for("metal", kernel_of("X: T.Tensor((4, 32), 'int32')", 32, R"(n = X[0, tx] - tx
X[1, tx] = n % 7 + n // 5
X[2, tx] = T.truncmod(n, 7)
X[3, tx] = T.shfl_xor(n, tx % 4))"));
  expect_same_as(module, "metal", module);
  EXPECT_THAT(emit_source(module, kMetal), AllOf(Not(HasSubstr(" % ")), Not(HasSubstr("simd_shuffle_xor"))));
}

TEST(Metal, AnAccumulatorMayLieInSharedMemory) {
  const auto product = [](const std::string& scope) {
    return load_for("metal", kernel_of("A: T.Tensor((16, 16), 'float16'), C: T.Tensor((16, 16), 'float32')", 64,
                                       "c = T.alloc_" + scope + R"(((16, 16), 'float32')
a = T.alloc_shared((16, 16), 'float16')
T.copy(A, a)
T.gemm(a, a, c, clear_accum=True)
T.gemm(a, a, c, transpose_B=True)
T.copy(c, C))"));
  };
  expect_same_as(product("fragment"), "metal", product("shared"));
}

TEST(Metal, TheDialectMultipliesTiles) {
  const std::string parameters =
      "A: T.Tensor((16, 16), 'float16'), B: T.Tensor((8, 16), 'float16'), C: T.Tensor((16, 8), 'float32')";
  const Module by_hand = load_for("metal", kernel_of(parameters, 64, R"(S = T.alloc_shared((8, 16), 'float16')
ab = T.alloc_local((128,), 'float16', scope='metal.simdgroup')
c = T.alloc_local((64,), 'float32', scope='metal.simdgroup')
T.copy(B, S)
T.make_filled_simdgroup_matrix(c.data, 0, 2)
for k in T.serial(2):
  T.simdgroup_load(ab.data, 0, T.access_ptr(A[tx // 32 * 8, k * 8], 'r'), 16)
  T.simdgroup_load(ab.data, index=1, ptr=T.access_ptr(S[0, k * 8], 'r'), stride=16, col=8, row=8, transpose_matrix=True)
  T.simdgroup_multiply_accumulate(c.data, 0, ab.data, 0, ab.data, 1, c.data, 0)
T.simdgroup_store(c.data, 0, T.access_ptr(C[tx // 32 * 8, 0], 'w'), 8, 8, 8, False))"));
  const Module meaning = load_for("metal", kernel_of(parameters, 64, R"(c = T.alloc_fragment((16, 8), 'float32')
T.fill(c, 2)
a = T.alloc_shared((16, 16), 'float16')
b = T.alloc_shared((8, 16), 'float16')
T.copy(A, a)
T.copy(B, b)
T.gemm(a, b, c, transpose_B=True)
T.copy(c, C))"));
  expect_same_as(meaning, "metal", by_hand);
}

TEST(Metal, MisusesOfTheDialectAreRefused) {
  const auto with = [](const std::string& use) {
    return refusal("X: T.Tensor((8, 8), 'float16')",
                   "m = T.alloc_local((64,), 'float32', scope='metal.simdgroup')\n" + use);
  };
  EXPECT_THAT(with("T.simdgroup_load(m.data, 0, X[0, 0], 8)"),
              AllOf(HasSubstr("k.py:7"), HasSubstr("does not convert")));
  EXPECT_THAT(with("T.make_filled_simdgroup_matrix(m.data, 0, 0, 16, 16)"), HasSubstr("is 8 x 8"));
  EXPECT_THAT(with("T.make_filled_simdgroup_matrix(m.data, 0)"), HasSubstr("needs 'value'"));
  EXPECT_THAT(with("T.make_filled_simdgroup_matrix(m.data, 0, 1)\nX[0, 0] = m[5]"),
              AllOf(HasSubstr("k.py:8"), HasSubstr("cannot be named")));
  EXPECT_THAT(with("T.cooperative_tensor_fill(m.data, 0, 1)"),
              AllOf(HasSubstr("k.py:7"), HasSubstr("not supported yet")));
}

TEST(Metal, WhatItLacksIsRefusedAtItsLine) {
  const std::string floats = "X: T.Tensor((64,), 'float32')";
  EXPECT_THAT(refusal(floats, "X[tx] = 1\nX[tx] = T.exp(T.cast(X[tx], 'float64'))"),
              AllOf(HasSubstr("k.py:7"), HasSubstr("no float64")));
  EXPECT_THAT(refusal("X: T.Tensor((64,), 'int64')", "T.atomic_add(X[0], 1)"),
              AllOf(HasSubstr("k.py:6"), HasSubstr("no atomics on int64")));
  EXPECT_THAT(refusal(floats, "T.atomic_add(X[0], 1, memory_order='release')"),
              AllOf(HasSubstr("k.py:6"), HasSubstr("relaxed")));
  EXPECT_THAT(refusal(floats, "if tx > 3: T.thread_return()\nT.sync_threads()"),
              AllOf(HasSubstr("k.py:6"), HasSubstr("must reach a barrier")));
  EXPECT_EQ(refusal(floats, "T.sync_threads()\nif tx > 3: T.thread_return()\nX[tx] = 0"), "(accepted)");
}

TEST(Metal, ThreadgroupMemoryEndsAt32Kilobytes) {
  const auto with = [](const std::string& count) {
    return refusal("X: T.Tensor((64,), 'float32')",
                   "S = T.alloc_shared((" + count + ",), 'float32')\nT.fill(S, 1)\nX[tx] = S[tx]");
  };
  EXPECT_EQ(with("8192"), "(accepted)");
  EXPECT_THAT(with("8193"), HasSubstr("needs 32772 bytes of shared memory, but metal has 32768"));
}

TEST(Metal, TheCommandWritesThePlanBesideTheSource) {
  const TemporaryFolder folder;
  const std::string kernel = TILEC_SOURCE_DIR "/docs/examples/matmul.py";
  const auto command = [&](std::vector<std::string> words) {
    words.insert(words.begin(), TILEC_BINARY_DIR "/bin/tilec");
    words.insert(words.end(), {kernel, "-DM=256", "-DN=128", "-DK=64", "--target=metal"});
    return Process(words, folder / "errors").wait();
  };
  ASSERT_EQ(command({"compile", "-o", folder / "k.metal"}), 0);
  EXPECT_THAT(read_file(folder / "k.metal"), HasSubstr("kernel void matmul_kernel("));
  EXPECT_THAT(read_file(folder / "k.plan.json"), HasSubstr(R"({"launch":"matmul_kernel","grid":[1,2,1],)"));
  EXPECT_EQ(command({"run"}), 69);
  EXPECT_THAT(read_file(folder / "errors"), HasSubstr("through PyTorch"));
}

TEST(Metal, ThereIsNoDeviceAndNoCompiler) {
  const Module module = load_for("metal", kernel_of("X: T.Tensor((64,), 'float32')", 64, "X[tx] = 1"));
  EXPECT_THROW(compile(module, kMetal), Unavailable);
  EXPECT_THROW(build(module, Artifact::Binary, kMetal), Unavailable);
}

}  // namespace
}  // namespace tilec::testing
