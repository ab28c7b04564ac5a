// What the library and ahead-of-time objects ask of the CUDA driver.
#include <gmock/gmock.h>

#include <bit>
#include <thread>

#include "tests/common/kernel_runs.h"
#include "tests/common/linked_object.h"
#include "tests/runtime/cuda/mock/mock.h"
#include "tilec/driver/jit.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

constexpr const char* kGemm = R"(
m = T.dynamic("m")
@T.prim_func
def gemm(A: T.Tensor((m, 256), "float16"), B: T.Tensor((256, 128), "float16"), C: T.Tensor((m, 128), "float16")):
    with T.Kernel(T.ceildiv(m, 128), threads=128) as bx:
        a = T.alloc_shared((128, 64), "float16")
        b = T.alloc_shared((64, 128), "float16")
        c = T.alloc_fragment((128, 128), "float32")
        T.clear(c)
        for k in T.Pipelined(4, num_stages=3):
            T.copy(A[bx * 128, k * 64], a)
            T.copy(B[k * 64, 0], b)
            T.gemm(a, b, c)
        T.copy(c, C[bx * 128, 0])
)";

void* pointer(uintptr_t address) { return std::bit_cast<void*>(address); }

Tensor on_gpu(uintptr_t address, Extents shape, DType dtype = DType::Float16, int device = 0) {
  return {
      dtype, std::move(shape), {}, std::shared_ptr<void>(std::shared_ptr<void>(), pointer(address)), {kDLCUDA, device}};
}

Arguments gemm_arguments(uintptr_t a, int64_t m, int device = 0) {
  return {on_gpu(a, {m, 256}, DType::Float16, device), on_gpu(0x2000000, {256, 128}, DType::Float16, device),
          on_gpu(0x3000000, {m, 128}, DType::Float16, device)};
}

class MockCuda : public ::testing::Test {
 protected:
  MockCuda() {
    unsetenv("CUDA_HOME");
    setenv("TILEC_CACHE_DIR", cache.path().c_str(), 1);
    cuCtxSetCurrent(nullptr);
    mock::take_log();
  }

  const testing::ScratchFolder cache;
  const Module gemm = testing::load_text(kGemm);
  void* const stream = pointer(0x55);
};

TEST_F(MockCuda, TensorMapsAreEncodedOnceForEachSetOfArguments) {
  const Kernel kernel = compile(gemm);
  kernel.launch(gemm_arguments(0x1000000, 300), stream);
  const std::vector<std::string> first = mock::take_log();
  EXPECT_THAT(first, Contains(StartsWith("encode 0x1000000 type 6 swizzle 3 line 2, 256 by 64 stride 0, 300 by")));
  EXPECT_THAT(first.back(), AllOf(StartsWith("launch on 0 stream 0x55 grid 3x1x1"), HasSubstr("map of 0x1000000")));

  kernel.launch(gemm_arguments(0x1800000, 300), stream);
  EXPECT_THAT(mock::take_log().back(), AllOf(HasSubstr("map of 0x1800000"), Not(HasSubstr("0x1000000"))));
  kernel.launch(gemm_arguments(0x1000000, 200), stream);
  EXPECT_THAT(mock::take_log(), Contains(HasSubstr("200 by")));
  kernel.launch(gemm_arguments(0x1000000, 300), stream);
  EXPECT_THAT(mock::take_log(), ElementsAre(first.back()));
}

TEST_F(MockCuda, ARememberedLaunchStillNoticesAliasesAndMisalignment) {
  const Kernel kernel = compile(gemm);
  kernel.launch(gemm_arguments(0x1000000, 300));
  mock::take_log();
  EXPECT_THAT([&] { kernel.launch(gemm_arguments(0x3000100, 300)); },
              ThrowsMessage<Diagnostic>(HasSubstr("shares memory")));
  EXPECT_THAT([&] { kernel.launch(gemm_arguments(0x1000001, 300)); },
              ThrowsMessage<Diagnostic>(HasSubstr("'A' is not aligned")));
  kernel.launch(gemm_arguments(0x1000002, 300));
  EXPECT_THAT(mock::take_log().back(),
              AllOf(HasSubstr("0x1000002"), Not(HasSubstr("map of 0x1000002")), HasSubstr("map of 0x2000000")));
}

TEST_F(MockCuda, AnInputThatIsAlsoTheOutputIsCopiedOnTheStream) {
  const Kernel scale = compile(testing::load_kernel("tests/python/kernels.py", "", "scale"));
  const Tensor x = on_gpu(0x1000000, {300}, DType::Float32);
  scale.launch(Arguments{x, Scalar::from_int(DType::Float32, 2), x}, stream);
  EXPECT_THAT(mock::take_log(),
              ElementsAre(HasSubstr("1200"), AllOf(StartsWith("copy 1200 bytes from 0x1000000"), HasSubstr("on 0x55")),
                          StartsWith("launch on 0 stream 0x55"), HasSubstr("0x55")));
  EXPECT_THAT(scale.device().model(), StartsWith("Mock 0, "));
}

TEST_F(MockCuda, ACacheHitLaunchesAlikeAndStillNamesTheLine) {
  compile(gemm).launch(gemm_arguments(0x1000000, 300));
  const std::vector<std::string> compiled = mock::take_log();
  const int compilations = mock::compilations();
  const Kernel cached = compile(gemm);
  cached.launch(gemm_arguments(0x1000000, 300));
  EXPECT_EQ(mock::compilations(), compilations);
  EXPECT_EQ(mock::take_log(), compiled);
  Arguments wrong = gemm_arguments(0x1000000, 300);
  wrong[1] = on_gpu(0x2000000, {256, 64});
  EXPECT_THAT([&] { cached.launch(wrong); },
              ThrowsMessage<Diagnostic>(AllOf(HasSubstr("'B' must"), HasSubstr("def gemm"))));
}

TEST_F(MockCuda, EachDeviceGetsItsOwnCodeAndTheCallersContextIsKept) {
  const JitKernel jit(cache.write("gemm.py", std::string("import tilelang.language as T") + kGemm));
  for (const int device : {1, 0, 1}) {
    void* before = nullptr;
    void* after = nullptr;
    cuDevicePrimaryCtxRetain(&before, 1 - device);
    cuCtxSetCurrent(before);
    const Arguments arguments = gemm_arguments(0x1000000, 300, device);
    jit.kernel_for(arguments).launch(arguments);
    EXPECT_THAT(mock::take_log().back(), StartsWith("launch on " + std::to_string(device)));
    cuCtxGetCurrent(&after);
    EXPECT_EQ(after, before);
  }
  EXPECT_EQ(jit.specializations(), 2);
  EXPECT_THAT([&] { compile(gemm).launch(gemm_arguments(0x1000000, 300, 1)); },
              ThrowsMessage<Diagnostic>(HasSubstr("'A' is on cuda:1, but the kernel runs on cuda:0")));
  EXPECT_THROW(compile(gemm, {.target = "cuda", .device = 2}), Unavailable);
}

TEST_F(MockCuda, AnObjectLaunchesAsTheLibraryDoes) {
  const Kernel kernel = compile(gemm);
  const Kernel general = compile(gemm, {.skip_passes = {"AssumeAlignedArguments"}});
  const testing::LinkedObject object(gemm, {.target = "cuda"});
  const auto call = [&](uintptr_t a, int32_t m) {
    return object(pointer(a), pointer(0x2000000), pointer(0x3000000), m, stream);
  };
  for (const auto& [a, m] : {std::pair{0x1000000, 300}, {0x1000002, 129}, {0x1000000, 0}}) {
    (a % 16 == 0 ? kernel : general).launch(gemm_arguments(a, m), stream);
    const std::vector<std::string> expected = mock::take_log();
    std::thread([&, a = a, m = m] { EXPECT_EQ(call(a, m), 0) << object.error(); }).join();
    EXPECT_EQ(mock::take_log(), expected);
  }
  void* other_gpu = nullptr;
  cuDevicePrimaryCtxRetain(&other_gpu, 1);
  cuCtxSetCurrent(other_gpu);
  EXPECT_EQ(call(0x1000002, 300), 69);
  EXPECT_THAT(object.error(), HasSubstr("cuda:sm_90a"));
  EXPECT_THAT(mock::take_log(), IsEmpty());
}

TEST_F(MockCuda, WorkspacesFollowTheStreamAndAttributesReachTheDriver) {
  const Module lowered = lower(testing::load_kernel("tests/python/kernels.py", "count=64", "reverse_and_double"));
  int launches = 0;
  const Module module = rewrite_bottom_up<Launch>(lowered, [&](Launch launch, const Stmt&) {
    (launches++ == 0 ? launch.cooperative : launch.overlaps_previous) = true;
    return Stmt(std::move(launch));
  });
  const auto expected =
      ElementsAre("allocate 256 on stream 0x55", AllOf(HasSubstr("attribute 2=1:"), HasSubstr("0x77000000")),
                  AllOf(HasSubstr("attribute 6=1:"), HasSubstr("0x77000000")), "free 0x77000000 on stream 0x55");
  const Kernel kernel = compile(module);
  for (int repeat = 0; repeat < 2; ++repeat) {
    kernel.launch(Arguments{on_gpu(0x1000, {64}, DType::Float32), on_gpu(0x2000, {64}, DType::Float32)}, stream);
    EXPECT_THAT(mock::take_log(), expected);
  }
  EXPECT_EQ(testing::LinkedObject(module, {})(pointer(0x1000), pointer(0x2000), stream), 0);
  EXPECT_THAT(mock::take_log(), expected);
}

}  // namespace
}  // namespace tilec
