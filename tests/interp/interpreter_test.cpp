#include <cmath>
#include <random>

#include "src/interp/lane_ops.h"
#include "src/ir/arithmetic.h"
#include "tests/interp/kernel_fixture.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Interpreter = KernelTest;

TEST(LaneOps, FastPathsGiveTheBitsOfScalarArithmetic) {
  std::mt19937 random(1);
  const std::vector<uint64_t> edges = {0, 1, 3, 8, 31, 32, 70, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x3F800000};
  for (const DType dtype : {DType::Int32, DType::UInt32, DType::Float32}) {
    for (int code = 0; code <= static_cast<int>(BinaryOp::Ge); ++code) {
      const auto op = static_cast<BinaryOp>(code);
      const bool integer_only =
          op >= BinaryOp::FloorDiv && op <= BinaryOp::Or && op != BinaryOp::Min && op != BinaryOp::Max;
      if (is_float(dtype) ? integer_only : op == BinaryOp::Div) continue;
      for (size_t round = 0; round < 400; ++round) {
        const uint64_t a = round % 2 == 0 ? edges[random() % edges.size()] : random();
        const uint64_t b = round % 3 != 0 ? edges[random() % edges.size()] : random();
        Scalar got{is_comparison(op) ? DType::Bool : dtype};
        interp::apply_binary(op, dtype, interp::Lanes(0, 1), &got.bits, &a, &b);
        const Scalar want = apply(op, {dtype, a}, {dtype, b});
        ASSERT_TRUE(got == want || (std::isnan(got.as_double()) && std::isnan(want.as_double())))
            << code << " " << a << " " << b;
      }
    }
  }
}

TEST_F(Interpreter, SharedMemoryIsOrderedImplicitlyUntilTheFormIsSynced) {
  const Stmts exchange = {store(S, tx, at(A, tx)), store(S, tx, at(S, 127 - tx)), store(B, tx, at(S, tx ^ 1))};
  EXPECT_EQ(run(Form::Thread, exchange), "");
  EXPECT_EQ(result(0), 127);
  EXPECT_THAT(run(Form::Synced, exchange), HasSubstr("race on 'S'"));
  EXPECT_THAT(run(Form::Thread, {Unordered{seq(exchange)}}), HasSubstr("race on 'S'"));
}

TEST_F(Interpreter, LanesOfOneWarpRaceToo) {
  const Stmt write = store(S, tx, at(A, tx));
  EXPECT_THAT(run(Form::Synced, {write, store(B, tx, at(S, tx ^ 1))}),
              AllOf(HasSubstr("thread 0 of block 0 reads S[1]"), HasSubstr("thread 1 of block 0 writes S[1]")));
  EXPECT_EQ(run(Form::Synced, {write, op("sync_warp"), store(B, tx, at(S, tx ^ 1))}), "");
  EXPECT_THAT(run(Form::Synced, {write, op("sync_warp"), store(B, tx, at(S, tx ^ 32))}), HasSubstr("race"));
}

TEST_F(Interpreter, AWriteRacesWithAnyOfManyReaders) {
  const Var value("value", DType::Float32);
  for (const Schedule schedule : {Schedule::Forward, Schedule::Backward}) {
    options.schedule = schedule;
    EXPECT_THAT(
        run(Form::Synced, {store(S, tx, 1), op("sync_threads"), Let{at(S, 0), value},
                           when(tx >= 32, {op("sync_threads", {1, 96}), when(equal(tx, 127), {store(S, 0, 2)})})}),
        HasSubstr("race"));
  }
}

TEST_F(Interpreter, IdenticalStoresAndAtomicsAreNoRace) {
  EXPECT_EQ(run(Form::Synced, {store(S, 0, 5), store(B, tx, at(S, 0))}, 2), "");
  const Stmt add = Atomic{.buffer = B, .value = at(A, tx), .indices = {0}};
  EXPECT_EQ(run(Form::Synced, {add}, 3), "");
  EXPECT_EQ(result(0), 3 * 64 * 129);
  EXPECT_THAT(run(Form::Synced, {add, store(S, tx, at(B, 0))}), HasSubstr("race on 'B'"));
  EXPECT_THAT(run(Form::Tile, {store(B, tx, bx)}, 2), HasSubstr("blocks run in no order"));
}

TEST_F(Interpreter, GlobalAccessesArePaddedUntilBoundsAreExplicit) {
  const Stmts shift = {store(B, tx + 1, at(A, tx - 1) + 0.5)};
  EXPECT_EQ(run(Form::Thread, shift), "");
  EXPECT_EQ(result(1), 0.5);
  EXPECT_THAT(run(Form::Synced, shift), HasSubstr("out of bounds: thread 0 reads A[-1]"));
  EXPECT_THAT(run(Form::Tile, {store(S, tx + 1, 0)}), HasSubstr("thread 127 writes S[128]"));
}

TEST_F(Interpreter, GarbageIsAFaultOnlyWhereItMatters) {
  const Var twice("twice", DType::Float32);
  const Stmt prepare = seq({when(tx < 100, {store(S, tx, 1)}), Let{at(S, tx) * 2, twice}});
  EXPECT_EQ(run(Form::Tile, {prepare, store(B, tx, if_then_else(tx < 100, twice, 0.0))}), "");
  EXPECT_THAT(run(Form::Tile, {prepare, store(B, tx, twice)}), AllOf(HasSubstr("'S'"), HasSubstr("B[100]")));
  EXPECT_THAT(run(Form::Tile, {prepare, when(twice > 0, {store(B, tx, 1)})}), HasSubstr("decides a branch"));
  EXPECT_THAT(run(Form::Tile, {prepare, store(B, cast(DType::Int32, twice), 1)}), HasSubstr("index"));
  EXPECT_THAT(run(Form::Tile, {prepare, when(tx >= 96, {store(B, 0, call("shfl_sync", {twice, 31, 32}))})}),
              HasSubstr("uninitialised"));
}

TEST_F(Interpreter, ThreadsThatPartMeetAgain) {
  const Buffer sum = make_buffer("sum", {1}, DType::Float32, Scope::Local);
  const Stmt loop = repeat(i, 10,
                           {when(equal(i, 1), {Jump{JumpKind::Continue}}), when(i > tx, {Jump{JumpKind::Break}}),
                            store(sum, 0, at(sum, 0) + i)});
  EXPECT_EQ(
      run(Form::Synced, {Alloc{sum}, store(sum, 0, 0), loop, store(B, tx, call("shfl_xor", {at(sum, 0), 1, 32}))}), "");
  EXPECT_EQ(result(2), 2 + 3);
  EXPECT_EQ(result(40), 44);
}

TEST_F(Interpreter, ABarrierThatSomeThreadsMissIsAFaultUnlessTheyReturned) {
  for (const Expr& some : {tx < 64, equal(floormod(tx, 2), 0)}) {
    EXPECT_THAT(run(Form::Synced, {when(some, {op("sync_threads")})}), HasSubstr("divergent barrier"));
    EXPECT_EQ(run(Form::Synced, {when(some, {Jump{JumpKind::Return}}), op("sync_threads")}), "");
  }
}

TEST_F(Interpreter, TileOpsActOnLogicalElementsThroughASharedLayout) {
  BufferNode fields = *make_buffer("tile", {8, 16}, DType::Float32, Scope::Shared);
  fields.shared_layout = {.panel = 8, .chunk = 2, .period = 1, .phases = 4};
  const Buffer tile(fields);
  const Buffer product = make_buffer("product", {8, 8}, DType::Float32, Scope::Fragment);
  const Var j("j");
  const Stmts body = {
      Alloc{tile},
      Alloc{product},
      Parallel{.extents = {8, 16}, .vars = {i, j}, .body = Store{tile, at(A, i * 16 + j), {i, j}}},
      Gemm{
          .a = whole(tile), .b = whole(tile), .c = whole(product), .transpose_b = true, .clear_accum = make_bool(true)},
      Reduce{.op = Combiner::Max, .src = whole(product), .dst = Region({S, {0}, {8}}), .dim = 1, .clear = true},
      Copy{.src = Region({S, {0}, {8}}), .dst = Region({B, {0}, {8}})}};
  EXPECT_EQ(run(Form::Tile, body), "");
  double first_row_by_last = 0;
  for (int k = 1; k <= 16; ++k) first_row_by_last += k * (112 + k);
  EXPECT_EQ(result(0), first_row_by_last);
}

TEST_F(Interpreter, AssertionsFailAndOpaqueOpsAreInconclusive) {
  EXPECT_THAT(run(Form::Tile, {Assert{tx < 120, "too far"}}), HasSubstr("threads 120-127: too far"));
  EXPECT_THROW(run(Form::Tile, {op("call_extern", {make_string("f")})}), Inconclusive);
  options.max_steps = 10000;
  EXPECT_THROW(run(Form::Tile, {While{tx >= 0, store(B, tx, 1)}}), Inconclusive);
}

TEST_F(Interpreter, ReportsWritersAndBankConflictsForChosenBlocks) {
  options.record_writers = options.count_bank_conflicts = true;
  options.run_block = [](int64_t block, int64_t count) { return block == count - 1; };
  const Stmt strided = store(S, tx * 4, 1);
  const Stmt mark = store(B, bx, 1);
  EXPECT_EQ(run(Form::Thread, {when(tx < 32, {strided}), mark}, 5), "");
  EXPECT_FALSE(report.writers[1].at(3));
  EXPECT_TRUE(report.writers[1].at(4).same_as(mark));
  ASSERT_EQ(report.bank_conflicts.size(), 1);
  EXPECT_TRUE(report.bank_conflicts[0].statement.same_as(strided));
  EXPECT_EQ(report.bank_conflicts[0].replays, 3);
}

}  // namespace
}  // namespace tilec::testing
