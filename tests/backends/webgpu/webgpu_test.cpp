#include <thread>

#include "tests/backends/common/target_runs.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr const char* kAddOne = "for i in T.Parallel(5):\n  B[i] = A[4 - i] + 1";

TEST(WebGpu, ATargetNamesFeaturesAndLimits) {
  const Target core = resolve_target("webgpu:subgroups64+core+f16");
  EXPECT_EQ(core.str(), "webgpu:f16+subgroups32+shared16384+threads256+bindings8");
  EXPECT_EQ(resolve_target(core.str()).max_shared_bytes, 16384);
  for (const std::string wrong : {"f32", "f16+", "subgroups3", "shared", "threads0", "bindings8x"})
    EXPECT_THROW(resolve_target("webgpu:" + wrong), UsageError) << wrong;
  EXPECT_NE(resolve_target("auto").kind, "webgpu");
}

TEST(WebGpu, AGemmKeepsItsBlockInRegistersAndLoadsVectors) {
  const Module module = load_kernel("docs/examples/matmul.py", "M=256 N=256 K=64 block_K=16 threads=256 dtype=float32");
  const Lowering lowering = lower_with_remarks(module, {.target = "webgpu:core"});
  EXPECT_THAT(lowering.remarks, HasSubstr("gemm: webgpu.registers"));
  const std::string wgsl = emit_source(lowering.module, {.target = "webgpu:core"});
  EXPECT_EQ(occurrences(wgsl, ": array<vec4<f32>"), 5) << wgsl;
  EXPECT_EQ(occurrences(wgsl, "acc_[63] = fma("), 16);
}

TEST(WebGpu, FeaturesAreUsedOnlyWhereTheTargetHasThem) {
  const Module module =
      load_for("webgpu:core", kernel_of("A: T.Tensor((64,), 'float16')", 64, "A[tx] = T.warp_reduce_max(A[tx])"));
  EXPECT_THAT(emit_source(module, {.target = "webgpu:core"}), Not(HasSubstr("enable")));
  EXPECT_THAT(emit_source(module, {.target = "webgpu:f16+subgroups32"}),
              AllOf(HasSubstr("array<f16>"), HasSubstr("subgroupShuffleXor"), Not(HasSubstr("var<workgroup>"))));
}

TEST(WebGpu, LimitsAreRefusedAtTheLaunch) {
  const std::string two = "A: T.Tensor((64,), 'int32'), B: T.Tensor((64,), 'int32')";
  EXPECT_THAT(refusal_on("webgpu:bindings1", kernel_of(two, 64, "B[tx] = A[tx]")),
              AllOf(HasSubstr("k.py:4"), HasSubstr("uses 2 tensors")));
  EXPECT_THAT(refusal_on("webgpu:core", kernel_of(two, 512, "B[0] = 1")),
              AllOf(HasSubstr("k.py:4"), HasSubstr("512 threads")));
  EXPECT_THAT(refusal_on("webgpu:shared128", kernel_of(two, 64, "B[tx] = T.shfl_xor(A[tx], 1)")),
              AllOf(HasSubstr("k.py:4"), HasSubstr("needs 256 bytes of shared memory")));
}

class WebGpuAdapter : public ::testing::Test {
 protected:
  void SetUp() override {
    initialize();
    try {
      device_ = find_backend("webgpu")->open_device();
    } catch (const Unavailable& missing) {
      GTEST_SKIP() << missing.what();
    }
  }

  static Kernel compiled(const std::string& parameters, const std::string& body, const std::string& target = "webgpu") {
    return compile(load_for(target, kernel_of(parameters, 32, body)), {.target = target, .out_idx = {{-1}}});
  }

  static Tensor counting(int64_t size) {
    const Tensor tensor(DType::Int8, {size});
    for (int64_t n = 0; n < size; ++n) tensor.set(n, Scalar::from_int(DType::Int8, n));
    return tensor;
  }

  static std::vector<int64_t> values_of(const Tensor& tensor) {
    std::vector<int64_t> values(tensor.size());
    for (int64_t n = 0; n < tensor.size(); ++n) values[n] = tensor.get(n).as_int();
    return values;
  }

  std::shared_ptr<Device> device_;
};

TEST_F(WebGpuAdapter, TensorsMayLieOnTheHost) {
  const Kernel kernel = compiled("A: T.Tensor((5,), 'int8'), B: T.Tensor((5,), 'int8')", kAddOne);
  EXPECT_THAT(values_of(kernel({counting(5)})[0]), ::testing::ElementsAre(5, 4, 3, 2, 1));
  const Tensor both = counting(5);
  kernel.launch(Arguments{both, both});
  EXPECT_THAT(values_of(both), ::testing::ElementsAre(5, 4, 3, 2, 1));
}

TEST_F(WebGpuAdapter, ATensorThatOnlyGivesASizeNeedsNoMemory) {
  const Kernel kernel =
      compiled("A: T.Tensor((T.dynamic('n'),), 'int8'), B: T.Tensor((1,), 'int8')", "if tx == 0:\n  B[0] = A.shape[0]");
  EXPECT_EQ(kernel({Tensor(DType::Int8, {77}, {1}, nullptr, kHostDevice)})[0].get(0).as_int(), 77);
}

TEST_F(WebGpuAdapter, TheGapsOfAHostTensorAreLeftAlone) {
  const std::string strided = "T.StridedTensor((5,), (2,), 'int8')";
  const Kernel kernel = compiled("A: " + strided + ", B: " + strided, "for i in T.Parallel(5):\n  A[i], B[i] = 20, 30");
  const Tensor whole = counting(10);
  const auto part = [&](int first) {
    return Tensor(DType::Int8, {5}, {2}, {std::shared_ptr<void>(), static_cast<char*>(whole.data()) + first},
                  kHostDevice);
  };
  kernel.launch(Arguments{part(0), part(1)});
  EXPECT_THAT(values_of(whole), ::testing::ElementsAre(20, 30, 20, 30, 20, 30, 20, 30, 20, 30));
}

TEST_F(WebGpuAdapter, CopiesNeedNotBeWholeWords) {
  const Tensor on_device = device_->upload(counting(9));
  auto* const start = static_cast<char*>(on_device.data());
  device_->copy_to_device(start + 3, counting(2).data(), 2);
  device_->copy_within(start + 6, start + 1, 2, nullptr);
  EXPECT_THAT(values_of(device_->download(on_device)), ::testing::ElementsAre(0, 1, 2, 0, 1, 5, 1, 2, 8));
  EXPECT_THROW(device_->copy_to_device(start + 8, counting(9).data(), 9), Diagnostic);
  EXPECT_THROW(device_->allocate(size_t{1} << 31), Diagnostic);
}

TEST_F(WebGpuAdapter, QueuedCallsFromSeveralCallersKeepTheirOwnScalars) {
  const Kernel kernel = compiled("A: T.Tensor((1,), 'int8'), by: T.int8, B: T.Tensor((1,), 'int8')",
                                 "if tx == 0:\n  B[0] = A[0] * 3 + by");
  const auto work = [&](int first) {
    Tensor value = device_->upload(counting(1));
    int8_t expected = 0;
    for (int by = first; by < first + 100; ++by) {
      value = kernel({value, Scalar::from_int(DType::Int8, by)})[0];
      expected = static_cast<int8_t>(expected * 3 + by);
    }
    EXPECT_EQ(device_->download(value).get(0).as_int(), expected);
  };
  const std::jthread other(work, -70);
  work(1);
}

TEST_F(WebGpuAdapter, ALongLoopIsCompleteOrReported) {
  const Kernel kernel =
      compiled("n: T.int32, B: T.Tensor((32,), 'int32')",
               "x = T.alloc_var('int32', init=0)\nfor i in T.serial(n):\n  x = T.max(x, i)\nB[tx] = x");
  const auto last_of = [&](int trips) {
    return device_->download(kernel({Scalar::from_int(DType::Int32, trips)})[0]).get(0).as_int();
  };
  try {
    EXPECT_EQ(last_of(70000), 69999);
  } catch (const Fault& cut_short) {
    EXPECT_THAT(cut_short.what(), HasSubstr("65,535 iterations"));
  }
  EXPECT_EQ(last_of(1000), 999);
}

TEST_F(WebGpuAdapter, AKernelForWiderSubgroupsIsNotLoaded) {
  if (resolve_target("webgpu").arch.find("subgroups32") != std::string::npos) GTEST_SKIP() << "this adapter has them";
  EXPECT_THAT([] { compiled("B: T.Tensor((32,), 'int32')", "B[tx] = T.shfl_xor(tx, 16)", "webgpu:subgroups32"); },
              ThrowsMessage<Unavailable>(HasSubstr("the kernel is for webgpu:subgroups32")));
}

}  // namespace
}  // namespace tilec::testing
