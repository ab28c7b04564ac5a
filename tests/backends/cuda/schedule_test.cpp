// Each test runs the lowered kernel on the simulator first, and then reads its schedule from the remarks.

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

CompileOptions hopper(const char* option = nullptr) {
  CompileOptions options{.target = "cuda:sm_90a"};
  if (option != nullptr) options.pass_configs.set(option, make_bool(true));
  return options;
}

std::string schedule_of(const Module& module, const CompileOptions& options = hopper()) {
  const Lowering lowering = lower_with_remarks(module, options);
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module), DType::Float16));
  return lowering.remarks;
}

Module load_example(const std::string& name, const std::string& defines) {
  return load_kernel("docs/examples/" + name + ".py", defines);
}

/// A kernel around `body`, whose lines are indented from column 0.
Module kernel(std::string body, int threads = 128) {
  for (size_t at = body.find('\n'); at != std::string::npos; at = body.find('\n', at + 1)) body.insert(at + 1, 8, ' ');
  return load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 512), "float16"), B: T.Tensor((64, 512), "float16"), Table: T.Tensor((64,), "int32"),
           C: T.Tensor((64, 64), "float32"), D: T.Tensor((64, 640), "float32"), E: T.Tensor((2, 64, 64), "float16")):
    with T.Kernel(1, threads=)" +
                   std::to_string(threads) + R"():
        tx = T.get_thread_binding()
        a = T.alloc_shared((64, 64), "float16")
        b = T.alloc_shared((64, 64), "float16")
        held = T.alloc_fragment((64, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        )" + body + "\n");
}

/// The usual loop, with lines before it, at the start of its body and after it.
Module product(const std::string& before, const std::string& inside, const std::string& after = "") {
  return kernel("steps = T.alloc_var('int32', 8)\n" + before + R"(
T.clear(c)
for k in T.Pipelined(steps, num_stages=2):
    )" + inside +
                R"(
    T.copy(A[0, k * 64], a)
    T.copy(B[0, k * 64], b)
    T.gemm(a, b, c, transpose_B=True)
T.copy(c, C)
)" + after);
}

const std::string kFed = "which a producer fills";

TEST(Producer, FollowsBoundsBarriersAndJumpsThatItCanWorkOut) {
  EXPECT_THAT(schedule_of(product("steps = T.min(T.abs(Table[0]) + 5, 8)", "pass")), HasSubstr(kFed));
  EXPECT_THAT(schedule_of(product("", "T.sync_threads()", "T.sync_threads()")), HasSubstr(kFed));
  EXPECT_THAT(schedule_of(product("if Table[1] > 99: T.thread_return()", "pass")), HasSubstr(kFed));
  EXPECT_THAT(schedule_of(product("", "if k > T.abs(Table[2]) + 3: break")), HasSubstr(kFed));
  EXPECT_THAT(schedule_of(product("", "pass", "T.copy(c, a); T.copy(a, E[0, :, :])")),
              ContainsRegex("'a' has . slots, " + kFed));
}

TEST(Producer, GivesWayToTheEngineAloneWhereItCannot) {
  const auto is_self_fed = [](const std::string& why) {
    return AllOf(HasSubstr(why), Not(HasSubstr(kFed)), HasSubstr("which the copy engine fills"),
                 HasSubstr("gemms run on"));
  };
  EXPECT_THAT(schedule_of(product("if tx > 999: T.thread_return()\nsteps = T.min(tx + 8, 8)", "pass",
                                  "if tx > 5: T.thread_return()\nD[0, tx] = 1")),
              HasSubstr("a return depends on the thread"));
  EXPECT_THAT(schedule_of(product("", "pass"), hopper("tl.disable_warp_specialized")),
              is_self_fed("TL_DISABLE_WARP_SPECIALIZED"));
  EXPECT_THAT(schedule_of(product("", "pass"), hopper("tl.disable_tma_lower")),
              HasSubstr("which asynchronous copies fill"));
}

TEST(Producer, FeedsGemmsThatAreNotAsynchronousToo) {
  EXPECT_THAT(schedule_of(product("", "pass"), hopper("tl.disable_wgmma")),
              AllOf(HasSubstr("cuda.mma"), HasSubstr(kFed)));
}

TEST(Loads, RunAheadOfWritesToTheirTensorOnlyIfNoLaterIterationReadsThose) {
  const auto schedule =
      [](const std::string& shift) {
        return schedule_of(kernel(R"(tile = T.alloc_shared((64, 64), "float32")
for k in T.Pipelined(8, num_stages=2):
    T.copy(D[0, k * 64], tile)
    for i, j in T.Parallel(64, 64):
        D[i, k * 64 + )" + shift + " + j] = tile[j, i] + 1"));
      };
  EXPECT_THAT(schedule("0"), ContainsRegex("'tile' has . slots"));
  EXPECT_THAT(schedule("64"), HasSubstr("the loop may write the part of 'D' that a later iteration reads"));
}

TEST(Loads, OutsideLoopsStartTogetherIfTheirTilesNeedNotShareMemory) {
  const auto waits = [](int columns) {
    const Module module = load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor((2, 32, {0}), "int32"), B: T.Tensor((2, 32, {0}), "int32")):
    with T.Kernel(1, threads=128):
        first = T.alloc_shared((32, {0}), "int32")
        second = T.alloc_shared((32, {0}), "int32")
        T.copy(A[0, :, :], first)
        for i, j in T.Parallel(32, {0}):
            B[0, i, j] = first[31 - i, j] + first[i, j]
        T.copy(A[1, :, :], second)
        for i, j in T.Parallel(32, {0}):
            B[1, i, j] = second[31 - i, j] - second[i, j]
)",
                                                columns));
    const Module lowered = lower(module, {.target = "cuda:sm_80"});
    EXPECT_TRUE(same_results(run_on_samples(lowered), run_on_samples(module)));
    return occurrences(emit_source(lowered, {.target = "cuda:sm_80"}), "cp.async.wait_group");
  };
  EXPECT_EQ(waits(64), 1);
  EXPECT_EQ(waits(768), 2);
}

TEST(Loads, ToFragmentsRunAheadThroughSharedMemoryOrRegisters) {
  EXPECT_THAT(schedule_of(product("", "for i, j in T.Parallel(64, 64): c[i, j] += D[i, k]")),
              HasSubstr("'D_next' is loaded into registers 1 iteration ahead"));
  EXPECT_THAT(
      schedule_of(product("", "T.copy(B[0, k * 64], held)\n    for i, j in T.Parallel(64, 64): c[i, j] += held[i, j]")),
      ContainsRegex("'held_shared' has . slots"));
}

TEST(Order, ATileThatThreadsMakeIsDoubledSoThatItsGemmRunsBesideTheNextOne) {
  const auto schedule = [](const std::string& rounds) {
    return schedule_of(kernel(R"(T.clear(c)
T.clear(b)
for k in T.Pipelined(8, num_stages=2):
    T.copy(A[0, k * 64], a)
    for r in T.serial()" + rounds +
                              R"():
        b[r * 2 + tx // 64, tx % 64] = -B[r * 2 + tx // 64, k * 64 + tx % 64]
    T.gemm(a, b, c, transpose_B=True)
T.copy(c, C))"));
  };
  EXPECT_THAT(schedule("32"), AllOf(HasSubstr("'b' has 2 slots, one to write"),
                                    ContainsRegex("order [0-9]+ of the iteration before, [0-9]+")));
  EXPECT_THAT(schedule("31"), Not(HasSubstr("one to write")));
}

TEST(Examples, KeepTheirFastPaths) {
  const auto stays_in_registers = AllOf(Not(HasSubstr("is converted")), Not(HasSubstr("too many registers")));
  EXPECT_THAT(schedule_of(load_example("attention_backward", "batch=1 heads=1 length=200 dim=128 causal=True")),
              AllOf(stays_in_registers, HasSubstr(kFed), HasSubstr("run in the order"),
                    HasSubstr("atomic: cuda.tma-add"), HasSubstr("'dk' leaves through shared memory")));
  EXPECT_THAT(schedule_of(load_example("decode", "batch=1 heads=1 group=4 length=1000 dim=64")),
              AllOf(stays_in_registers, HasSubstr(kFed), HasSubstr("of the iteration before")));
  EXPECT_THAT(schedule_of(load_example("grouped_matmul", "M=256 N=256 K=256 groups=4")),
              AllOf(HasSubstr(kFed), HasSubstr("gemms run on")));
}

TEST(Parts, CanEachBeSkippedByName) {
  const Module attention =
      load_example("attention", "batch=1 heads=1 length=256 dim=32 block_M=64 block_N=64 threads=128");
  for (const auto& [part, outcome] : {std::pair{"SpecializeWarps", kFed.c_str()},
                                      {"RotateLoops", "of the iteration before"},
                                      {"OverlapGemms", "run in the order"}}) {
    EXPECT_THAT(schedule_of(attention), HasSubstr(outcome));
    EXPECT_THAT(schedule_of(attention, {.target = "cuda:sm_90a", .skip_passes = {part}}), Not(HasSubstr(outcome)));
  }
}

TEST(Handovers, ByHandGetTheSlotsThatTheirLoopAsksFor) {
  const auto schedule = [](const std::string& more) {
    return schedule_of(kernel(R"(full = T.alloc_barrier(128)
empty = T.alloc_barrier(128)
with T.ws(0): T.clear(c)
for k in T.Pipelined(8, num_stages=3):
    with T.ws(1):
        T.barrier_wait(empty, (k + 1) % 2)
        T.tma_copy(A[0:64, k * 64 : k * 64 + 64], a, barrier=full)
        )" + more + R"(
        T.barrier_arrive(full)
    with T.ws(0):
        T.barrier_wait(full, k % 2)
        T.gemm(a, b, c, transpose_B=True)
        T.barrier_arrive(empty)
with T.ws(0): T.copy(c, C))",
                              256));
  };
  EXPECT_THAT(schedule("T.tma_copy(B[0:64, k * 64 : k * 64 + 64], b, barrier=full)"),
              HasSubstr("hand-over have 3 slots"));
  EXPECT_THAT(schedule("T.fill(b, k)"), Not(HasSubstr("hand-over")));
}

TEST(Layouts, AnOperandCanAlsoBeReadInStripsWithNoConversion) {
  const auto schedule = [](const std::string& column) {
    return schedule_of(kernel(R"(strips = T.alloc_fragment((64, 8), "float32")
T.clear(strips)
T.copy(A[0, 0], a); T.copy(B[0, 0], b); T.copy(a, held)
for s in T.serial(T.min(T.abs(Table[0]) + 2, 7)):
    for i, j in T.Parallel(64, 8):
        strips[i, j] += held[i, )" +
                              column + R"(]
T.gemm(held, b, c, clear_accum=True)
T.copy(c, C); T.copy(strips, D[0, 0]))"));
  };
  EXPECT_THAT(schedule("s * 8 + j"), Not(HasSubstr("is converted")));
  EXPECT_THAT(schedule("s * 3 + j"), HasSubstr("is converted"));
}

TEST(Reducers, AreReducedOnceAfterTheirLoops) {
  const auto lowered = [](const std::string& element) {
    const Module module = kernel(R"(total = T.alloc_reducer((4, 4), "float32", replication="all")
T.clear(total)
for k in T.serial(8):
    for p in T.serial(4):
        for i, j in T.Parallel(64, 64):
            total[)" + element + R"(] += D[i, k * 64 + j] * p
T.finalize_reducer(total)
T.copy(total, C[0, 0]))");
    EXPECT_THAT(schedule_of(module),
                AllOf(HasSubstr("partial results for 'total'"), Not(HasSubstr("lives in shared"))));
    const std::string script = lower_with_remarks(module, hopper()).script;
    return script.substr(0, script.rfind("D_flat["));
  };
  for (const char* element : {"p, j // 16", "i % 4, p", "i // 16, (i + j) % 4"})
    EXPECT_THAT(lowered(element), AllOf(Not(HasSubstr("shfl")), Not(HasSubstr("atomic")))) << element;
  // A loop that picks registers by a remainder is unrolled first, so that each copy reduces for itself.
  EXPECT_THAT(lowered("k % 4, (i + j) % 4"), Not(HasSubstr("atomic")));
}

TEST(Stores, ToDisjointPartsOfATensorAreEachStaged) {
  const auto staged = [](const std::string& second) {
    return occurrences(schedule_of(product("", "pass", "T.copy(c, E[0, :, :]); T.copy(c, E[" + second + ", :, :])")),
                       "leaves through shared memory");
  };
  EXPECT_EQ(staged("1"), 2);
  EXPECT_EQ(staged("T.abs(Table[0]) % 2"), 0);
  EXPECT_THAT(schedule_of(product("", "pass",
                                  "for i, j in T.Parallel(64, 64):\n    if i < Table[0] + 40: E[0, i, j] = c[i, j]")),
              HasSubstr("this loop's results leave through shared memory"));
}

TEST(Barriers, AreNotNeededToReadBackAThreadsOwnStore) {
  const auto remarks = [](const std::string& column) {
    return schedule_of(kernel("a[0, tx // 8] = Table[tx // 8]\nif a[0, " + column + "] > 0:\n    D[0, tx] = 1"));
  };
  EXPECT_THAT(remarks("tx // 8"), Not(HasSubstr("barrier")));
  EXPECT_THAT(remarks("15 - tx // 8"), HasSubstr("barrier: 'a' is read"));
}

TEST(Barriers, StandOutsideALoopWhoseIterationsKeepApart) {
  const auto barriers = [](const std::string& row) {
    return occurrences(schedule_of(kernel("T.clear(a)\nfor r in T.serial(32):\n    a[" + row +
                                          ", tx % 64] = r\nT.copy(a, E[0, :, :])")),
                       "is written after other threads wrote");
  };
  const Module apart = kernel("for r in T.serial(32):\n    a[r * 2 + tx // 64, tx % 64] = r\nT.copy(a, E[0, :, :])");
  EXPECT_THAT(schedule_of(apart), Not(HasSubstr("is written after")));
  EXPECT_GE(barriers("r + tx // 64"), 1);
}

}  // namespace
}  // namespace tilec::testing
