// Hand-scheduled kernels: the examples are right, and each kind of mistake planted in them is found.

#include <gmock/gmock.h>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/runtime/fault.h"
#include "tilec/script/load.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

using Defines = std::vector<std::pair<std::string, std::string>>;

const CompileOptions kForHopper{.target = "cuda:sm_90a"};

struct Example {
  std::string name;
  Defines sizes;

  std::string text() const { return read_file(TILEC_SOURCE_DIR "/docs/examples/specialized_" + name + ".py", 1 << 20); }

  Module load(const std::string& source, const Defines& more = {}) const {
    initialize();
    LoadOptions options{.defines = sizes};
    options.defines.insert(options.defines.end(), more.begin(), more.end());
    return load_source(source, options, "k.py").module;
  }
};

const Example kMatmul{"matmul",
                      {{"M", "256"}, {"N", "192"}, {"K", "192"}, {"block_N", "192"}, {"stages", "2"}, {"blocks", "2"}}};
const Example kAttention{"attention",
                         {{"batch", "1"}, {"heads", "1"}, {"length", "120"}, {"dim", "64"}, {"block_N", "32"}}};

/// The last tensor is the output.
void expect_same_output(const Module& by_hand, const Module& plain) {
  EXPECT_TRUE(same_results(run_on_samples(lower_with_remarks(by_hand, kForHopper).module), run_on_samples(plain),
                           DType::Float16));
}

TEST(ByHand, TheGemmAgreesWithThePlainOneAloneAndInPairs) {
  const Module plain = load_kernel("docs/examples/matmul.py", "M=256 N=192 K=192");
  expect_same_output(kMatmul.load(kMatmul.text()), plain);
  const Module paired = kMatmul.load(kMatmul.text(), {{"paired", "True"}});
  expect_same_output(paired, plain);
  EXPECT_THAT(
      emit_source(lower_with_remarks(paired, kForHopper).module, kForHopper),
      AllOf(HasSubstr("__cluster_dims__(2, 1, 1)"), HasSubstr(".multicast::cluster"), Not(HasSubstr("bar.sync"))));
}

TEST(ByHand, AttentionAgreesWithThePlainOne) {
  for (const std::string causal : {"False", "True"}) {
    expect_same_output(kAttention.load(kAttention.text(), {{"causal", causal}}),
                       load_kernel("docs/examples/attention.py", "batch=1 heads=1 length=120 dim=64 causal=" + causal));
  }
}

void expect_stored_whole(const Module& module) {
  EXPECT_TRUE(structural_equal(load_source(to_script(module)).module, module));
  EXPECT_TRUE(structural_equal(load_json(save_json(module)), module));
}

TEST(ByHand, ClustersSparseGemmsAndHandOrderedBuffersPrintAndParse) {
  for (const Module& module :
       {kMatmul.load(kMatmul.text(), {{"paired", "True"}}),
        load_kernel("tests/kernels/tier3/sparse_gemm.py", "M=32 N=32 K=64 dtype=float16 words=int16"),
        load_kernel("tests/kernels/tier3/grid.py", "", "rotate"),
        load_kernel("tests/kernels/tier3/grid.py", "", "dependent"),
        load_kernel("tests/kernels/tier3/foreign.py", "", "helpers")}) {
    expect_stored_whole(module);
    expect_stored_whole(lower_with_remarks(module, kForHopper).module);
  }
}

struct Mistake {
  std::string name;
  const Example* example;
  std::string right;
  std::string wrong;
  std::string fault;
  std::string named_line;  ///< text of a line that the report must show
};

class Planted : public ::testing::TestWithParam<Mistake> {};

TEST_P(Planted, IsFoundWithTheUsersLines) {
  const Mistake& mistake = GetParam();
  std::string source = mistake.example->text();
  const size_t at = source.find(mistake.right);
  ASSERT_NE(at, std::string::npos);
  source.replace(at, mistake.right.size(), mistake.wrong);
  const Module lowered = lower_with_remarks(mistake.example->load(source), kForHopper).module;
  EXPECT_THAT([&] { run_on_samples(lowered); },
              ::testing::ThrowsMessage<Fault>(
                  AllOf(HasSubstr(mistake.fault), HasSubstr("k.py:"), HasSubstr(mistake.named_line))));
}

const Mistake kMistakes[] = {
    {"GemmParity", &kMatmul, "consumed[slot], step // stages % 2 ^ 1", "consumed[slot], step // stages % 2", "deadlock",
     "T.barrier_wait(consumed[slot]"},
    {"GemmCountTooHigh", &kMatmul, "[team * CONSUMERS // 32]", "[CONSUMERS]", "8 of 256 arrivals",
     "T.barrier_wait(consumed[slot]"},
    {"GemmCountTooLow", &kMatmul, "[team * CONSUMERS // 32]", "[4]", "data race", "T.tma_copy("},
    {"GemmMissingWait", &kMatmul, "T.barrier_wait(loaded[slot], step // stages % 2)", "pass", "uninitialised read",
     "T.wgmma_gemm("},
    {"GemmMissingStoreWait", &kMatmul, "T.tma_store_wait(0)", "pass", "data race", "T.tma_copy(c["},
    {"GemmEarlyRelease", &kMatmul, "T.wait_wgmma(1)", "pass", "data race", "T.wgmma_gemm("},
    {"GemmEarlyRead", &kMatmul, "T.wait_wgmma(0)", "pass", "an asynchronous operation owns it", "T.copy(acc["},
    {"GemmMissingFence", &kMatmul, "T.fence_proxy_async()", "pass", "missing proxy fence", "T.copy(acc["},
    {"GemmBytes", &kMatmul, "T.barrier_arrive(loaded[slot])", "T.mbarrier_arrive_expect_tx(loaded[slot], 128)",
     "128 bytes due", "T.barrier_wait(loaded[slot]"},
    {"AttentionParity", &kAttention, "k_loaded[n % stages], n // stages % 2",
     "k_loaded[n % stages], n // stages % 2 ^ 1", "deadlock", "T.barrier_wait(k_loaded"},
    {"AttentionCount", &kAttention, "T.alloc_barrier(CONSUMERS)", "T.alloc_barrier(CONSUMERS + 1)",
     "256 of 257 arrivals", "T.barrier_wait(out_staged"},
    {"AttentionMissingWait", &kAttention, "T.barrier_wait(q_loaded, 0)", "pass", "data race", "T.wgmma_gemm(q"},
    {"AttentionEarlyRelease", &kAttention, "T.wait_wgmma(0)\n                release(v_consumed, n - 1)",
     "release(v_consumed, n - 1); T.wait_wgmma(0)", "data race", "T.tma_copy(V["},
    {"AttentionEarlyRead", &kAttention, "T.wait_wgmma(1)", "T.wait_wgmma(2)", "asynchronous operation",
     "T.wgmma_gemm(q"},
    {"AttentionMissingFence", &kAttention, "T.fence_proxy_async()", "pass", "missing proxy fence", "T.tma_copy(out"},
    {"AttentionBytes", &kAttention, "T.barrier_arrive(q_loaded)", "T.mbarrier_arrive_expect_tx(q_loaded, -256)",
     "-256 bytes due", "T.barrier_wait(q_loaded"},
};

INSTANTIATE_TEST_SUITE_P(ByHand, Planted, ::testing::ValuesIn(kMistakes),
                         [](const auto& test) { return test.param.name; });

TEST(ByHand, ADeadlockSaysWhatEachRoleWaitsFor) {
  std::string source = kMatmul.text();
  source.replace(source.find("[1] * stages"), 3, "[2]");
  const Module lowered = lower_with_remarks(kMatmul.load(source), kForHopper).module;
  EXPECT_THAT([&] { run_on_samples(lowered); },
              ::testing::ThrowsMessage<Fault>(
                  AllOf(HasSubstr("threads 0-255 wait for phase 0 (parity 0) of the mbarrier loaded[0]"),
                        HasSubstr("thread 256 wait"), HasSubstr("consumed[0]"), HasSubstr("thread 288 wait"),
                        HasSubstr("staged[0]"))));
}

std::string refusal_on(const std::string& target, const std::string& body, int threads = 128) {
  const Module module = load_text(fmt::format(R"(
@T.prim_func
def main(A: T.Tensor((64, 64), "float16")):
    with T.Kernel(1, threads={}):
        a = T.alloc_shared((64, 64), "float16")
        {}
)",
                                              threads, body));
  expect_stored_whole(module);
  try {
    lower_with_remarks(module, {.target = target});
  } catch (const Diagnostic& refusal) {
    return refusal.what();
  }
  return "(accepted)";
}

TEST(ByHand, AnInstructionThatTheTargetLacksNamesTheArchitecture) {
  const std::string gemm = "T.wgmma_gemm(a, a, T.alloc_fragment((64, 64), 'float32'))";
  for (const char* target : {"cuda:sm_80", "cuda:sm_120a"})
    EXPECT_THAT(refusal_on(target, gemm), AllOf(HasSubstr("needs sm_90a"), HasSubstr(":7:")));
  EXPECT_THAT(refusal_on("cuda:sm_80", "T.tma_copy(a, A)"), AllOf(HasSubstr("needs sm_90 or later"), HasSubstr(":7:")));
  EXPECT_THAT(refusal_on("cuda:sm_75", "T.async_copy(A, a)"), HasSubstr("needs sm_80 or later"));
  EXPECT_THAT(refusal_on("cuda:sm_89", "T.pdl_sync()"), HasSubstr("needs sm_90 or later"));
}

TEST(ByHand, RegistersThatNoRoleGivesUpAreRefused) {
  EXPECT_THAT(refusal_on("cuda:sm_90a", "T.inc_max_nreg(240)", 384), HasSubstr("ask for 216 more than they give up"));
}

}  // namespace
}  // namespace tilec::testing
