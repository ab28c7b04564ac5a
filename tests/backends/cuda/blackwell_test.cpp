// None of this has run on a card, so each kernel is held against the reference, and the encodings against CUTLASS.

#include <gmock/gmock.h>

#include "backends/cuda/variants/tcgen05_descriptors.h"
#include "backends/cuda/variants/tensor_tiles.h"
#include "passes/layout/placement.h"
#include "src/support/errors.h"
#include "tests/backends/cuda/cutlass/witness.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/structural.h"
#include "tilec/script/load.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kKernels = "tests/backends/cuda/blackwell_kernels.py";

/// The remarks and the source of a kernel that the simulator finds to agree with `plain`, and that prints and parses.
std::string checked(const Module& module, const Module& plain, const std::string& target = "cuda:sm_100a") {
  const Lowering lowering = lower_with_remarks(module, {.target = target});
  const Arguments wanted = run_on_samples(plain);
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), wanted, DType::Float16));
  EXPECT_TRUE(module.same_as(plain) || same_results(run_on_samples(module), wanted, DType::Float16));
  for (const Module& form : {module, lowering.module})
    EXPECT_TRUE(structural_equal(load_source(to_script(form)).module, form));
  return lowering.remarks + emit_source(lowering.module, {.target = target});
}

std::string example(const std::string& name, const std::string& defines, const std::string& target = "cuda:sm_100a") {
  const Module module = load_kernel("docs/examples/" + name + ".py", defines);
  return checked(module, module, target);
}

std::string by_hand(const std::string& kernel, const std::string& defines = "") {
  return checked(load_kernel(kKernels, defines, kernel), load_kernel(kKernels, defines + " plain=True", kernel));
}

/// A kernel around `body`, whose lines are indented from column 0 and start at line 10.
Module tensor_memory_kernel(std::string body, int threads = 128) {
  for (size_t at = body.find('\n'); at != std::string::npos; at = body.find('\n', at + 1)) body.insert(at + 1, 8, ' ');
  return load_text(fmt::format(R"(@T.prim_func
def kernel(A: T.Tensor((128, 32), "float16"), Out: T.Tensor((128, 512), "float32")):
    with T.Kernel(1, threads={}):
        tx = T.get_thread_binding()
        a = T.alloc_shared((128, 32), "float16")
        c = T.alloc_fragment((128, 128), "float32")
        T.copy(A, a)

        {}
)",
                               threads, body));
}

std::string failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& failure) {
    return failure.what();
  }
  return "(none)";
}

Module lowered(const Module& module) { return lower_with_remarks(module, {.target = "cuda:sm_100a"}).module; }

TEST(Blackwell, AGemmsOwnWarpMultipliesIntoTensorMemory) {
  EXPECT_THAT(example("matmul", "M=100 N=128 K=128"),
              AllOf(HasSubstr("tcgen05.mma.cta_group::1.kind::f16"), HasSubstr("a warp of their own"),
                    Not(HasSubstr("mma.sync"))));
  EXPECT_THAT(
      example("matmul", "M=64 N=64 K=64 block_M=64 block_N=64 stages=0 dtype='float8_e4m3fn' out_dtype='float32'",
              "cuda:sm_103a"),
      HasSubstr("kind::f8f6f4"));
}

// sm_110a has 20 multiprocessors, so a small grid is persistent there.
TEST(Blackwell, PersistentBlocksMultiplyInPairsWhileTheyStore) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=256 N=1408 K=64 block_K=32 stages=8");
  const Lowering lowering = lower_with_remarks(module, {.target = "cuda:sm_110a"});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module), DType::Float16));
  EXPECT_THAT(lowering.remarks, AllOf(HasSubstr("multiply in pairs"), HasSubstr("accumulators have 2 slots")));
}

TEST(Blackwell, AttentionRescalesItsAccumulatorBetweenGemms) {
  for (const char* form : {"causal=True length=128", "length=120 block_M=64"}) {
    EXPECT_THAT(example("attention", fmt::format("batch=1 heads=1 dim=32 block_N=32 {}", form)),
                AllOf(HasSubstr("tl_tcgen05_mma_ss"), HasSubstr("tl_tcgen05_mma_ts"), Not(HasSubstr("mma.sync"))));
  }
}

TEST(Blackwell, AccumulatorsBeyondTheColumnsTakeTurns) {
  const Module module =
      tensor_memory_kernel(R"(d = T.alloc_fragment((128, 128), "float32"); e = T.alloc_fragment((128, 128), "float32")
f = T.alloc_fragment((128, 128), "float32"); g = T.alloc_fragment((128, 128), "float32")
T.fill(g, 1)
for k in T.serial(2):
    T.gemm(a, a, c, transpose_B=True, clear_accum=k == 0); T.gemm(a, a, d, transpose_B=True, clear_accum=True)
    T.gemm(a, a, e, transpose_B=True, clear_accum=k == 0); T.gemm(a, a, f, transpose_B=True, clear_accum=k == 0)
    T.gemm(a, a, g, transpose_B=True)
for i, j in T.Parallel(128, 128):
    Out[i, j] = c[i, j] + 2 * d[i, j] + 3 * e[i, j] + 4 * f[i, j] + 5 * g[i, j]
)");
  EXPECT_THAT(checked(module, module), HasSubstr("only while it is multiplied"));
}

TEST(Blackwell, AnEarlyReturnReleasesTensorMemoryOrDoesWithout) {
  const std::string gemm = "T.gemm(a, a, c, transpose_B=True, clear_accum=True)\nT.copy(c, Out[0, 0])\n";
  const Module together = tensor_memory_kernel(gemm + "if A[0, 0] < 99:\n    T.thread_return()\nOut[0, 200] = 1");
  EXPECT_EQ(occurrences(checked(together, together), "tcgen05.dealloc"), 2);
  const Module apart = tensor_memory_kernel(gemm + "if tx == 3:\n    T.thread_return()\nOut[tx, 200] = 1");
  EXPECT_THAT(checked(apart, apart), AllOf(HasSubstr("some threads return early"), HasSubstr("mma.sync")));
}

TEST(Blackwell, ConsumerCardsLoadByTmaAndMultiplyByWarps) {
  EXPECT_THAT(example("matmul", "M=128 N=128 K=128", "cuda:sm_120"),
              AllOf(HasSubstr("mma.sync"), HasSubstr("tensor.2d.shared::cta.global"), Not(HasSubstr("tcgen05"))));
}

TEST(BlackwellByHand, ProductsChainThroughTensorMemory) {
  for (const char* form : {"", "rows=64", "threads=256", "rows=64 threads=256"})
    EXPECT_THAT(by_hand("chained", form), HasSubstr("tl_tcgen05_mma_ts"));
}

TEST(BlackwellByHand, TwoBlocksMultiplyTogether) {
  EXPECT_THAT(by_hand("paired"), HasSubstr("tcgen05.mma.cta_group::2"));
}

TEST(BlackwellByHand, BlocksTakeOverThoseThatHaveNotStarted) {
  EXPECT_THAT(by_hand("stealing"), HasSubstr("try_cancel"));
}

TEST(BlackwellByHand, RowsAreGatheredAndScattered) {
  for (const char* form : {"", "rows=4 width=32"})
    EXPECT_THAT(by_hand("gathering", form), AllOf(HasSubstr("gather4"), HasSubstr("scatter4")));
}

TEST(BlackwellByHand, BlockScalesAgreeWithScaledOperands) {
  for (const std::string form : {"block=32", "block=32 dtype='float4_e2m1fn'", "block=16 dtype='float4_e2m1fn'"}) {
    const Module plain = load_kernel(kKernels, form, "scaled");
    for (const std::string how : {"tcgen05", "rowmajor", "blockscaled_chunk_kmajor"}) {
      const Module module = load_kernel(kKernels, fmt::format("{} how='{}'", form, how), "scaled");
      EXPECT_THAT(checked(module, plain, how == "tcgen05" ? "cuda:sm_100a" : "cuda:sm_120a"), HasSubstr("block_scale"));
    }
  }
}

constexpr const char* kProduct = R"(t = T.alloc_tmem((128, 128), "float32"); done = T.alloc_barrier(1)
T.tcgen05_gemm(a, a, t, transpose_B=True, clear_accum=True, mbar=done)
)";

TEST(BlackwellMisuse, AReadBeforeTheCommitNamesBothLines) {
  const Module module = tensor_memory_kernel(std::string(kProduct) + "T.copy(t, c)\nT.mbarrier_wait_parity(done, 0)");
  for (const Module& form : {module, lowered(module)}) {
    EXPECT_THAT(failure_of([&] { run_on_samples(form); }),
                AllOf(HasSubstr("data race on 't'"), HasSubstr(":11:"), HasSubstr(":12:")));
  }
}

TEST(BlackwellMisuse, WhatNoInstructionCanDoIsRefusedAtItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"if tx < 64: T.copy(t, c)", "its own quarter of the lanes"},
      {"u = T.alloc_tmem((4, 128, 128), 'float32'); T.clear(u[0, :, :])", "needs 640 columns"},
      {"Out[0, tx] = t[tx, 0]", "reached only by"},
      {"T.deallocate_tmem(t); T.copy(t, c)", "used after T.deallocate_tmem"},
      {"T.tcgen05_mma_arrive(done, arrive_2cta=True)", "needs clusters of two"},
      {"T.tcgen05_gemm(a[:, :8], a[:, :8], t, transpose_B=True, mbar=done)", "not a multiple of 64x8x16"},
      {"T.tcgen05_gemm(a, a, t, mbar=done)", "does not fit the accumulator"},
      {"T.tcgen05_gemm(a, a, c, transpose_B=True, mbar=done)", "T.alloc_tmem"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(failure_of([&, &line = line] { lowered(tensor_memory_kernel(kProduct + line)); }),
                AllOf(HasSubstr(message), HasSubstr(":12:")));
  }
  for (const char* target : {"cuda:sm_90a", "cuda:sm_120a"})
    EXPECT_THAT(failure_of([&] { lower_with_remarks(tensor_memory_kernel(kProduct), {.target = target}); }),
                HasSubstr("needs sm_100a"));
}

TEST(BlackwellMisuse, TheSimulatorChecksTheInstructionsThemselves) {
  const Module right =
      lowered(tensor_memory_kernel(std::string(kProduct) + "T.mbarrier_wait_parity(done, 0)\nT.copy(t, Out[0, 0])"));
  EXPECT_EQ(failure_of([&] { run_on_samples(right); }), "(none)");
  const auto spoiled = [&](const char* op, int arg, int64_t flipped) {
    const Module wrong = rewrite_bottom_up<Call>(right, [&](Call applied, const Expr& unchanged) {
      if (applied.op->name != op) return unchanged;
      if (arg < 0) return call("tcgen05_before_thread_sync", {});
      applied.args[arg] = applied.args[arg] ^ make_int(applied.args[arg].dtype(), flipped);
      return Expr(std::move(applied), unchanged.span());
    });
    return failure_of([&] { run_on_samples(wrong); });
  };
  EXPECT_THAT(spoiled("tcgen05_ld", 2, 32 << 16), AllOf(HasSubstr("but has only lanes"), HasSubstr(":13:")));
  EXPECT_THAT(spoiled("tcgen05_dealloc", -1, 0), HasSubstr("never released"));
  EXPECT_THAT(spoiled("tcgen05_wait_ld", -1, 0), HasSubstr("an asynchronous operation owns it"));
  EXPECT_THAT(spoiled("tcgen05_alloc", 1, 128 ^ 1024), HasSubstr("from 32 to 512 columns"));
  EXPECT_THAT(spoiled("tcgen05_product", 5, int64_t{1} << 46), HasSubstr("not a valid matrix descriptor"));
  EXPECT_THAT(spoiled("tcgen05_product", 6, 1 << 24), HasSubstr("not a valid instruction descriptor"));
}

class Cutlass : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef TILEC_HAS_CUTLASS
    witness = ask_cutlass();
#else
    GTEST_SKIP() << "this needs the CUDA toolkit's headers, and tools/setup/cutlass";
#endif
  }

  Witness witness;
};

TEST_F(Cutlass, ComputesTheSameInstructionDescriptors) {
  ASSERT_FALSE(witness.instructions.empty());
  for (const auto& [a, b, scale, m, n, a_is_mn_major, b_is_mn_major, bits] : witness.instructions)
    ASSERT_EQ(cuda::instruction_descriptor({a, b, m, n, a_is_mn_major, b_is_mn_major, scale}), bits) << name_of(a);
  EXPECT_EQ(witness.scale_byte_1_of_a, 1U << cuda::kScaleByteOfA);
  EXPECT_EQ(witness.scale_byte_1_of_b, 1U << cuda::kScaleByteOfB);
}

TEST_F(Cutlass, ComputesTheMatrixDescriptorsAndLayoutsOfLoweredGemms) {
  ASSERT_FALSE(witness.operands.empty());
  EXPECT_EQ(cuda::operand_descriptor({16, 32, false, 32, 16}), witness.scale_copy);
  for (const Witness::Operand& operand : witness.operands) {
    const std::vector<int64_t> shape{operand.is_mn_major ? operand.depth : operand.lines,
                                     operand.is_mn_major ? operand.lines : operand.depth};
    const Module module = tensor_memory_kernel(
        fmt::format("x = T.alloc_shared((64, {0}), '{1}'); y = T.alloc_shared(({2}, {3}), '{1}'); t = "
                    "T.alloc_tmem((64, {4}), '{5}')\n"
                    "T.tcgen05_gemm(x, y, t, transpose_B={6})",
                    operand.depth, name_of(operand.dtype), shape[0], shape[1], operand.lines,
                    is_int(operand.dtype) ? "int32" : "float32", operand.is_mn_major ? "False" : "True"));
    std::vector<uint64_t> descriptors;
    for_each<Call>(lowered(module), [&](const Call& applied, const Object&) {
      if (applied.op->name == "tcgen05_product")
        descriptors.push_back(scalar_of(applied.args[5]).value_or(Scalar()).bits);
    });
    EXPECT_THAT(descriptors, AllOf(Not(::testing::IsEmpty()), ::testing::Each(operand.bits))) << to_script(module);

    const Buffer tile = make_buffer("y", {shape[0], shape[1]}, operand.dtype, Scope::SharedDynamic);
    const SharedLayout layout = bank_friendly_layout(*tile);
    for (int64_t element = 0; element < std::ssize(operand.offsets); ++element) {
      std::array index{element / operand.depth, element % operand.depth};
      if (operand.is_mn_major) std::swap(index[0], index[1]);
      ASSERT_EQ(layout.offset(shape, index) * bytes_of(operand.dtype), operand.offsets[element]) << to_script(module);
    }
  }
}

TEST_F(Cutlass, PutsRowsOnTheSameLanesAndCellsInTheSameRegisters) {
  for (const std::vector<int>& lanes : {witness.lanes_of_64_rows, witness.lanes_of_128_rows}) {
    const Buffer tile = make_buffer("t", {std::ssize(lanes), 8}, DType::Float32, Scope::TensorMemory);
    for (int row = 0; row < std::ssize(lanes); ++row)
      EXPECT_EQ(constant_of(cuda::tensor_offset({tile, {row, 0}})), lanes[row] << 16);
  }
  ASSERT_FALSE(witness.cells.empty());
  for (const auto& [bits, thread, word, lane, column] : witness.cells) {
    for (const DType dtype : bits == 256 ? std::vector{DType::Float32} : std::vector{DType::Float16, DType::Int8}) {
      const int64_t packed = 4 / bytes_of(dtype);
      EXPECT_EQ(cuda::tensor_copy_layout(128, 64, dtype, {0, 128}).element_at(thread, word * packed),
                (std::vector<int64_t>{lane, column * packed}));
    }
  }
}

}  // namespace
}  // namespace tilec::testing
