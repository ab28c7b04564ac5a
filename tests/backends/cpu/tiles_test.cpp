#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/backends/cpu/native_fixture.h"

namespace tilec::cpu {
namespace {

using CpuTiles = NativeTest;
using testing::HasSubstr;
using testing::Not;

/// `settings` binds the tile sizes m, n and k, the two transposes and the two types. The tensors are ragged.
std::string matmul(const std::string& settings) {
  return fmt::format("m, n, k, ta, tb, dtype, acc_type = {}", settings) + R"(
M, N, K = m + 3, n + 5, k + 2
@T.prim_func
def main(A: T.Tensor((K, M) if ta else (M, K), dtype), B: T.Tensor((N, K) if tb else (K, N), dtype),
         C: T.Tensor((M, N), acc_type)):
  with T.Kernel(2, 2) as (bx, by):
    a = T.alloc_shared((k, m) if ta else (m, k), dtype)
    b = T.alloc_shared((n, k) if tb else (k, n), dtype)
    acc = T.alloc_fragment((m, n), acc_type)
    for step in T.serial(2):
      T.copy(A[step * k, by * m] if ta else A[by * m, step * k], a)
      T.copy(B[bx * n, step * k] if tb else B[step * k, bx * n], b)
      T.gemm(a, b, acc, ta, tb, clear_accum=step == 0)
    T.copy(acc, C[by * m, bx * n])
)";
}

TEST_F(CpuTiles, GemmReadsPanelsInPlace) { expect_agreement(matmul("14, 64, 5, False, False, 'float32', 'float32'")); }
TEST_F(CpuTiles, GemmPacksOddWidths) { expect_agreement(matmul("7, 25, 6, True, True, 'float32', 'float32'")); }
TEST_F(CpuTiles, GemmWidensAllThree) { expect_agreement(matmul("6, 17, 8, False, True, 'float16', 'float16'")); }
TEST_F(CpuTiles, GemmOfIntegers) { expect_agreement(matmul("5, 20, 8, True, False, 'int8', 'int32'")); }
TEST_F(CpuTiles, GemmOfDoubles) { expect_agreement(matmul("8, 9, 3, False, False, 'float64', 'float64'")); }

TEST_F(CpuTiles, ReducesAlongEachAxis) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((5, 37), "float32"), Rows: T.Tensor((5,), "float32"), Columns: T.Tensor((37,), "float16")):
  with T.Kernel(1):
    x = T.alloc_fragment((5, 37), "float32")
    rows = T.alloc_fragment((5,), "float32")
    columns = T.alloc_fragment((37,), "float16")
    for i, j in T.Parallel(5, 37):
      x[i, j] = A[i, j] + T.if_then_else(j == 36 - 8 * i, 10 + i, 0)
    T.copy(Rows, rows)
    T.reduce_sum(x, rows, dim=1, clear=False)
    T.copy(rows, Rows)
    T.reduce_absmax(x, columns, dim=0)
    T.copy(columns, Columns)
    for i, j in T.Parallel(5, 37):
      x[i, j] = T.if_then_else(x[i, j] == 0, T.sqrt(x[i, j] - 1), x[i, j])
    T.reduce_max(x, rows, dim=1)
    T.copy(rows, A[0, 0:5])
)");
}

TEST_F(CpuTiles, GuardsHoldAtBothEndsAndForGathers) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((70,), "int16"), Where: T.Tensor((80,), "int8"), B: T.Tensor((3, 75), "int16")):
  with T.Kernel(4) as bx:
    for i in T.Parallel(20):
      B[0, bx * 20 + i] = A[bx * 20 + i - 3]
    for i in T.Parallel(20):
      B[1, 77 - bx * 20 - i] = A[Where[bx * 20 + i] * 20]
    for i in T.Parallel(bx * 7):
      B[2, bx * 25 + i - 20] = A[bx * 2147483600 + i * 1000] + A[i] // Where[i] * (Where[i] != 0)
)");
}

TEST_F(CpuTiles, LanesThatAreAlwaysOutOfBoundsReadZero) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((83, 16), "float32"), B: T.Tensor((99, 32), "float32")):
  with T.Kernel(3) as bx:
    s = T.alloc_shared((33, 16), "float32")
    T.copy(A[bx * 33, 8], s)
    T.copy(s, B[bx * 33, 0])
    T.copy(A[bx * 33, 11], s)
    T.copy(s, B[bx * 33, 16])
)");
}

TEST_F(CpuTiles, ACopyWithinOneTileReadsFirst) {
  expect_agreement(R"(
@T.prim_func
def main(A: T.Tensor((50,), "float32")):
  with T.Kernel(1):
    s = T.alloc_shared((50,), "float32")
    T.copy(A, s)
    T.copy(s[0:47], s[3:50])
    T.copy(s, A)
)");
}

TEST_F(CpuTiles, ATileMayBeLargerThanAStack) {
  const Module module = kernel_from(R"(
@T.prim_func
def main(A: T.Tensor((4,), "float32")):
  with T.Kernel(4) as bx:
    s = T.alloc_shared((4096, 2048), "float32")
    T.fill(s, bx)
    A[bx] = s[4095 - bx, 2047]
)");
  const Tensor result = std::get<Tensor>(results_of(module, small_integers(module), {.target = "cpu"})[0]);
  for (int n = 0; n < 4; ++n) EXPECT_EQ(result.get(n).as_double(), n);
}

TEST_F(CpuTiles, EachArchitectureMultipliesInItsWidestRegisters) {
  const Module module = kernel_from(matmul("12, 64, 8, False, False, 'float32', 'float32'"));
  const auto assembly = [&](const char* target) { return build(module, Artifact::Assembly, {.target = target}); };
  EXPECT_THAT(assembly("cpu:avx512"), testing::ContainsRegex("vfmadd[0-9]+ps[^\n]*zmm"));
  EXPECT_THAT(assembly("cpu:avx2"), AllOf(testing::ContainsRegex("vfmadd[0-9]+ps[^\n]*ymm"), Not(HasSubstr("zmm"))));
  EXPECT_THAT(assembly("cpu:neon"), testing::ContainsRegex("fmla[^\n]*4s"));
  EXPECT_THROW(resolve_target("cpu:z80"), UsageError);
}

}  // namespace
}  // namespace tilec::cpu
