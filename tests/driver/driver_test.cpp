#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "src/support/files.h"
#include "tests/common/scratch_folder.h"
#include "tilec/driver/compile.h"
#include "tilec/pass/registry.h"
#include "tilec/pass/tracing.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// B[i] = A[i + 1] - A[i], for A of n + 1 elements.
PrimFunc differences() {
  const Var n("n");
  const Var bx("bx");
  const Buffer a = make_buffer("A", {n + 1}, DType::Float32);
  const Buffer b = make_buffer("B", {n}, DType::Float32);
  const Stmt body = Store{b, Expr(Load{a, {bx + 1}}) - Load{a, {bx}}, {bx}};
  return PrimFunc(
      {.params = {a->data, b->data},
       .buffer_map = {{a->data, a}, {b->data, b}},
       .body = Launch{.grid = {n}, .threads = 1, .block_vars = {bx}, .thread_var = Var("tx"), .body = body}});
}

Tensor squares(int64_t count) {
  const Tensor tensor(DType::Float32, {count});
  for (int64_t n = 0; n < count; ++n) tensor.set(n, Scalar::from_int(DType::Float32, n * n));
  return tensor;
}

Pass identity(std::string name) {
  return {.name = std::move(name), .run = [](const Module& module, PassContext&) { return module; }};
}

/// Assumes that the output's size is even, and counts how often it is asked for its pipeline.
class EvenBackend final : public Backend {
 public:
  static inline int compilations = 0;

  std::string kind() const override { return "even"; }
  Target target(std::string_view) const override { return {.kind = "even"}; }
  std::vector<Pass> pipeline(const Target&) const override {
    ++compilations;
    const auto assume = [](const PrimFunc& func, PassContext&) {
      const Expr size = func->buffer_map[1].second->shape[0];
      return with_body(func, seq({Assume{equal(floormod(size, 2), 0)}, func->body}));
    };
    return {{.name = "AssumeAlignedArguments", .skippable = true, .run = on_each_function(assume)},
            identity("Required")};
  }
  std::string emit_source(const Module&, const PassContext& context) const override {
    return context.enabled("fast") ? "fast" : "exact";
  }
  std::string build(const std::string& source, const PassContext& context, const BuildOptions&) const override {
    return source + ::testing::PrintToString(context.compile_flags);
  }
  std::shared_ptr<Device> open_device() const override { throw Unavailable("no device"); }
};

class Driver : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { register_backend(std::make_unique<EvenBackend>()); }
  const CompileOptions reference{.target = "even", .engine = Engine::Ref, .out_idx = {{-1}}};
};

TEST_F(Driver, AllocatesOutputsOfSizesSolvedFromTheInputs) {
  const std::vector<Tensor> results = compile(differences(), reference)({squares(6)});
  EXPECT_THAT(results.at(0).shape(), ElementsAre(5));
  EXPECT_EQ(results.at(0).get(4).as_double(), 9);
}

TEST_F(Driver, RefusesArgumentsByTheParametersName) {
  const Kernel kernel = compile(differences(), reference);
  const Tensor a = squares(6);
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{a, Tensor(DType::Int32, {5})}, "'B' is declared as float32"},
      {{a, squares(4)}, "'B' must have shape (5,)"},
      {{a, Tensor(DType::Float32, {5}, {2})}, "'B' must have strides"},
      {{a, Scalar::from_int(DType::Int32, 1)}, "'B' needs a tensor"},
      {{a, Tensor(DType::Float32, {5}, {}, std::shared_ptr<void>(a.data(), [](void*) {}), kHostDevice)},
       "shares memory"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { kernel.launch(entry.first); }, ThrowsMessage<Diagnostic>(HasSubstr(entry.second)));
  }
}

TEST_F(Driver, OutputsMayBeNamedOnlyOnce) {
  const PrimFunc func = with_attr(differences(), kOutIdxAttr, List({{Expr(-1)}}));
  EXPECT_THAT([&] { compile(func, reference); }, ThrowsMessage<Diagnostic>(HasSubstr("Out index conflict")));
  EXPECT_THAT(compile(func, {.target = "even", .engine = Engine::Ref}).outputs(), ElementsAre(1));
}

TEST_F(Driver, ABrokenAssumptionCompilesTheGeneralVersionOnce) {
  EvenBackend::compilations = 0;
  const Kernel kernel = compile(differences(), {.target = "even", .engine = Engine::Sim, .out_idx = {{1}}});
  kernel({squares(5)});
  EXPECT_EQ(EvenBackend::compilations, 1);
  kernel({squares(4)});
  EXPECT_EQ(kernel({squares(6)}).at(0).get(4).as_double(), 9);
  EXPECT_EQ(EvenBackend::compilations, 2);
}

TEST_F(Driver, AttributesReachTheToolchainAndTheCallerOverridesThem) {
  DictNode configs;
  configs.items.set("fast", make_bool(true));
  const PrimFunc func = with_attr(differences(), kPassConfigsAttr, Dict(configs));
  const Module module = make_module(with_attr(func, kCompileFlagsAttr, List({{make_string("-own")}})));
  CompileOptions options{.target = "even", .compile_flags = {"-more"}};
  EXPECT_EQ(build(module, Artifact::Binary, options), R"(fast{ "-own", "-more" })");
  options.pass_configs.set("fast", make_bool(false));
  EXPECT_EQ(emit_source(module, options), "exact");
  options.pass_configs.set("tl.disable_wgma", make_bool(true));
  EXPECT_THAT([&] { emit_source(module, options); }, ThrowsMessage<UsageError>(HasSubstr("mean 'tl.disable_wgmma'")));
  register_pass_option("tl.disable_wgma");
  EXPECT_EQ(emit_source(module, options), "exact");
}

TEST_F(Driver, PassesAreSkippedAndInserted) {
  register_pass("Mine", [](std::string_view argument) { return identity("Mine(" + std::string(argument) + ")"); });
  const auto recorder = std::make_shared<TraceRecorder>();
  const Module module = make_module(differences());
  lower(module, {.target = "even",
                 .skip_passes = {"AssumeAlignedArguments"},
                 .insert_passes = {"Mine(x)@Required"},
                 .instruments = {recorder}});
  ASSERT_EQ(recorder->trace().stages.size(), 2);
  EXPECT_EQ(recorder->trace().stages[1].name, "Mine(x)");
  EXPECT_THROW(lower(module, {.target = "even", .skip_passes = {"Required"}}), UsageError);
  EXPECT_THROW(lower(module, {.target = "even", .skip_passes = {"Unknown"}}), UsageError);
}

TEST(PassManager, InvalidOutputIsAnInternalErrorWithAReproducer) {
  const testing::ScratchFolder folder;
  const auto corrupt = [](const PrimFunc& func, PassContext&) { return with_body(func, Evaluate{Var("stray")}); };
  const std::vector<Pass> passes = {identity("Fine"), {.name = "Corrupt", .run = on_each_function(corrupt)}};
  const auto recorder = std::make_shared<TraceRecorder>();
  PassContext context;
  setenv("TMPDIR", folder.path().c_str(), 1);
  EXPECT_THAT([&] { PassManager({recorder}).run(make_module(differences()), passes, context); },
              ThrowsMessage<InternalError>(AllOf(HasSubstr("Corrupt"), HasSubstr("stray"), HasSubstr(folder.path()))));
  unsetenv("TMPDIR");
  EXPECT_THAT(recorder->trace().stages.at(1).failure, HasSubstr("stray"));
  EXPECT_EQ(read_file(std::filesystem::directory_iterator(folder.path())->path()), recorder->trace().input);
}

TEST(PassManager, ChecksAndRecordsForms) {
  std::vector<Pass> passes = {identity("Lower"), identity("Late")};
  passes[0].gives = Form::Thread;
  passes[1].needs = {Form::Thread};
  PassContext context;
  const Module module = make_module(differences());
  EXPECT_EQ(entry_of(PassManager().run(module, passes, context))->form, Form::Thread);
  EXPECT_THAT([&] { PassManager().run(module, std::span(passes).last(1), context); },
              ThrowsMessage<Diagnostic>(HasSubstr("Late needs thread form")));
}

TEST(PassDiffHook, ReadsItsMode) {
  for (const char* off : {"", "0", "false", "No", "off"}) EXPECT_EQ(parse_pass_diff_mode(off), PassDiffMode::Off);
  for (const char* on : {"1", "terminal", "anything"}) EXPECT_EQ(parse_pass_diff_mode(on), PassDiffMode::Terminal);
  EXPECT_EQ(parse_pass_diff_mode("html"), PassDiffMode::Html);
}

TEST(PassDiffHook, GivesEachCompilationItsOwnReport) {
  const testing::ScratchFolder folder;
  const auto traced_run = [&](const std::string& output) {
    setenv("TILELANG_PASS_DIFF", "both", 1);
    setenv("TILELANG_PASS_DIFF_OUTPUT", output.c_str(), 1);
    PassContext context;
    ::testing::internal::CaptureStderr();
    PassManager().run(make_module(differences()), std::vector{identity("Only")}, context);
    unsetenv("TILELANG_PASS_DIFF");
    return ::testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(traced_run(folder / "new"), AllOf(HasSubstr("Pass 1: Only"), HasSubstr(folder / "new/pass_diff_main_")));
  traced_run(folder / "new");
  int reports = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "new")) {
    if (entry.path().extension() != ".html" || entry.path().filename() == "index.html") continue;
    EXPECT_THAT(read_file(entry.path()), HasSubstr("Pass 1: Only"));
    ++reports;
  }
  EXPECT_EQ(reports, 2);
  EXPECT_THAT(traced_run(folder.write("file", "")), HasSubstr("warning: cannot write"));
}

}  // namespace
}  // namespace tilec
