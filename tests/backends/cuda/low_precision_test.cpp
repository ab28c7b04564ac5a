// Each test runs the lowered kernel on the simulator first, and then pins the instructions that make it fast.

#include <gmock/gmock.h>

#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// The CUDA source of a kernel whose arithmetic is exact, once it has given the same bits as the reference.
std::string exact_source(const std::string& text, const std::string& target = "cuda:sm_90a") {
  const Module module = load_text(text);
  const Module lowered = lower(module, {.target = target});
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
  return emit_source(lowered, {.target = target});
}

/// Converts an expression of `byte`, which takes each of its 256 values, and of the lane `j`.
std::string unpacking(const std::string& byte_type, const std::string& value, const std::string& dtype) {
  return fmt::format(R"(
@T.prim_func
def kernel(Out: T.Tensor((2048,), "{2}")):
    with T.Kernel(1, threads=128):
        codes = T.alloc_shared((2048,), "{0}")
        for j in T.Parallel(2048):
            codes[j] = T.reinterpret(T.cast(j // 8 + j % 8 * 37, "uint8"), "{0}")
        for j in T.Parallel(2048):
            byte = codes[j]
            Out[j] = T.cast({1}, "{2}")
)",
                     byte_type, value, dtype);
}

TEST(Unpacking, SmallIntegersBecomeHalvesWithoutAConversion) {
  for (const auto& [byte_type, value, dtype] : {std::tuple{"uint8", "byte >> j % 2 * 4 & 15", "float16"},
                                                {"int8", "(byte >> j % 4 * 2 & 3) - 2", "bfloat16"},
                                                {"int8", "byte >> 1", "bfloat16"},
                                                {"int8", "byte", "float16"},
                                                {"uint8", "T.cast(byte, 'int32') * 4 + 3", "float16"}}) {
    SCOPED_TRACE(value);
    const std::string source = exact_source(unpacking(byte_type, value, dtype));
    EXPECT_THAT(source, HasSubstr("f16x2"));
    EXPECT_THAT(source, Not(HasSubstr("cvt.")));
  }
}

/// Converts `per_item` fields of each integer of a tensor, which is first copied to a buffer of that scope.
std::string fields(const std::string& item, int per_item, const std::string& shift, const std::string& value,
                   const std::string& dtype, bool in_registers) {
  return fmt::format(R"(
@T.prim_func
def kernel(Out: T.Tensor((64, 8 * {1}), "{4}")):
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        items = T.alloc_{5}((8 if {6} else 512,), "{0}")
        halves = T.alloc_local((8 * {1},), "{4}")
        first = 0 if {6} else tx * 8
        for n in T.unroll(8):
            items[first + n] = T.cast(T.uint32(tx * 8 + n) * 2654435761 >> (24 if "8" in "{0}" else 0), "{0}")
        for j in T.vectorized(8 * {1}):
            bits = items[first + j // {1}] >> T.cast({2}, "{0}")
            halves[j] = T.cast({3}, "{4}")
        for j in T.unroll(8 * {1}):
            Out[tx, j] = halves[j]
)",
                     item, per_item, shift, value, dtype, in_registers ? "local" : "shared", in_registers ? 1 : 0);
}

TEST(Unpacking, FieldsOfOneByteOrWordAreRightWhereverTheyLie) {
  for (const auto& [item, per_item, shift, value] : {std::tuple{"uint8", 2, "j % 2 * 4", "bits & 15"},
                                                     {"int8", 2, "j % 2 * 4", "T.cast(bits & 15, 'int32') - 8"},
                                                     {"uint8", 2, "4 - j % 2 * 4", "bits & 15"},
                                                     {"uint8", 4, "j % 4 * 2", "T.cast(bits & 3, 'int32') - 4"},
                                                     {"uint8", 2, "j % 2 * 3 + 1", "T.cast(bits & 7, 'int32') + 1"},
                                                     {"int8", 2, "j % 2 * 5", "bits & 15"},
                                                     {"int32", 8, "j % 8 // 2 * 4 + j % 2 * 16", "(bits & 15) - 8"},
                                                     {"uint32", 16, "j % 16 // 2 * 2 + j % 2 * 16", "bits & 3"},
                                                     {"int32", 4, "j % 4 // 2 * 7 + j % 2 * 16", "(bits & 63) - 17"},
                                                     {"int32", 2, "14 + j % 2 * 16", "bits & 15"},
                                                     {"int32", 2, "tx % 12 + j % 2 * 16", "bits & 15"}}) {
    for (const char* dtype : {"float16", "bfloat16"}) {
      for (const bool in_registers : {false, true}) {
        SCOPED_TRACE(fmt::format("{} >> {}: {} as {}", item, shift, value, dtype));
        const std::string source = exact_source(fields(item, per_item, shift, value, dtype, in_registers));
        EXPECT_THAT(source, Not(HasSubstr("cvt.")));
        if (per_item >= 8) {
          EXPECT_THAT(source, Not(HasSubstr("__byte_perm")));
        }
      }
    }
  }
}

TEST(Unpacking, IntegersBeyondTheMantissaAreRounded) {
  EXPECT_THAT(exact_source(unpacking("uint8", "byte", "bfloat16")), HasSubstr("cvt."));
  EXPECT_THAT(exact_source(unpacking("int8", "T.cast(byte, 'int32') * 4 + 4", "float16")), HasSubstr("cvt."));
}

TEST(Unpacking, Float8IsWidenedByTheHardwareThatCan) {
  for (const char* byte_type : {"float8_e4m3fn", "float8_e5m2"}) {
    for (const char* dtype : {"float16", "bfloat16", "float32"}) {
      EXPECT_THAT(exact_source(unpacking(byte_type, "byte", dtype)), HasSubstr("cvt.rn.f16x2.e"));
      EXPECT_THAT(exact_source(unpacking(byte_type, "byte", dtype), "cuda:sm_80"), Not(HasSubstr("cvt.rn.f16x2.e")));
    }
  }
}

TEST(Redux, CombinesIntegersThatFillAWarp) {
  for (const char* dtype : {"int32", "uint32"}) {
    for (const char* op : {"sum", "max", "min", "bitand", "bitor", "bitxor"}) {
      for (const int columns : {16, 128, 1000}) {
        const std::string source = exact_source(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((8, {2}), "{0}"), B: T.Tensor((8,), "{0}")):
    with T.Kernel(1, threads=128):
        a = T.alloc_fragment((8, {2}), "{0}")
        b = T.alloc_fragment((8,), "{0}")
        for i, j in T.Parallel(8, {2}):
            a[i, j] = A[i, j] * 123456789 | 1 << i
        T.reduce_{1}(a, b, dim=1)
        T.copy(b, B)
)",
                                                            dtype, op, columns));
        if (columns < 1000) {
          EXPECT_EQ(occurrences(source, "redux.sync"), columns == 16 ? 0 : 1) << op << " " << columns;
        }
      }
    }
  }
}

std::string small_gemm(int m, int n, const std::string& dtype, const std::string& a_scope, int transposes) {
  return fmt::format(R"(
M, N, K, ta, tb = {0}, {1}, 64, {4}, {5}
wide = "int32" if "{2}" == "int8" else "float32"
@T.prim_func
def kernel(A: T.Tensor((K, M) if ta else (M, K), "int8"), B: T.Tensor((N, K) if tb else (K, N), "int8"), C: T.Tensor((M, N), wide)):
    with T.Kernel(1, threads=128):
        a = T.alloc_{3}(A.shape, "{2}")
        b = T.alloc_shared(B.shape, "{2}")
        c = T.alloc_fragment((M, N), wide)
        T.copy(A, a)
        T.copy(B, b)
        T.clear(c)
        for k in T.serial(2):
            T.gemm(a, b, c, transpose_A=ta, transpose_B=tb)
        T.copy(c, C)
)",
                     m, n, dtype, a_scope, transposes % 2 != 0 ? "True" : "False", transposes > 1 ? "True" : "False");
}

TEST(SmallGemms, AnyResultIsPaddedOntoTheTensorCores) {
  int turn = 0;
  for (const auto& [m, n] : {std::pair{1, 64}, {1, 1}, {4, 1}, {8, 24}, {24, 12}, {50, 7}, {64, 4}}) {
    for (const char* dtype : {"float16", "int8", "float8_e4m3fn"}) {
      for (const char* a_scope : {"shared", "fragment"}) {
        SCOPED_TRACE(fmt::format("{} x {} of {} in {}", m, n, dtype, a_scope));
        EXPECT_THAT(exact_source(small_gemm(m, n, dtype, a_scope, (turn + turn / 4) % 4), "cuda:sm_89"),
                    HasSubstr("mma.sync"));
        ++turn;
      }
    }
  }
}

TEST(SmallGemms, AttentionRunsWithOneRowOfQueries) {
  const Module module =
      load_kernel("docs/examples/attention.py", "batch=1 heads=1 length=3 dim=32 block_M=1 block_N=16 threads=64");
  EXPECT_TRUE(
      same_results(run_on_samples(lower(module, {.target = "cuda:sm_80"})), run_on_samples(module), DType::Float16));
}

TEST(SmallGemms, Float32KeepsItsBitsWhereItWouldBePadded) {
  EXPECT_THAT(exact_source(small_gemm(8, 24, "float32", "shared", 0)), Not(HasSubstr("mma.sync")));
}

TEST(SmallGemms, ASwappedGemmIsFedAndStoredLikeAnyOther) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=20 N=256 K=256 block_M=16 block_K=64");
  const Module lowered = lower(module, {.target = "cuda:sm_90a"});
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module), DType::Float16));
  const std::string source = emit_source(lowered, {.target = "cuda:sm_90a"});
  for (const char* instruction : {"m64n16k16", "wgmma.wait_group.sync.aligned 1", "stmatrix_x4_trans"})
    EXPECT_THAT(source, HasSubstr(instruction));
}

TEST(SmallGemms, FewRowsAreSwappedOntoWgmma) {
  for (const int m : {8, 16, 48, 96}) {
    for (const int transposes : {0, 2}) {
      EXPECT_THAT(exact_source(small_gemm(m, 128, "float16", "shared", transposes)),
                  HasSubstr(fmt::format("wgmma.mma_async.sync.aligned.m64n{}k16", m)));
    }
  }
  EXPECT_THAT(exact_source(small_gemm(32, 64, "bfloat16", "shared", 3)), HasSubstr("m64n32k16"));
  EXPECT_THAT(exact_source(small_gemm(16, 64, "int8", "shared", 2)), HasSubstr("m64n16k32"));
  EXPECT_THAT(exact_source(small_gemm(16, 64, "float16", "fragment", 2)), Not(HasSubstr("wgmma")));
}

struct LoweredExample {
  std::string source;
  std::string remarks;
};

/// Their results are checked by tests/docs/example_cases.py.
LoweredExample lowered_example(const std::string& file, const std::string& kernel, const std::string& defines) {
  const CompileOptions hopper{.target = "cuda:sm_90a"};
  const Lowering lowering = lower_with_remarks(load_kernel("docs/examples/" + file + ".py", defines, kernel), hopper);
  return {emit_source(lowering.module, hopper), lowering.remarks};
}

TEST(FastPaths, FourBitWeightsAreUnpackedIntoTheOperandOfWgmma) {
  const LoweredExample gemm = lowered_example("low_precision", "int4_matmul", "M=4096 N=4096 K=4096");
  for (const char* instruction : {"lop3", "mul.f16x2", "tl_wgmma_n128_f32_f16_f16_rn", "stmatrix_x4_trans"})
    EXPECT_THAT(gemm.source, HasSubstr(instruction));
  EXPECT_THAT(gemm.remarks, HasSubstr("'packed' has 4 slots"));
}

TEST(FastPaths, AFragmentThatOnlyTheEndFillsCostsTheLoopNoRegisters) {
  EXPECT_THAT(lowered_example("low_precision", "int4_matmul", "M=4096 N=4096 K=4096 block_M=256 stages=3").remarks,
              HasSubstr("'x' has 3 slots, which a producer fills"));
}

TEST(FastPaths, PackedWeightsAreReadSixteenBytesAtATime) {
  EXPECT_THAT(lowered_example("low_precision", "int4_gemv", "N=4096 K=4096").source,
              HasSubstr("*(const uint4*)&Words["));
}

TEST(FastPaths, AStreamingGridIsLeftTheRegistersOfOneWave) {
  EXPECT_THAT(lowered_example("low_precision", "int4_gemv", "N=28672 K=8192").source,
              HasSubstr("__launch_bounds__(32, 28)"));
  EXPECT_THAT(lowered_example("low_precision", "int4_gemv", "N=65536 K=8192").source,
              HasSubstr("__launch_bounds__(32, 1)"));
}

TEST(FastPaths, ASparseGemmTakesWgmmaWhereItsTilesSuit) {
  const auto source = [](int rows, const char* target) {
    const std::string sizes = fmt::format("M={} N=64 K=128 dtype=float16 words=int16", rows);
    return emit_source(load_kernel("tests/kernels/tier3/sparse_gemm.py", sizes), {.target = target});
  };
  EXPECT_THAT(source(64, "cuda:sm_90a"), HasSubstr("wgmma.mma_async.sp."));
  EXPECT_THAT(source(32, "cuda:sm_90a"), HasSubstr("mma.sp.sync"));
  EXPECT_THAT(source(64, "cuda:sm_80"), HasSubstr("mma.sp.sync"));
}

TEST(FastPaths, TheExtremesOfHalvesAreFoundInPairs) {
  const Module module = load_kernel("tests/kernels/tier2/half_extremes.py",
                                    "M=16 N=128 dim=1 op=absmax dtype=bfloat16 out_dtype=float32 threads=128");
  EXPECT_THAT(emit_source(module, {.target = "cuda:sm_80"}), HasSubstr("max.bf16x2"));
}

TEST(FastPaths, OnlyALoopThatWaitsForEachOfSeveralProductsIsDoubled) {
  const auto doubled = [](const char* file, const char* kernel, const char* sizes) {
    return occurrences(lowered_example(file, kernel, sizes).source, "#pragma unroll 2");
  };
  EXPECT_EQ(doubled("low_precision", "scaled_matmul", "M=4096 N=4096 K=4096"), 1);
  EXPECT_EQ(doubled("low_precision", "int4_few_rows", "M=16 N=4096 K=4096 threads=256"), 1);
  EXPECT_EQ(doubled("low_precision", "scaled_matmul", "M=4096 N=4096 K=512"), 0);
  EXPECT_EQ(doubled("low_precision", "int4_few_rows", "M=16 N=4096 K=4096 threads=128"), 0);
  EXPECT_EQ(doubled("low_precision", "int4_matmul", "M=4096 N=4096 K=4096"), 0);
}

TEST(FastPaths, ATileOfFewRowsIsSwizzledOnlyIfALoopCrossesThem) {
  EXPECT_THAT(lowered_example("low_precision", "int4_few_rows", "M=16 N=4096 K=4096").remarks,
              HasSubstr("'scales' has 2 slots, which a producer fills"));
  const auto lowered = [](const char* row) {
    return exact_source(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((4, 128), "int32"), B: T.Tensor((4, 128), "int32")):
    with T.Kernel(1, threads=128):
        rows = T.alloc_shared((4, 128), "int32")
        held = T.alloc_fragment((4, 128), "int32")
        T.copy(A, rows)
        for i, j in T.Parallel(4, 128):
            held[i, j] = rows[{}, j]
        T.copy(held, B)
)",
                                    row));
  };
  EXPECT_THAT(lowered("i"), HasSubstr(" ^ "));
  EXPECT_THAT(lowered("2"), Not(HasSubstr(" ^ ")));
}

TEST(FastPaths, TilesThatAreUsedTogetherShareTheirBarriers) {
  const std::string together = lowered_example("low_precision", "int4_few_rows", "M=16 N=4096 K=4096").source;
  EXPECT_THAT(together, HasSubstr("x_barriers"));
  EXPECT_THAT(together, Not(HasSubstr("words_barriers")));
  EXPECT_THAT(together, Not(HasSubstr("scales_barriers")));
  const std::string apart = lowered_example("low_precision", "int4_matmul", "M=4096 N=4096 K=4096").source;
  EXPECT_THAT(apart, HasSubstr("x_barriers"));
  EXPECT_THAT(apart, HasSubstr("packed_barriers"));
}

TEST(FastPaths, BothScalesOfABlockAreLoadedAhead) {
  const std::string remarks = lowered_example("low_precision", "scaled_matmul", "M=4096 N=4096 K=4096").remarks;
  EXPECT_THAT(remarks, HasSubstr("'A_scales_next' is loaded into registers"));
  EXPECT_THAT(remarks, HasSubstr("'B_scales_next' is loaded into registers"));
}

TEST(FastPaths, AFragmentThatIsUpdatedInStripsNeedsNoConversion) {
  const std::string text = R"(
@T.prim_func
def kernel(A: T.Tensor((64, 32), "int8"), B: T.Tensor((2, 128, 32), "int8"), C: T.Tensor((64, 256), "int32")):
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 32), "int8")
        b = T.alloc_shared((128, 32), "int8")
        product = T.alloc_fragment((64, 128), "int32")
        total = T.alloc_fragment((64, 256), "int32")
        T.copy(A, a)
        T.fill(total, 1)
        for strip in T.unroll(2):
            T.copy(B[strip, :, :], b)
            T.gemm(a, b, product, transpose_B=True, clear_accum=True)
            for i, j in T.Parallel(64, 128):
                total[i, {}] += product[i, j]
        T.copy(total, C)
)";
  for (const char* target : {"cuda:sm_90a", "cuda:sm_75"})
    EXPECT_THAT(exact_source(fmt::format(fmt::runtime(text), "strip * 128 + j"), target),
                Not(HasSubstr("total_shared")));
  EXPECT_THAT(exact_source(fmt::format(fmt::runtime(text), "(j * 77 + strip) % 256")), HasSubstr("total_shared"));
}

TEST(FastPaths, PersistentBlocksStageSeveralStoresToOneTensor) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((8192, 256), "float16"), C: T.Tensor((8192, 16384), "float16")):
    with T.Kernel(32, 64, threads=256) as (bx, by):
        a = T.alloc_shared((128, 64), "float16")
        b = T.alloc_shared((256, 64), "float16")
        acc = T.alloc_fragment((128, 256), "float32")
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=3):
            T.copy(A[by * 128, k * 64], a)
            T.copy(A[bx * 256, k * 64], b)
            T.gemm(a, b, acc, transpose_B=True)
        T.copy(acc, C[by * 128, bx * 512])
        T.copy(acc, C[by * 128, bx * 512 + 256])
)");
  const std::string source = emit_source(lower(module, {.target = "cuda:sm_90a"}), {.target = "cuda:sm_90a"});
  EXPECT_THAT(source, HasSubstr("turn * 132"));
  EXPECT_THAT(source, Not(HasSubstr("&C[")));
}

TEST(FastPaths, TwoStoresToOneTensorAreBothWide) {
  EXPECT_EQ(occurrences(lowered_example("layers", "rotary", "tokens=64 heads=32 dim=128").source, "*(uint4*)&Y["), 2);
}

TEST(FastPaths, ARowThatIsReducedStaysInOneWarp) {
  const std::string source = lowered_example("layers", "route", "tokens=64 experts=256").source;
  EXPECT_THAT(source, HasSubstr("redux.sync.min.s32"));
  EXPECT_THAT(source, Not(HasSubstr("partials")));
  EXPECT_THAT(lowered_example("layers", "route", "tokens=64 experts=256 block_M=2").source, HasSubstr("partials"));
}

TEST(WideAccesses, AnIterationStillSeesItsOwnStores) {
  exact_source(R"(
@T.prim_func
def kernel(A: T.Tensor((3, 1024), "int32"), row: T.int32):
    with T.Kernel(1, threads=128):
        for j in T.Parallel(512):
            A[0, j] = A[1, j] + 1
            A[0, 512 + j] = A[0, j] * 2
            A[1, j] = A[0, 512 + j] + A[row - 3, j]
            A[row - 2, j] += 5
)");
}

}  // namespace
}  // namespace tilec::testing
