#include "src/analysis/dependences.h"

#include "src/analysis/liveness.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/rewrite.h"

namespace tilec::testing {
namespace {

/// A kernel whose one loop has two statements.
struct Pair {
  Module module;
  const Launch* launch = nullptr;
  const For* loop = nullptr;

  Pair(const std::string& first, const std::string& second) {
    module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 1024), "float32"), Rows: T.Tensor((64,), "int32")):
    with T.Kernel(2, threads=32) as bx:
        tx = T.get_thread_binding()
        tile = T.alloc_shared((8, 32), "float32")
        ring = T.alloc_shared((2, 8, 32), "float32")
        held = T.alloc_fragment((8, 32), "float32")
        for k in T.serial(8):
            )" + first +
                       "\n            " + second + "\n");
    for_each<Launch>(module, [&](const Launch& found, const Object&) { launch = &found; });
    for_each<For>(module, [&](const For& found, const Object&) { loop = loop != nullptr ? loop : &found; });
  }

  /// The distances, from 0 to 4, at which the second statement may meet the first.
  std::string distances() const {
    const Uniformity uniformity(*launch);
    const Dependences dependences(loop->body, loop->var, uniformity);
    const Stmts steps = statements_of(loop->body);
    std::string found;
    for (int64_t distance = 0; distance <= 4; ++distance) {
      if (dependences.may_meet(dependences.touches_of(steps.front()), dependences.touches_of(steps.back()),
                               {distance, distance}))
        found += std::to_string(distance);
    }
    return found;
  }

  bool first_overwrites_tile() const {
    Buffer tile;
    for_each<Alloc>(module, [&](const Alloc& alloc, const Object&) { tile = tile ? tile : alloc.buffer; });
    return overwrites(statements_of(loop->body).front(), tile, launch->thread_var, 0, launch->threads);
  }
};

TEST(Dependences, HaveTheDistancesAtWhichRegionsOverlap) {
  const std::string read = "T.copy(A[bx * 8, k * 32], held)";
  EXPECT_EQ(Pair("T.copy(tile, A[bx * 8, k * 32])", read).distances(), "0");
  EXPECT_EQ(Pair("T.copy(tile, A[bx * 8, k * 32 + 64])", read).distances(), "2");
  EXPECT_EQ(Pair("T.copy(tile, A[bx * 8, k * 32 + 40])", read).distances(), "12");
  EXPECT_EQ(Pair("T.copy(tile, A[bx * 8 + 8, k * 32])", read).distances(), "");
  EXPECT_EQ(Pair("for j in T.Parallel(32): A[bx * 8 + 7, k * 32 + 127 - j] = 0", read).distances(), "3");
  EXPECT_EQ(Pair("T.copy(tile, A[0, 480 - k * 32])", "T.copy(A[0, 512 - k * 32], held)").distances(), "1");
  EXPECT_EQ(Pair("T.copy(A[bx * 8, k * 32], tile)", read).distances(), "");
}

TEST(Dependences, AreAssumedWhereAPlaceIsNotKnown) {
  EXPECT_EQ(Pair("T.copy(tile, A[0, Rows[k]])", "T.copy(A[0, Rows[k] + 32], held)").distances(), "01234");
  EXPECT_EQ(Pair("A[0, tx] = 0", "A[1, 0] = A[0, tx + 1]").distances(), "01234");
  EXPECT_EQ(Pair("T.copy(tile, A[0, k * 32])", "T.copy(A[0, k * 64], held)").distances(), "01234");
}

TEST(Dependences, TellTheSlotsOfARingApartWithinOneIteration) {
  EXPECT_EQ(Pair("T.copy(tile, ring[k % 2, :, :])", "T.copy(ring[(k + 1) % 2, :, :], held)").distances(), "1234");
  EXPECT_EQ(Pair("T.copy(tile, ring[k % 2, :, :])", "T.copy(ring[(k + 2) % 2, :, :], held)").distances(), "01234");
}

TEST(Liveness, ThreadsOverwriteATileOnlyIfTheyReachEveryElement) {
  const auto covers = [](const std::string& stores) {
    return Pair(stores, "T.copy(tile, held)").first_overwrites_tile();
  };
  EXPECT_TRUE(covers("for r in T.serial(8): tile[7 - r, tx] = A[r, tx]"));
  EXPECT_FALSE(covers("for r in T.serial(7): tile[r, tx] = A[r, tx]"));
  EXPECT_FALSE(covers("for r in T.serial(8): tile[r, tx // 2] = A[r, 0]"));
  EXPECT_FALSE(covers("for r in T.serial(8): tile[r, tx] += A[r, tx]"));
}

}  // namespace
}  // namespace tilec::testing
