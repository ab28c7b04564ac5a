// One tensor as two arguments, and views that overlap or only interleave.
#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"
#include "tests/common/linked_object.h"

namespace tilec {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Each block reads what another writes, if the two are one.
constexpr const char* kReverse = R"(
a, b, c = T.dynamic("a, b, c")
@T.prim_func
def reverse(A: T.StridedTensor((4,), (a,), "float32"), B: T.StridedTensor((4,), (b,), "float32"),
            C: T.StridedTensor((4,), (c,), "float32")):
    with T.Kernel(4, threads=32) as i:
        C[i] = A[3 - i] * 10 + B[i]
)";

class Aliases : public ::testing::Test {
 protected:
  void SetUp() override {
    if (find_backend(resolve_target("cpu").kind)->toolchain_identity().empty()) GTEST_SKIP() << "there is no LLVM";
  }

  Tensor view(int first, int64_t stride) {
    return {DType::Float32, {4}, {stride}, std::shared_ptr<void>(std::shared_ptr<void>(), &values[first]), kHostDevice};
  }

  const Module module = testing::load_text(kReverse);
  std::vector<float> values;
};

TEST_F(Aliases, OneTensorGivesWhatTwoWouldAndOtherOverlapsAreRefused) {
  for (const CompileOptions& options : {CompileOptions{.target = "cpu"},
                                        {.target = "cpu", .engine = Engine::Ref},
                                        {.target = "cuda:sm_80", .engine = Engine::Sim}}) {
    const Kernel kernel = compile(module, options);
    for (int launch = 0; launch < 2; ++launch) {  // the second is replayed
      values = {1, 0, 2, 0, 3, 0, 4, 0, 0, 0};
      kernel.launch(Arguments{view(0, 2), view(0, 2), view(1, 2)});
      EXPECT_THAT(values, ElementsAre(1, 41, 2, 32, 3, 23, 4, 14, 0, 0));
      kernel.launch(Arguments{view(0, 2), view(0, 2), view(0, 2)});
      EXPECT_THAT(values, ElementsAre(41, 41, 32, 32, 23, 23, 14, 14, 0, 0));
      for (const Tensor& output : {view(2, 2), view(3, 1), view(9, 0)}) {
        EXPECT_THAT([&] { kernel.launch(Arguments{view(0, 2), view(0, 2), output}); },
                    ThrowsMessage<Diagnostic>(HasSubstr("the kernel writes 'C', whose argument")));
      }
    }
  }
}

TEST_F(Aliases, AnObjectRefusesEveryOverlap) {
  const testing::LinkedObject reverse(module, {.target = "cpu"});
  values = {1, 0, 2, 0, 3, 0, 4, 0, 0, 0};
  const auto run = [&](int first, int32_t stride) {
    return reverse(values.data(), values.data(), &values[first], 2, 2, stride, static_cast<void*>(nullptr));
  };
  EXPECT_EQ(run(1, 2), 0);
  for (const auto& [first, stride] : {std::pair{0, 2}, {2, 2}, {3, 1}, {9, 0}}) {
    EXPECT_EQ(run(first, stride), 1);
    EXPECT_THAT(reverse.error(), HasSubstr("the kernel writes 'C', whose argument"));
  }
  EXPECT_THAT(values, ElementsAre(1, 41, 2, 32, 3, 23, 4, 14, 0, 0));
}

}  // namespace
}  // namespace tilec
