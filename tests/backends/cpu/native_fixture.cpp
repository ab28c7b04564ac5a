#include "tests/backends/cpu/native_fixture.h"

#include <random>

#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/runtime/compare.h"
#include "tilec/script/load.h"

namespace tilec::cpu {
namespace {

class StageChecker final : public Instrument {
 public:
  StageChecker(Arguments arguments, Arguments want) : arguments_(std::move(arguments)), want_(std::move(want)) {}

  void before(const Pass& /*pass*/, const Module& input) override { input_ = input; }

  void after(const Pass& pass, const PassResult& result) override {
    if (result.module.same_as(input_)) return;
    SCOPED_TRACE("after " + pass.name);
    EXPECT_TRUE(structural_equal(load_source(to_script(result.module)).module, result.module));
    expect_equal_results(results_of(result.module, arguments_, {.target = "cpu", .engine = Engine::Ref}), want_);
  }

 private:
  Arguments arguments_;
  Arguments want_;
  Module input_;
};

}  // namespace

void NativeTest::SetUp() {
  initialize();
  try {
    find_backend("cpu")->open_device();
  } catch (const Unavailable& missing) {
    GTEST_SKIP() << missing.what();
  }
}

Module kernel_from(const std::string& text) {
  return load_source("import tilelang\nimport tilelang.language as T\n" + text, {}, "kernel.py").module;
}

Arguments small_integers(const Module& module) {
  std::mt19937 random(1);
  Arguments arguments;
  for (const Parameter& parameter : parameters_of(module)) {
    const Tensor tensor(parameter.buffer->dtype, HostValues().evaluate(parameter.buffer->shape));
    for (int64_t n = 0; n < tensor.size(); ++n) {
      tensor.set(n, Scalar::from_int(tensor.dtype(), static_cast<int64_t>(random() % 9) - 4));
    }
    arguments.emplace_back(tensor);
  }
  return arguments;
}

Arguments results_of(const Module& module, const Arguments& arguments, const CompileOptions& options) {
  Arguments copies;
  for (const Argument& argument : arguments) copies.emplace_back(std::get<Tensor>(argument).clone());
  compile(module, options).launch(copies);
  return copies;
}

void expect_equal_results(const Arguments& got, const Arguments& want) {
  for (size_t n = 0; n < want.size(); ++n) {
    if (const auto wrong = compare(std::get<Tensor>(got[n]), std::get<Tensor>(want[n]), {})) {
      ADD_FAILURE() << "element " << wrong->first << " of argument " << n << " is " << format_value(wrong->got)
                    << ", not " << format_value(wrong->want);
    }
  }
}

void expect_agreement(const std::string& text) {
  const Module module = kernel_from(text);
  const Arguments arguments = small_integers(module);
  const Arguments want = results_of(module, arguments, {.target = "cpu", .engine = Engine::Ref});
  lower(module, {.target = "cpu", .instruments = {std::make_shared<StageChecker>(arguments, want)}});
  for (const char* target : {"cpu:avx512bf16", "cpu:avx512", "cpu:avx2", "cpu:sse2", "cpu:neon"}) {
    SCOPED_TRACE(target);
    try {
      expect_equal_results(results_of(module, arguments, {.target = target}), want);
    } catch (const Unavailable&) {
      EXPECT_NE(resolve_target(target).arch, resolve_target("cpu").arch);
      expect_equal_results(results_of(module, arguments, {.target = target, .engine = Engine::Sim}), want);
    }
  }
}

}  // namespace tilec::cpu
