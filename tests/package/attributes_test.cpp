// Function attributes, from the script to the call.

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"
#include "tilec/driver/jit.h"
#include "tilec/ir/printer.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr std::string_view kConfigs =
    "    T.annotate_pass_configs({tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})\n";
constexpr std::string_view kFlags = "    T.annotate_compile_flags(['--use_fast_math'])\n";
constexpr std::string_view kBody = R"(
    with T.Kernel(1):
        for i in T.Parallel(X.shape[0]):
            Y[i] = T.exp(X[i] * 0.0) + X[i]
)";

/// A kernel with `before` and `after` around its tensors' types, which either returns Y or takes it.
PrimFunc kernel_with(std::string_view before, std::string_view after, bool returns) {
  std::string source = std::string("import tilelang\n@T.prim_func\ndef kernel(X") + (returns ? "" : ", Y") + "):\n";
  source.append(before).append("    X: T.Tensor[[6], T.float32]\n");
  source.append(returns ? "    Y = T.empty([6], T.float32)\n" : "    Y: T.Tensor[[6], T.float32]\n");
  return entry_of(load_text(source.append(after).append(kBody).append(returns ? "    return Y\n" : "")));
}

Tensor ramp(int64_t length) {
  const Tensor x(DType::Float32, {length});
  for (int64_t i = 0; i < length; ++i) x.set(i, Scalar::from_int(DType::Float32, i));
  return x;
}

void expect_incremented(const std::vector<Tensor>& outputs, int64_t length) {
  ASSERT_EQ(outputs.size(), 1);
  ASSERT_EQ(outputs[0].size(), length);
  for (int64_t i = 0; i < length; ++i) EXPECT_EQ(outputs[0].get(i).as_double(), i + 1);
}

const CompileOptions kSimulated{.target = "cuda:sm_80", .engine = Engine::Sim};

TEST(Attributes, EveryCombinationIsRecordedAndRuns) {
  for (int choice = 0; choice < 16; ++choice) {
    const auto [has_configs, has_flags, comes_first, returns] =
        std::array{(choice & 1) != 0, (choice & 2) != 0, (choice & 4) != 0, (choice & 8) != 0};
    const std::string annotations = std::string(has_configs ? kConfigs : "").append(has_flags ? kFlags : "");
    const PrimFunc func = kernel_with(comes_first ? annotations : "", comes_first ? "" : annotations, returns);
    EXPECT_EQ(static_cast<bool>(func->attrs.get(kPassConfigsAttr)), has_configs);
    EXPECT_EQ(static_cast<bool>(func->attrs.get(kCompileFlagsAttr)), has_flags);
    EXPECT_EQ(to_script(func->attrs.get(kOutIdxAttr)), returns ? "[-1]" : "None");
    CompileOptions options = kSimulated;
    if (!returns) options.out_idx = {{-1}};
    expect_incremented(compile(func, options)({ramp(6)}), 6);
  }
}

TEST(Attributes, OutputsCannotBeNamedTwice) {
  CompileOptions options = kSimulated;
  options.out_idx = {{-1}};
  EXPECT_THAT([&] { compile(kernel_with("", "", true), options); },
              ThrowsMessage<std::exception>(HasSubstr("Out index conflict")));
}

TEST(Attributes, ConfigsAndFlagsReachTheToolchain) {
  const auto ptx = [](std::string_view annotation) {
    return build(make_module(kernel_with(annotation, "", true)), Artifact::Assembly, {.target = "cuda:sm_80"});
  };
  try {
    EXPECT_THAT(ptx(""), Not(HasSubstr("mul.ftz")));
    EXPECT_THAT(ptx(kConfigs), HasSubstr("mul.ftz"));
    EXPECT_THAT(ptx(kFlags), HasSubstr("mul.ftz"));
  } catch (const Unavailable& missing) {
    GTEST_SKIP() << missing.what();
  }
}

TEST(JitKernel, CompilesOnceForEachSpecialisation) {
  const ScratchFolder folder;
  for (const auto& [size, expected] : {std::pair{"T.const('N')", 2}, {"T.dynamic('N')", 1}}) {
    std::string source =
        std::string("import tilelang\nimport tilelang.language as T\n@tilelang.jit\ndef kernel(X):\n    N = ") + size;
    source.append("\n    X: T.Tensor[[N], T.float32]\n    Y = T.empty([N], T.float32)\n")
        .append(kConfigs)
        .append(kBody)
        .append("    return Y\n");
    const JitKernel kernel(folder.write("kernel.py", source), {}, kSimulated);
    for (const int64_t length : {5, 300, 5}) expect_incremented(kernel({{"X", ramp(length)}}), length);
    EXPECT_EQ(kernel.specializations(), expected);
    EXPECT_THROW(kernel({{"X", ramp(5)}, {"Z", ramp(5)}}), Diagnostic);
  }
}

}  // namespace
}  // namespace tilec::testing
