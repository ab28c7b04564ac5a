// Each test runs the lowered kernel on the simulator first, and then pins the instructions that make it fast.

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Compiled {
  std::string source;
  std::string remarks;
};

Compiled compile_example(const std::string& name, const std::string& defines, const CompileOptions& options,
                         const std::string& kernel = "") {
  const Module module = load_kernel("docs/examples/" + name + ".py", defines, kernel);
  const Lowering lowering = lower_with_remarks(module, options);
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module), DType::Float16));
  return {emit_source(lowering.module, options), lowering.remarks};
}

const CompileOptions kAmpere{.target = "cuda:sm_80"};
const CompileOptions kHopper{.target = "cuda:sm_90a"};

TEST(Ampere, AGemmIsPipelinedWithOneBarrierAndNoGuards) {
  const std::string source = compile_example("matmul", "M=128 N=128 K=128", kAmpere).source;
  for (const char* instruction :
       {"mma.sync.aligned.m16n8k16", "ldmatrix.sync.aligned.m8n8.x4.trans", "cp.async.cg", "cvt.rn.f16x2.f32"}) {
    EXPECT_THAT(source, HasSubstr(instruction));
  }
  EXPECT_EQ(occurrences(source, "__syncthreads()"), 1);
  EXPECT_THAT(source, Not(HasSubstr("or_zeros")));
  EXPECT_THAT(source, Not(HasSubstr("#include")));
}

TEST(Ampere, TheConstantPartOfASharedAddressStandsApart) {
  EXPECT_THAT(compile_example("matmul", "M=128 N=128 K=128", kAmpere).source, HasSubstr("])[mi * 1024]"));
}

TEST(Ampere, UnalignedRowsAreCopiedInPlaceAndARemarkSaysWhy) {
  const Compiled compiled = compile_example("matmul", "M=33 N=35 K=37", kAmpere);
  EXPECT_THAT(compiled.source, Not(HasSubstr("cp.async")));
  EXPECT_THAT(compiled.remarks, HasSubstr("the rows taken from 'A' are not known to be aligned"));
}

TEST(Ampere, StagesGiveWayToTheSharedMemoryBudget) {
  const Compiled compiled = compile_example("matmul", "M=64 N=64 K=512 block_K=128 stages=4", kAmpere);
  EXPECT_THAT(compiled.remarks, HasSubstr("3 stages need too much shared memory"));
  EXPECT_THAT(compiled.source, HasSubstr("cp.async.wait_group 0"));
}

TEST(Ampere, AttentionKeepsItsWeightsInRegisters) {
  const Compiled compiled = compile_example("attention", "batch=1 heads=1 length=128 dim=64 block_N=64", kAmpere);
  EXPECT_THAT(compiled.remarks, Not(HasSubstr("is converted")));
  EXPECT_THAT(compiled.source, HasSubstr("__shfl_xor_sync"));
}

TEST(Ampere, ALoopOverThePartsOfAFragmentNeedsNoConversion) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((32, 64), "float32"), B: T.Tensor((2, 16, 64), "float32")):
    with T.Kernel(1, threads=64):
        tile = T.alloc_fragment((32, 64), "float32")
        T.copy(A, tile)
        for half in range(2):
            for i, j in T.Parallel(16, 64):
                B[half, i, j] = tile[half * 16 + i, j]
)");
  const Lowering lowering = lower_with_remarks(module, kAmpere);
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module)));
  EXPECT_THAT(lowering.remarks, Not(HasSubstr("is converted")));
}

TEST(Ampere, ElementwiseKernelsMoveSixteenBytes) {
  EXPECT_EQ(occurrences(compile_example("streaming", "M=2 N=3000", kAmpere, "add").source, "*(uint4*)"), 3);
}

TEST(Hopper, HalvesAreAddedInPairs) {
  EXPECT_THAT(compile_example("streaming", "M=2 N=3000", kHopper, "add").source, HasSubstr("add.f16x2"));
  EXPECT_THAT(compile_example("streaming", "M=2 N=3000 dtype=bfloat16", kHopper, "add").source,
              HasSubstr("add.bf16x2"));
}

TEST(Hopper, AFragmentFarBeyondTheRegistersIsRefused) {
  EXPECT_THAT([] { lower(load_kernel("docs/examples/streaming.py", "M=1 N=4000000", "softmax"), kHopper); },
              ::testing::ThrowsMessage<Diagnostic>(HasSubstr("'x' would take 62500 bytes in each thread")));
}

TEST(Hopper, AGemmGetsAProducerAndStagedStores) {
  const std::string source =
      compile_example("matmul", "M=136 N=264 K=328 block_N=256 block_K=64 stages=4 threads=256", kHopper).source;
  for (const char* instruction :
       {"wgmma.mma_async.sync.aligned.m64n256k16", "wgmma.wait_group.sync.aligned 1", "setmaxnreg.inc",
        "cp.async.bulk.tensor.2d.shared", "stmatrix", "cp.async.bulk.tensor.2d.global"}) {
    EXPECT_THAT(source, HasSubstr(instruction));
  }
}

TEST(Hopper, DescriptorsThatDifferByWarpgroupComeFromAShuffle) {
  const std::string defines = "M=128 N=128 K=128 threads=";
  EXPECT_THAT(compile_example("matmul", defines + "256", kHopper).source,
              ::testing::ContainsRegex("tl_descriptor\\(a, [^,]*warp >> 2"));
  EXPECT_THAT(compile_example("matmul", defines + "128", kHopper).source, Not(HasSubstr("warp = ")));
}

TEST(Hopper, PersistentBlocksCarryTheirRingsAcrossTiles) {
  const Compiled compiled =
      compile_example("matmul", "M=768 N=768 K=128 block_M=64 block_N=64 block_K=64 stages=8", kHopper);
  EXPECT_THAT(compiled.remarks, HasSubstr("132 persistent blocks"));
  EXPECT_THAT(compiled.remarks, HasSubstr("blocks start in panels"));
}

TEST(Hopper, AttentionOverlapsItsSecondGemm) {
  const Compiled compiled = compile_example("attention", "batch=1 heads=1 length=456 dim=64 causal=True", kHopper);
  EXPECT_THAT(compiled.remarks, HasSubstr("of the iteration before"));
  EXPECT_THAT(compiled.source, HasSubstr("wgmma.wait_group.sync.aligned 1"));
}

TEST(Hopper, AccumulatorsThatWouldSpillGetMoreThreads) {
  EXPECT_THAT(compile_example("attention", "batch=1 heads=1 length=128 dim=128 threads=128 stages=1", kHopper).remarks,
              HasSubstr("256 threads run the block"));
}

TEST(Hopper, OnlyGemmsThatCanOverlapGetMoreThreadsForThat) {
  const std::string defines = "batch=1 heads=1 length=128 dim=128 block_N=64 threads=128";
  EXPECT_THAT(compile_example("attention", defines, kHopper).remarks, HasSubstr("256 threads run the block"));
  EXPECT_THAT(compile_example("attention", defines, {.target = "cuda:sm_80"}).remarks,
              Not(HasSubstr("threads run the block")));
}

TEST(Hopper, EachStepObeysItsSwitch) {
  for (const auto& [key, instruction] : {std::pair{"tl.disable_wgmma", "wgmma"},
                                         {"tl.disable_tma_lower", "bulk.tensor"},
                                         {"tl.disable_warp_specialized", "__launch_bounds__(160"}}) {
    CompileOptions options = kHopper;
    options.pass_configs.set(key, make_bool(true));
    EXPECT_THAT(compile_example("matmul", "M=128 N=128 K=128", options).source, Not(HasSubstr(instruction)));
  }
}

TEST(Hopper, EveryOptimisationCanBeSkipped) {
  for (const Pass& pass : make_pipeline(resolve_target(kHopper.target), kHopper)) {
    if (!pass.skippable || pass.name == "ThreadSync") continue;
    SCOPED_TRACE(pass.name);
    compile_example("attention", "batch=1 heads=1 length=136 dim=32 block_M=64 block_N=64 threads=128",
                    {.target = kHopper.target, .skip_passes = {pass.name}});
  }
}

TEST(Nvrtc, AcceptsTheSourceForEachArchitecture) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=200 N=136 K=72 dtype=bfloat16 block_M=64 block_N=64");
  for (const char* target : {"cuda:sm_75", "cuda:sm_80", "cuda:sm_90a", "cuda:sm_100a", "cuda:sm_120a"}) {
    try {
      EXPECT_TRUE(build(module, Artifact::Binary, {.target = target}).starts_with("\177ELF")) << target;
    } catch (const Unavailable& missing) {
      GTEST_SKIP() << missing.what();
    }
  }
}

}  // namespace
}  // namespace tilec::testing
