// How tiles come in and sums go out. Each test runs the lowered kernel on the simulator before it looks at the code.

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct Checked {
  std::string source;
  std::string remarks;
};

Checked checked(const Module& module, const std::string& target = "cuda:sm_90a") {
  const Lowering lowering = lower_with_remarks(module, {.target = target});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module), DType::Float16));
  return {emit_source(lowering.module, {.target = target}), lowering.remarks};
}

/// A product of 64 x 256 by 256 x 64, with the loop, the load of `a` and the end given as lines of the kernel.
struct Product {
  std::string loop = "T.Pipelined(8, num_stages=2)";
  std::string load = "T.copy(A[0, k * 32], a)";
  std::string left = "a";
  std::string end = "T.copy(c, C)";
  std::string dtype = "float32";

  Module module() const {
    return load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 256), "float16"), B: T.Tensor((256, 64), "float16"), Rows: T.Tensor((64,), "int32"),
           C: T.Tensor((64, 64), ")" +
                     dtype + R"(")):
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 32), "float16")
        b = T.alloc_shared((32, 64), "float16")
        once = T.alloc_shared((64, 64), "float16")
        held = T.alloc_fragment((64, 32), "float16")
        staged = T.alloc_shared((64, 64), C.dtype)
        c = T.alloc_fragment((64, 64), "float32")
        T.clear(c)
        for k in )" + loop +
                     ":\n            " + load + R"(
            T.copy(B[k * 32, 0], b)
            T.gemm()" +
                     left + ", b, c)\n        " + end + "\n");
  }
};

TEST(Rings, ThreadsFenceTheirReadsBeforeGivingASlotBack) {
  const auto fences = [](const Product& product) {
    return occurrences(checked(product.module()).source, "fence.proxy");
  };
  EXPECT_EQ(fences({.load = "T.copy(A[0, k * 32], a); T.copy(a, held)", .left = "held"}), fences({}) + 1);
  const std::string read_once = "T.copy(B[0, 0], once); T.copy(once, c); T.copy(c, C)";
  EXPECT_EQ(fences({.end = read_once}), fences({}));
}

TEST(Rings, AResultTakesTheMemoryOfARingThatIsDone) {
  const Product product{.end = "T.copy(c, staged); T.copy(staged, C)", .dtype = "float16"};
  const int slots = 8;
  const int ring_bytes = slots * (64 * 32 * 2);
  const int barrier_bytes = 2 * slots * 8;
  EXPECT_THAT(checked(product.module()).remarks,
              HasSubstr("take " + std::to_string(2 * ring_bytes + barrier_bytes) + " bytes"));
}

TEST(Rings, GetMoreSlotsOnlyWhereThatCostsNoResidentBlock) {
  const auto remarks = [](const std::string& sizes) {
    const Module module = load_kernel("docs/examples/matmul.py", "K=1024 stages=2 block_M=128 block_N=128 " + sizes);
    return lower_with_remarks(module, {.target = "cuda:sm_90a"}).remarks;
  };
  EXPECT_THAT(remarks("M=1024 N=1024"), HasSubstr("'a' has 8 slots"));
  EXPECT_THAT(remarks("M=8192 N=8192"), HasSubstr("'a' has 4 slots"));
}

TEST(Rings, ALongSerialLoopIsFedToo) {
  EXPECT_THAT(checked(Product{.loop = "range(8)"}.module()).source, HasSubstr("cp.async.bulk.tensor"));
  EXPECT_THAT(checked(Product{.loop = "range(2)"}.module()).source, Not(HasSubstr("cp.async.bulk.tensor")));
}

TEST(Gathers, RunAheadIfTheyReadAlignedRuns) {
  const auto gather = [](const std::string& value) {
    return Product{.load = "for i, j in T.Parallel(64, 32): a[i, j] = " + value}.module();
  };
  for (const char* value :
       {"A[Rows[i], k * 32 + j]", "T.if_then_else(Rows[i] > k, A[63 - i, k * 32 + j], T.float16(0))"}) {
    EXPECT_THAT(checked(gather(value), "cuda:sm_80").remarks,
                HasSubstr("'a' has 8 slots, which asynchronous copies fill"))
        << value;
    EXPECT_THAT(checked(gather(value)).source, AllOf(HasSubstr("cp.async.cg"), HasSubstr("cp.async.bulk"))) << value;
  }
  for (const char* value : {"A[Rows[j], k * 32 + j]", "A[i, k * 32 + j + Rows[i]]", "A[i, k * 32 + 31 - j]",
                            "T.if_then_else(j != 5, A[i, k * 32 + j], T.float16(0))"}) {
    EXPECT_THAT(checked(gather(value), "cuda:sm_80").remarks, HasSubstr("does not read aligned runs")) << value;
  }
}

TEST(Atomics, AreAsWideAsTheElementsThatAThreadHolds) {
  const std::string staged = "T.copy(c, staged); T.atomic_add(C, staged)";
  const auto source = [](const Product& product) { return checked(product.module()).source; };
  EXPECT_THAT(source({.end = "T.atomic_add(C, c)"}), HasSubstr("cp.reduce.async.bulk.tensor"));
  const std::string twice = "T.atomic_add(C, c); T.atomic_add(C, c)";
  EXPECT_THAT(source({.end = twice}), HasSubstr("red.global.add.v2.f32"));
  EXPECT_THAT(source({.end = staged}), HasSubstr("red.global.add.v4.f32"));
  EXPECT_THAT(source({.end = twice, .dtype = "float16"}), HasSubstr("red.global.add.noftz.f16x2"));
  EXPECT_THAT(source({.end = staged, .dtype = "bfloat16"}), HasSubstr("red.global.add.noftz.v4.bf16x2"));
  EXPECT_THAT(source({.end = "T.atomic_add(C, c, memory_order='release')"}), Not(HasSubstr("red.global.add")));
  EXPECT_THAT(checked(Product{.end = staged}.module(), "cuda:sm_80").source, Not(HasSubstr("red.global.add")));
}

TEST(BlockOrder, CoordinatesAreWorkedOutOnceForEachRole) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((13 * 8, 3 * 64), "float32"), Scale: T.Tensor((13 * 8,), "float32")):
    with T.Kernel(3, 13, threads=32) as (bx, by):
        T.use_swizzle(10)
        for i, j in T.Parallel(8, 64):
            A[by * 8 + i, bx * 64 + j] *= Scale[by * 8 + i]
)");
  EXPECT_EQ(occurrences(checked(module).source, "% tl_smaller"), 1);
}

TEST(Unrolling, ALongLoopKeepsItsMarkWhereANamedValuePicksTheRegister) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((2048,), "float32"), B: T.Tensor((64,), "float32")):
    with T.Kernel(1, threads=1):
        sums = T.alloc_local((64,), "float32")
        for pair in T.unroll(32):
            first = pair * 2
            second = first + 1
            sums[first] = 0
            sums[second] = 0
            for k in T.unroll(16):
                sums[first] += A[pair + k] * A[pair + k + 1] + A[pair + k + 2] * A[pair + k + 3]
                sums[second] += A[pair + k + 4]
        for i in T.unroll(64):
            B[i] = sums[i]
)");
  EXPECT_THAT(checked(module).source, ::testing::ContainsRegex("#pragma unroll\n *for \\(int pair"));
}

TEST(DynamicShapes, AGemmHasNoPathAroundItsLoopAndStoresByTensorCopies) {
  const Module module = load_text(R"(
m, n, depth = T.dynamic("m, n, depth")
@T.prim_func
def kernel(A: T.Tensor((m, depth), "float16"), B: T.Tensor((depth, n), "float16"), C: T.Tensor((m, n), "float16")):
    with T.Kernel(T.ceildiv(n, 64), T.ceildiv(m, 64), threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), "float16")
        b = T.alloc_shared((32, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(depth, 32), num_stages=3):
            T.copy(A[by * 64, k * 32], a)
            T.copy(B[k * 32, bx * 64], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * 64, bx * 64])
)");
  EXPECT_THAT(checked(module).source, AllOf(HasSubstr("} while (++k"), HasSubstr("tl_tma_store_2d(")));
}

TEST(Scans, OfAFewLongLinesUseShuffles) {
  const auto source = [](const std::string& tile) {
    return checked(load_kernel("tests/kernels/tier2/cumsum.py", "M=40 N=150 reverse=True " + tile, "kernel")).source;
  };
  EXPECT_THAT(source("block_M=5 block_N=72"), HasSubstr("__shfl_up_sync"));
  EXPECT_THAT(source("block_M=32"), Not(HasSubstr("__shfl_up_sync")));
}

}  // namespace
}  // namespace tilec::testing
