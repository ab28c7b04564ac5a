// After every pass of every pipeline, each Tier 1 kernel verifies, parses back equal and computes the same.

#include <filesystem>

#include "tests/common/kernel_runs.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/ir/verifier.h"
#include "tilec/script/load.h"

namespace tilec::testing {
namespace {

struct Sample {
  const char* file;
  const char* defines;
  DType narrowest = DType::Float32;
  const char* kernel = "kernel";
};

constexpr Sample kSamples[] = {
    {"batched_matmul", "batch=2 M=70 N=40 K=56"},
    {"dot_product", "N=1234 blocks=3 threads=64"},
    {"dynamic_shapes", ""},
    {"eager_annotations", "M=37 N=72"},
    {"flash_attention", "batch=1 heads=1 seq_q=75 seq_kv=101 dim=32 causal=True", DType::Float16},
    {"gemv", "M=37 K=200"},
    {"grouped_query_attention", "batch=1 seq=41 heads=2 kv_heads=1 dim=32", DType::Float16},
    {"layer_norm", "M=21 N=100 width=128"},
    {"macros", "M=13 N=32"},
    {"matmul_bf16_epilogue", "M=70 N=88 K=72 activation=silu", DType::BFloat16},
    {"matmul_fp16", "M=72 N=136 K=72 tile=(64,128,16) stages=3 trans_A=True trans_B=False policy=col threads=256"},
    {"matmul_fp32", "M=45 N=70 K=37"},
    {"one_block", "", DType::Float32, "squares"},
    {"reduce_columns", "M=101 N=44 dtype=float32"},
    {"reduce_rows", "M=21 N=150"},
    {"rms_norm", "M=11 N=333", DType::Float16},
    {"scalar_parameters", "N=333"},
    {"softmax_online", "M=6 N=300"},
    {"softmax_rows", "M=19 N=77"},
    {"thread_exchange", "rows=2 N=150 threads=192"},
    {"transpose", "M=45 N=136 dtype=float16"},
    {"typed_in_body", ""},
    {"vector_add", "N=1001 dtype=float16"},
};

class StageChecker final : public Instrument {
 public:
  explicit StageChecker(DType narrowest) : narrowest_(narrowest) {}

  void start(const Module& input, const PassContext& /*context*/) override { results_ = check(input); }

  void before(const Pass& /*pass*/, const Module& input) override { input_ = input; }

  void after(const Pass& pass, const PassResult& result) override {
    if (result.module.same_as(input_)) return;
    SCOPED_TRACE("after " + pass.name);
    const Arguments results = check(result.module);
    EXPECT_TRUE(same_results(results, results_, pass.changes_rounding ? narrowest_ : DType::Void));
    results_ = results;
    ++stages;
  }

  int stages = 0;

 private:
  static Arguments check(const Module& module) {
    verify(module);
    const auto mismatch = get_first_structural_mismatch(module, load_source(to_script(module)).module);
    EXPECT_FALSE(mismatch) << mismatch->lhs.text;
    return run_on_samples(module);
  }

  DType narrowest_;
  Module input_;
  Arguments results_;
};

class Stages : public ::testing::TestWithParam<const char*> {};

void check_stages(const std::string& folder, const Sample& sample, const char* target) {
  SCOPED_TRACE(std::string(sample.file) + " " + sample.kernel);
  const Module module = load_kernel("tests/kernels/" + folder + sample.file + ".py", sample.defines, sample.kernel);
  const auto checker = std::make_shared<StageChecker>(sample.narrowest);
  EXPECT_NO_THROW(lower(module, {.target = target, .instruments = {checker}}));
  EXPECT_GE(checker->stages, 4);
}

TEST_P(Stages, KeepTheMeaningAndParseBack) {
  for (const Sample& sample : kSamples) check_stages("tier1/", sample, GetParam());
}

TEST_P(Stages, HoldVectorsAndFourBitValues) {
  for (const Sample& sample :
       {Sample{"vectors", "dtype=float16", DType::Void, "pairs"}, Sample{"vectors", "", DType::Void, "buffers"},
        Sample{"vectors", "", DType::Void, "ramps"}, Sample{"vectors", "", DType::Void, "everywhere"},
        Sample{"four_bit", "dtype=float4_e2m1fn", DType::Void, "arithmetic"},
        Sample{"four_bit", "", DType::Void, "patch"}})
    check_stages("tier2/", sample, GetParam());
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, Stages, ::testing::Values("cpu", "cuda:sm_80", "cuda:sm_90a"));

TEST(Samples, EveryTier1KernelHasASample) {
  for (const auto& entry : std::filesystem::directory_iterator(TILEC_SOURCE_DIR "/tests/kernels/tier1")) {
    if (entry.path().extension() != ".py") continue;
    EXPECT_TRUE(std::ranges::any_of(kSamples, [&](const Sample& sample) { return entry.path().stem() == sample.file; }))
        << entry.path();
  }
}

}  // namespace
}  // namespace tilec::testing
