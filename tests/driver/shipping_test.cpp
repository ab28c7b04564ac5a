// Ahead-of-time objects, the C API and the tuner, on the CPU.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "backends/cpu/runtime/linker.h"
#include "src/support/files.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/linked_object.h"
#include "tilec/c_api.h"
#include "tilec/driver/tune.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

class Shipping : public ::testing::Test {
 protected:
  void SetUp() override {
    if (find_backend(resolve_target("cpu").kind)->toolchain_identity().empty()) GTEST_SKIP() << "there is no LLVM";
  }

  const testing::ScratchFolder folder;
  const CompileOptions cpu{.target = "cpu"};
  void* const no_stream = nullptr;
};

TEST_F(Shipping, AnObjectChecksItsArguments) {
  const testing::LinkedObject scale(testing::load_kernel("tests/python/kernels.py", "", "scale"), cpu);
  EXPECT_THAT(scale.file.header, AllOf(HasSubstr("const float* A,  // float32 (n)"), HasSubstr("float by,"),
                                       HasSubstr("    float* B,"), HasSubstr("int32_t n,\n    void* stream")));
  std::array<float, 6> values{1, 2, 3};
  float* a = values.data();
  EXPECT_EQ(scale(a, 2.0F, a + 3, 3, no_stream), 0);
  EXPECT_THAT(values, ElementsAre(1, 2, 3, 2, 4, 6));
  const auto outcome = [&](void* source, float by, int32_t n) {
    const int status = scale(source, by, a + 3, n, no_stream);
    return fmt::format("{} {}", status, scale.error());
  };
  EXPECT_EQ(outcome(a + 1, 2, 3), "1 the kernel writes 'B', whose argument shares memory with that of 'A'");
  EXPECT_EQ(outcome(nullptr, 2, 3), "1 'A' needs a tensor");
  EXPECT_EQ(outcome(reinterpret_cast<char*>(a) + 1, 2, 1), "1 the argument for 'A' is not aligned to its element size");
  EXPECT_EQ(outcome(a, 2, -1), "1 the shape or strides of 'A' are negative or too large");
  EXPECT_THAT(outcome(a, 13, 3), AllOf(HasSubstr("3 kernels.py:"), HasSubstr("unlucky")));
}

TEST_F(Shipping, AnObjectComputesOnTheHostAsTheInterpreterDoes) {
  const Module module = testing::load_text(R"(
@T.prim_func
def host(Out: T.Tensor((8,), "float64"), a: T.int32, b: T.int32, x: T.float32):
    assert a != 99, "100% \"wrong\""
    quotient = a // b * 1000 + a % b * 10 + T.truncdiv(a, b)
    wrapped = T.cast(a * 70001 * b, "int16") + T.cast(T.cast(a, "uint8") >> 1, "int16")
    saturated = T.cast(x * 1e9, "int32")
    root = T.sqrt(T.abs(x)) / T.max(x, 0.5)
    scratch = T.alloc_global((T.abs(b),), "float64")
    for step in T.serial(1, T.min(T.abs(b), 4)):
        if step != 2:
            with T.Kernel(1, threads=1):
                scratch[step] = step * x
                Out[4 + step] = scratch[step]
    with T.Kernel(1, threads=1):
        Out[0] = quotient
        Out[1] = wrapped
        Out[2] = saturated
        Out[3] = root
)");
  const testing::LinkedObject object(module, cpu);
  for (const auto& [a, b, x] : {std::tuple{7, 2, 1.5F}, {-7, 5, -3.25F}, {123456, -3, 80.0F}}) {
    const Tensor got(DType::Float64, {8});
    const Tensor want(DType::Float64, {8});
    interpret(module, Arguments{want, Scalar::from_int(DType::Int32, a), Scalar::from_int(DType::Int32, b),
                                Scalar::from_double(DType::Float32, x)});
    EXPECT_EQ(object(got.data(), a, b, x, no_stream), 0);
    EXPECT_TRUE(testing::same_results({got}, {want}));
  }
  std::array<double, 8> untouched{};
  EXPECT_EQ(object(untouched.data(), 99, 2, 1.0F, no_stream), 1);
  EXPECT_THAT(object.error(), HasSubstr("100% \"wrong\""));
  EXPECT_THAT(untouched, Each(0));
  EXPECT_THROW(build_object(module, "not a name", cpu), UsageError);
}

TEST_F(Shipping, BothLinkersBindConstantsAndTheCLibrary) {
  const Module module = testing::load_text(R"(
@T.prim_func
def wave(A: T.Tensor((1,), "float64")):
    with T.Kernel(1, threads=1):
        A[0] = T.sin(A[0]) * 1.25
)");
  const std::string object = build(module, Artifact::Binary, cpu);
  std::vector<std::unique_ptr<cpu::LinkedCode>> linked;
  linked.push_back(cpu::Toolchain::get().link(object));
  if (resolve_target("cpu").arch.starts_with("x86-64")) linked.push_back(cpu::link_directly(object));
  for (const auto& code : linked) {
    ASSERT_NE(code, nullptr);
    double value = 0.5;
    const auto address = reinterpret_cast<uint64_t>(&value);
    reinterpret_cast<cpu::BlockFunction>(code->address_of("wave_kernel"))(&address, nullptr, 0, 0, 0, 1);
    EXPECT_DOUBLE_EQ(value, std::sin(0.5) * 1.25);
  }
  EXPECT_EQ(cpu::link_directly(build(module, Artifact::Binary, {.target = "cpu:aarch64"})), nullptr);
}

TEST_F(Shipping, TheCApiIsCAndRefusesMisuse) {
  const std::string check =
      "cc -std=c99 -Wall -pedantic -Werror -fsyntax-only -x c '" TILEC_SOURCE_DIR "/include/tilec/c_api.h'";
  EXPECT_EQ(std::system(check.c_str()), 0);
  constexpr const char* kPath = TILEC_SOURCE_DIR "/tests/python/kernels.py";
  TilecSource* source = nullptr;
  EXPECT_EQ(tilec_load(kPath, nullptr, &source), TILEC_BAD_INPUT);
  EXPECT_THAT(tilec_last_error(), HasSubstr("scale(A, by, B)"));
  EXPECT_EQ(tilec_load(kPath, std::array<const char*, 3>{"colour", "red"}.data(), &source), TILEC_WRONG_USAGE);
  EXPECT_EQ(tilec_launch(nullptr, nullptr, 0, nullptr), TILEC_WRONG_USAGE);
  ASSERT_EQ(tilec_load(kPath, std::array<const char*, 5>{"kernel", "scale", "target", "cpu"}.data(), &source),
            TILEC_OK);
  const TilecKernel* kernel = nullptr;
  ASSERT_EQ(tilec_specialize(source, nullptr, 0, &kernel), TILEC_OK);
  TilecParameter parameter{};
  EXPECT_EQ(tilec_parameter(kernel, 3, &parameter), TILEC_WRONG_USAGE);
  EXPECT_EQ(tilec_launch(kernel, nullptr, 0, nullptr), TILEC_BAD_INPUT);
  tilec_release(source);
}

/// Only the modes 0 and 1 are right, and 1 takes far longer.
constexpr const char* kModes = R"(import tilelang.language as T
def double(size, mode=0):
    assert mode != 2, "no such mode"
    @T.prim_func
    def kernel(A: T.Tensor((size,), "float32"), B: T.Tensor((size,), "float32")):
        with T.Kernel(1, threads=1):
            for repeat in T.serial(20000 if mode == 1 else 1):
                for i in T.serial(size):
                    B[i] = 0
                    T.atomic_add(B[i], A[i] * (3 if mode == 3 else 2))
            if mode == 4:
                while B[0] != 1234:
                    T.atomic_add(B[0], 0)
    return kernel
)";

class Tuning : public Shipping {
 protected:
  const TuningProblem problem{folder.write("modes.py", kModes), {.defines = {{"size", "16"}}}, "cpu"};
  const std::string records = folder / "records.jsonl";
};

TEST_F(Tuning, SurvivesBadCandidatesAndResumes) {
  TuneOptions options{.space = {{"mode", {"3", "2", "1", "0"}}}, .records = records};
  const std::vector<Trial> trials = tune(problem, options);
  ASSERT_THAT(trials, SizeIs(4));
  EXPECT_EQ(trials[0].values, (Defines{{"mode", "0"}}));
  EXPECT_GT(trials[1].milliseconds, trials[0].milliseconds);
  EXPECT_THAT(trials[2],
              AllOf(Field(&Trial::outcome, Trial::Outcome::Failed), Field(&Trial::report, HasSubstr("no such mode"))));
  EXPECT_THAT(trials[3],
              AllOf(Field(&Trial::outcome, Trial::Outcome::Wrong), Field(&Trial::report, HasSubstr("'B' differs"))));

  options.command = "/no/such/command";
  EXPECT_THAT(tune(problem, options), AllOf(SizeIs(4), Each(Field(&Trial::resumed, true))));
  const std::string whole = read_file(records);
  write_file_atomically(records, whole.substr(0, whole.size() - 10));
  options.command.clear();
  EXPECT_EQ(std::ranges::count(tune(problem, options), false, &Trial::resumed), 1);
  EXPECT_EQ(best_recorded(problem, records), trials[0].values);
}

TEST_F(Tuning, RecordsTellDevicesApart) {
  const TuneOptions options{.space = {{"mode", {"0"}}}, .records = records};
  tune(problem, options);
  std::string text = read_file(records);
  const std::string_view field = R"("device":")";
  write_file_atomically(records, text.insert(text.find(field) + field.size(), "Another "));
  EXPECT_EQ(best_recorded(problem, records), std::nullopt);

  TuningProblem for_elsewhere = problem;
  for_elsewhere.target = resolve_target("cpu").str();
  std::string other_device;
  EXPECT_NE(best_recorded(for_elsewhere, records, &other_device), std::nullopt);
  EXPECT_THAT(other_device, ::testing::StartsWith("Another "));

  EXPECT_THAT(tune(problem, options), ElementsAre(Field(&Trial::resumed, false)));
  EXPECT_NE(best_recorded(problem, records), std::nullopt);
}

TEST_F(Tuning, SurvivesAHang) {
  const std::vector<Trial> trials = tune(problem, {.space = {{"mode", {"4", "0"}}}, .timeout_seconds = 4});
  EXPECT_THAT(trials, ElementsAre(Field(&Trial::outcome, Trial::Outcome::Timed),
                                  Field(&Trial::outcome, Trial::Outcome::TimedOut)));
}

TEST_F(Tuning, ShardsMergeByConcatenationAndRecordsFitOnlyTheirProgram) {
  const auto tilec = [&](const std::string& arguments) {
    const std::string line =
        fmt::format("cd '{}' && '{}/bin/tilec' {} --target cpu >log 2>&1", folder.path(), TILEC_BINARY_DIR, arguments);
    const int status = std::system(line.c_str());
    return fmt::format("status {}\n{}", WEXITSTATUS(status), read_file(folder / "log"));
  };
  const std::string sweep = "tune modes.py -D size=16 -S mode=1,3,0 ";
  EXPECT_THAT(tilec(sweep + "--shard 1/2 --records 1"), AllOf(HasSubstr("status 3"), HasSubstr("[1/1] mode=3: wrong")));
  EXPECT_THAT(tilec(sweep + "--shard 2/2 --records 2"), AllOf(HasSubstr("status 0"), HasSubstr("best: mode=0")));
  write_file_atomically(records, read_file(folder / "1") + read_file(folder / "2"));
  EXPECT_THAT(tilec(sweep + "--records records.jsonl"), HasSubstr("ms (recorded)\nbest: mode=0"));
  EXPECT_THAT(tilec("run modes.py -D size=0x10 --records records.jsonl --check"),
              AllOf(HasSubstr("status 0"), HasSubstr("tuned: mode=0")));
  EXPECT_THAT(tilec("compile modes.py -D size=32 --records records.jsonl"), HasSubstr("has no record of this program"));
  EXPECT_THAT(tilec("tune modes.py -D size=16 -S mood=1,2"),
              AllOf(HasSubstr("status 1"), HasSubstr("no value named 'mood'")));
  EXPECT_THAT(tilec(sweep + "--shard 3/2"), HasSubstr("status 2"));

  write_file_atomically(records, R"({"format": "tilec-tuning", "version": 3})");
  EXPECT_THAT([&] { best_recorded(problem, records); }, ThrowsMessage<Diagnostic>(HasSubstr("it has version 3")));
}

}  // namespace
}  // namespace tilec
