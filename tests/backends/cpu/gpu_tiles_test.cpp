// What makes tiles of a GPU's size quick: each case checks the results, and then that the mechanism was used.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/backends/cpu/native_fixture.h"
#include "tilec/ir/printer.h"

namespace tilec::cpu {
namespace {

using CpuGpuTiles = NativeTest;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string lowered_text(const std::string& text, const char* target = "cpu:avx512bf16") {
  return to_script(lower(kernel_from(text), {.target = target}));
}

std::string assembly_of(const std::string& text, const char* target = "cpu:avx512bf16") {
  return build(kernel_from(text), Artifact::Assembly, {.target = target});
}

/// `settings` binds the tensors' sizes, the tiles', whether B is transposed, and the two types.
std::string tiled_matmul(const std::string& settings) {
  return fmt::format("M, N, K, m, n, k, tb, dtype, acc_type = {}", settings) + R"(
@T.prim_func
def main(A: T.Tensor((M, K), dtype), B: T.Tensor((N, K) if tb else (K, N), dtype), C: T.Tensor((M, N), acc_type)):
  with T.Kernel(T.ceildiv(N, n), T.ceildiv(M, m)) as (bx, by):
    a = T.alloc_shared((m, k), dtype)
    b = T.alloc_shared((n, k) if tb else (k, n), dtype)
    acc = T.alloc_fragment((m, n), acc_type)
    T.fill(acc, by)
    for step in T.Pipelined(T.ceildiv(K, k), num_stages=2):
      T.copy(A[by * m, step * k], a)
      T.copy(B[bx * n, step * k] if tb else B[step * k, bx * n], b)
      T.gemm(a, b, acc, transpose_B=tb)
    T.copy(acc, C[by * m, bx * n])
)";
}

TEST_F(CpuGpuTiles, StepsAndBlocksAreMerged) {
  const std::string text = tiled_matmul("43, 40, 48, 8, 32, 8, False, 'float32', 'float32'");
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), AllOf(HasSubstr("cpu_workers"),
                                        ContainsRegex("cpu_block_product[^#]*A_flat[^#]*False,\\s+6,\\s+32,\\s+48,")));
}

TEST_F(CpuGpuTiles, BlocksWithNarrowStripsWalkDownATensorTogether) {
  const auto summing = [](int rows, int strip) {
    return fmt::format("K, N, n = {}, 16500, {}", rows, strip) + R"(
@T.prim_func
def main(W: T.Tensor((K, N), "int8"), Y: T.Tensor((N,), "int32")):
  with T.Kernel(T.ceildiv(N, n)) as bx:
    sums = T.alloc_fragment((n,), "int32")
    T.fill(sums, bx)
    for k in T.serial(K):
      for j in T.Parallel(n):
        sums[j] += T.cast(W[k, bx * n + j], "int32") * (k + bx)
    T.copy(sums, Y[bx * n])
)";
  };
  expect_agreement(summing(68, 96));
  EXPECT_THAT(lowered_text(summing(68, 96)), ContainsRegex("cpu_prefetch[^#]*k_step \\+ 1"));
  EXPECT_THAT(lowered_text(summing(66, 96)), Not(HasSubstr("cpu_workers")));
  EXPECT_THAT(lowered_text(summing(68, 512)), Not(HasSubstr("cpu_workers")));
}

TEST_F(CpuGpuTiles, PairsOfBfloat16AreTransposedAndMultiplied) {
  const std::string text = tiled_matmul("10, 37, 40, 10, 20, 8, True, 'bfloat16', 'float32'");
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), HasSubstr("cpu_block_transpose"));
  EXPECT_THAT(assembly_of(text), HasSubstr("vdpbf16ps"));
}

TEST_F(CpuGpuTiles, PairsOfIntegersAreMultiplied) {
  const std::string text = tiled_matmul("7, 18, 12, 7, 18, 6, False, 'int8', 'int32'");
  expect_agreement(text);
  EXPECT_THAT(assembly_of(text, "cpu:avx2"), HasSubstr("vpmaddwd"));
}

TEST_F(CpuGpuTiles, OneRowInATallTileTakesDots) {
  const std::string text = tiled_matmul("1, 11, 44, 16, 6, 4, True, 'float16', 'float32'");
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), AllOf(HasSubstr("cpu_block_dots"), Not(HasSubstr("cpu_block_product"))));
}

TEST_F(CpuGpuTiles, RowsOfPaddingStillGetTheirProduct) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((2, 8), "float32"), B: T.Tensor((8, 20), "float32"), C: T.Tensor((16, 20), "float32")):
  with T.Kernel(1):
    T.annotate_safe_value({A: 3.0})
    a = T.alloc_shared((16, 8), "float32")
    b = T.alloc_shared((8, 20), "float32")
    acc = T.alloc_fragment((16, 20), "float32")
    T.copy(C, acc)
    T.copy(A[0, 0], a)
    T.copy(B, b)
    T.gemm(a, b, acc)
    T.copy(acc, C)
)");
}

TEST_F(CpuGpuTiles, ACopyStaysWhereItsSourceChanges) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((64,), "float32"), B: T.Tensor((64,), "float32"), C: T.Tensor((4, 64), "float32")):
  with T.Kernel(1):
    old = T.alloc_shared((64,), "float32")
    sums = T.alloc_fragment((64,), "float32")
    before = T.alloc_fragment((64,), "float32")
    late = T.alloc_shared((16,), "float32")
    T.copy(A, old)
    T.fill(A, 1)
    T.copy(old, sums)
    T.copy(sums, before)
    for i in T.Parallel(64):
      sums[i] += B[i]
    for i in T.Parallel(64):
      C[0, i] = sums[i] * before[i]
    for step in T.serial(1, 4):
      if step > 1:
        T.copy(late, C[step, 0:16])
      T.copy(B[step * 16], late)
)");
}

TEST_F(CpuGpuTiles, BlocksThatRunTogetherKeepTheirOwnCounters) {
  const std::string text = R"(
@T.prim_func
def main(A: T.Tensor((40, 64), "float32"), B: T.Tensor((64, 32), "float32"), Skip: T.Tensor((5,), "int32"),
         C: T.Tensor((40, 32), "float32")):
  with T.Kernel(5) as bx:
    a = T.alloc_shared((8, 32), "float32")
    b = T.alloc_shared((32, 32), "float32")
    acc = T.alloc_fragment((8, 32), "float32")
    taken = T.alloc_var("int32", 0)
    steps = T.alloc_var("int32", 0)
    skip = Skip[bx]
    T.clear(acc)
    for k in T.serial(2):
      T.copy(A[bx * 8, k * 32], a)
      T.copy(B[k * 32, 0], b)
      T.gemm(a, b, acc)
      steps += 1
      if skip < k:
        taken += 1
    for i, j in T.Parallel(8, 32):
      C[bx * 8 + i, j] = acc[i, j] + taken * 100 + steps * 1000
)";
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), HasSubstr("cpu_workers"));
}

/// `loops` sums W @ X into `sums`, for the 24 rows from `first` on.
std::string gemv(const std::string& loops) {
  return R"(
@T.prim_func
def main(W: T.Tensor((40, 150), "float32"), X: T.Tensor((150,), "float32"), Y: T.Tensor((40,), "float32")):
  with T.Kernel(2) as bx:
    first = bx * 24
    sums = T.alloc_fragment((24,), "float32"))" +
         loops + "    T.copy(sums, Y[first])\n";
}

TEST_F(CpuGpuTiles, AReducerIsReducedOnceAndItsProductsAreFused) {
  const std::string text = gemv(R"(
    total = T.alloc_reducer((24,), "float32")
    T.clear(total)
    for k in T.serial(3):
      for i, j in T.Parallel(24, 64):
        total[i] += W[first + i, k * 64 + j] * X[k * 64 + j]
    T.finalize_reducer(total)
    T.copy(total, sums)
)");
  expect_agreement(text);
  EXPECT_THAT(assembly_of(text), ContainsRegex("vfmadd[0-9]+ps[^\n]*zmm"));
}

TEST_F(CpuGpuTiles, ASerialSumInEachIterationRunsInVectors) {
  const std::string text = gemv(R"(
    for i in T.Parallel(24):
      total = T.alloc_var("float32", 1)
      scale = X[i]
      for k in T.serial(150):
        total += W[first + i, k] * X[k]
      sums[i] = total * scale
)");
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), HasSubstr("cpu_block_transpose"));
  EXPECT_THAT(assembly_of(text), Not(ContainsRegex("vfmadd[0-9]+ss")));
}

TEST_F(CpuGpuTiles, RowsThatShareTheirSumsKeepTheirOrder) {
  expect_agreement(R"(
@T.prim_func
def main(W: T.Tensor((4, 96), "float32"), Y: T.Tensor((8, 32), "float32")):
  with T.Kernel(1):
    sums = T.alloc_shared((8, 32), "float32")
    T.clear(sums)
    for k in T.serial(3):
      for i, j in T.Parallel(4, 32):
        sums[i + k, j] = sums[i + k, j] * 2 + W[i, k * 32 + j]
    T.copy(sums, Y)
)");
}

TEST_F(CpuGpuTiles, FourBitWeightsWidenInRegisters) {
  const std::string text = R"(
@T.prim_func
def main(W: T.Tensor((4, 64), "uint8"), Scales: T.Tensor((4, 8), "float32"), Y: T.Tensor((4, 128), "float32")):
  with T.Kernel(4) as row:
    for j in T.Parallel(128):
      Y[row, j] = T.cast((W[row, j // 2] >> (j % 2 * 4)) & 15, "float32") * Scales[row, (127 - j) // 16]
)";
  expect_agreement(text);
  EXPECT_THAT(assembly_of(text), Not(HasSubstr("pinsrb")));
}

TEST_F(CpuGpuTiles, LoopsReadAlongRows) {
  const std::string text = R"(
@T.prim_func
def main(X: T.Tensor((50, 37), "float16"), Y: T.Tensor((37, 50), "float16"), Z: T.Tensor((50, 37), "float16")):
  with T.Kernel(2) as bx:
    for j, i in T.Parallel(37, 32):
      Y[j, bx * 32 + i] = X[bx * 32 + i, j] + X[bx * 32 + i, j + 1]
    for j, i in T.Parallel(37, 32):
      Z[bx * 32 + i, j] = X[bx * 32 + i, j]
)";
  expect_agreement(text);
  EXPECT_THAT(lowered_text(text), HasSubstr("cpu_block_transpose"));
}

TEST_F(CpuGpuTiles, ATailOfAnyLengthIsOneMaskedVector) {
  const std::string text = R"(
@T.prim_func
def main(X: T.Tensor((9, 80), "float32"), Counts: T.Tensor((9,), "int32"), Y: T.Tensor((9, 80), "float32")):
  with T.Kernel(9) as row:
    for j in T.Parallel(Counts[row] * 9 + 36):
      Y[row, j] = X[row, j] * 3
)";
  expect_agreement(text);
  EXPECT_THAT(assembly_of(text), Not(HasSubstr("vmulss")));
}

}  // namespace
}  // namespace tilec::cpu
