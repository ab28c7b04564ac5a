#include <gmock/gmock.h>

#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/rewrite.h"

namespace tilec::testing {
namespace {

/// The bytes that a float32 tile of 4 x 512 takes, with one more line between its filling and its use.
int64_t bytes_of_tile(const std::string& line) {
  const Module module = load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((4, 500), "bfloat16"), H: T.Tensor((4, 512), "float16"), F: T.Tensor((4, 512), "float32"), B: T.Tensor((4, 512), "float32")):
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((4, 512), "float32")
        held = T.alloc_fragment((4, 512), "float32")
        T.copy(A[0, 0], tile)
        {}
        T.copy(tile, held)
        T.copy(held, B)
)",
                                              line));
  const Module lowered = lower(module, {.target = "cuda:sm_90a"});
  EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module))) << line;
  int64_t bytes = 0;
  for_each<Alloc>(lowered, [&](const Alloc& alloc, const Object&) {
    if (is_shared(alloc.buffer->scope)) bytes += bytes_of(alloc.buffer);
  });
  return bytes;
}

TEST(NarrowSharedTiles, ATileThatOnlyPassesOnHalvesHoldsThem) {
  EXPECT_EQ(bytes_of_tile("pass"), 4096);
  EXPECT_EQ(bytes_of_tile("T.copy(A[0, :256], tile[1, :256])"), 4096);
}

TEST(NarrowSharedTiles, AnyOtherValueKeepsItWide) {
  for (const char* line : {"T.copy(H[0, :], tile[1, :])", "T.copy(F[0, :], tile[1, :])", "T.fill(tile[1, :], 0.1)",
                           "T.cumsum(tile, dim=1)", "T.copy(H[0, :], T.view(tile, (4, 1024), 'float16')[0, :512])"})
    EXPECT_GE(bytes_of_tile(line), 8192) << line;
}

}  // namespace
}  // namespace tilec::testing
