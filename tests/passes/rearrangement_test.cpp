#include <gmock/gmock.h>

#include "src/driver/tuning_records.h"
#include "src/ir/rearrangements.h"
#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Module transposing(int rows, int columns, int threads, const std::string& dtype = "float16",
                   const std::string& scope = "shared") {
  return load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor(({0}, {1}), "float16"), B: T.Tensor(({1}, {0}), "{3}")):
    with T.Kernel(1, threads={2}):
        tile = T.alloc_{4}(({0}, {1}), "float16")
        turned = T.alloc_shared((2, {1}, {0}), "{3}")
        T.copy(A, tile)
        T.transpose(tile, turned[1, :, :])
        T.copy(turned[1, :, :], B)
)",
                               rows, columns, threads, dtype, scope));
}

Module unfolding(int channels, int kernel, int stride, int dilation, int pad) {
  return load_text(fmt::format(R"(
@T.prim_func
def kernel(Image: T.Tensor((2, 7, 9, {}), "float16"), Patches: T.Tensor((160, 96), "float32")):
    with T.Kernel(3, 10, threads=64) as (bx, by):
        tile = T.alloc_shared((16, 32), "float32")
        T.im2col(Image, tile, by, bx, {}, {}, {}, {})
        T.copy(tile, Patches[by * 16, bx * 32])
)",
                               channels, kernel, stride, dilation, pad));
}

/// Its source, once the op, its loop, its text and the lowered program have given the same bits.
std::string checked_source(const Module& module, const std::string& target) {
  const Module lowered = lower(module, {.target = target, .verify = true});
  EXPECT_TRUE(same_results(run_on_samples(without_rearrangements(module)), run_on_samples(module)));
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
  EXPECT_TRUE(structural_equal(load_text(to_script(module)), module));
  return emit_source(lowered, {.target = target});
}

TEST(Rearrangements, HalvesInSharedMemoryAreTransposedByLdmatrix) {
  for (const auto& [rows, columns, threads] : {std::tuple{64, 64, 128}, {128, 32, 256}, {48, 16, 96}, {16, 16, 32}}) {
    for (const char* target : {"cuda:sm_80", "cuda:sm_90a"})
      EXPECT_THAT(checked_source(transposing(rows, columns, threads), target), HasSubstr(".trans.")) << rows;
  }
}

TEST(Rearrangements, AnyOtherTransposeIsALoop) {
  for (const Module& module : {transposing(24, 16, 32), transposing(16, 16, 128), transposing(32, 32, 48),
                               transposing(64, 64, 128, "float32"), transposing(64, 64, 128, "float16", "fragment")})
    EXPECT_THAT(checked_source(module, "cuda:sm_80"), Not(HasSubstr("ldmatrix")));
  for (const char* target : {"cpu", "rocm:gfx942", "metal", "webgpu:portable"})
    checked_source(transposing(32, 64, 64), target);
}

TEST(Rearrangements, PatchesArePaddedAtEveryEdge) {
  for (const Module& module : {unfolding(8, 3, 1, 1, 1), unfolding(5, 3, 2, 2, 3), unfolding(32, 1, 1, 1, 0)}) {
    for (const char* target : {"cuda:sm_90a", "cpu"}) checked_source(module, target);
  }
}

TEST(Rearrangements, TuningRecordsOfTheirLoopsAreStillFound) {
  const auto program_of = [](const Module& module) {
    TuningRecord record;
    record.set_program(module);
    return record.program;
  };
  EXPECT_EQ(program_of(transposing(64, 32, 128, "float32")), "c5dd7ad55c39e969");
  EXPECT_EQ(program_of(unfolding(5, 3, 2, 2, 3)), "225c8243fe6771b3");
}

}  // namespace
}  // namespace tilec::testing
