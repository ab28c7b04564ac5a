// What release 0.1 wrote still opens, and means what it meant. The files are never made anew: a new version of a format
// adds its own.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "src/support/files.h"
#include "tests/common/kernel_runs.h"
#include "tilec/backends/common/plan_json.h"
#include "tilec/driver/tune.h"
#include "tilec/ir/structural.h"
#include "tilec/pass/tracing.h"

namespace tilec::testing {
namespace {

using Json = nlohmann::json;

std::string released(const std::string& name) { return TILEC_SOURCE_DIR "/tests/released/files/" + name; }

/// What scores.py computes. The samples are multiples of 1/4, so every sum is exact.
Arguments expected_scores(const Module& module) {
  const Arguments arguments = sample_arguments(module);
  const auto tensor = [&](size_t n) { return std::get<Tensor>(arguments[n]); };
  for (int64_t i = 0; i < 60; ++i) {
    std::vector<double> row(32);
    for (int64_t j = 0; j < 32; ++j) {
      for (int64_t k = 0; k < 64; ++k)
        row[j] += tensor(0).get(i * 64 + k).as_double() * tensor(1).get(k * 32 + j).as_double();
    }
    const double top = std::ranges::max(row);
    for (int64_t j = 0; j < 32; ++j) tensor(2).set(i * 32 + j, Scalar::from_double(DType::Float32, row[j] / 2 - top));
    tensor(3).set(i, Scalar::from_double(DType::Float32, tensor(3).get(i).as_double() + top));
  }
  return arguments;
}

/// The paths of all the fields, with the items of a list as one.
void collect_fields(const Json& value, const std::string& path, std::set<std::string>& fields) {
  if (!value.is_structured()) fields.insert(path + ": " + value.type_name());
  if (!value.is_structured()) return;
  for (const auto& item : value.items())
    collect_fields(item.value(), value.is_object() ? path + "/" + item.key() : path, fields);
}

TEST(Released, IrRunsAndBecomesSource) {
  for (const auto& [file, target] : {std::pair{"tile.tir", "cuda:sm_80"},
                                     {"tile.json", "rocm:gfx942"},
                                     {"cpu-avx2.tir", "cpu:avx2"},
                                     {"cpu-avx2.json", "cpu:avx2"},
                                     {"cuda-sm_80.tir", "cuda:sm_80"},
                                     {"cuda-sm_90a.tir", "cuda:sm_90a"},
                                     {"cuda-sm_90a.json", "cuda:sm_90a"},
                                     {"rocm-gfx942.tir", "rocm:gfx942"},
                                     {"rocm-gfx942.json", "rocm:gfx942"},
                                     {"metal.tir", "metal"}}) {
    const Module module = load_file(released(file)).module;
    const Arguments arguments = sample_arguments(module);
    compile(module, {.target = target, .engine = Engine::Sim}).launch(arguments);
    EXPECT_TRUE(same_results(arguments, expected_scores(module))) << file;
    EXPECT_NO_THROW(emit_source(module, {.target = target})) << file;
  }
}

TEST(Released, WgmmaWithItsFourOptionalArgumentsIsReadToo) {
  const std::string text = read_file(released("cuda-sm_90a.tir"));
  const auto ending_with = [&](const std::string& more) {
    const std::string last = " 2048\n";
    return load_text(std::string(text).insert(text.find(last, text.find("wgmma_async")) + last.size(), more));
  };
  EXPECT_TRUE(structural_equal(ending_with(", 512, 0, 512, 0"), load_text(text)));
  EXPECT_FALSE(structural_equal(ending_with(", 512, 0, 512, 16"), load_text(text)));
  EXPECT_FALSE(structural_equal(ending_with(", 1024, 0, 512, 0"), load_text(text)));
}

TEST(Released, TextAndJsonAreOneProgram) {
  for (const std::string name : {"tile", "cpu-avx2", "cuda-sm_90a", "rocm-gfx942"}) {
    EXPECT_TRUE(structural_equal(load_file(released(name + ".tir")).module, load_file(released(name + ".json")).module))
        << name;
  }
}

TEST(Released, ALaunchPlanIsStillThatOfItsProgram) {
  EXPECT_EQ(Json::parse(plan_json(load_file(released("metal.tir")).module, resolve_target("metal"))),
            Json::parse(read_file(released("metal.plan"))));
}

TEST(Released, TuningRecordsAreFoundOnAnyDevice) {
  std::istringstream lines(read_file(released("tuning.jsonl")));
  std::map<double, Defines> by_time;
  for (std::string line; std::getline(lines, line);)
    by_time[Json::parse(line)["median_ms"]] = Json::parse(line)["values"];
  EXPECT_EQ(best_recorded({.path = released("scores.py"), .target = "cpu:avx2"}, released("tuning.jsonl")),
            by_time.begin()->second);
}

TEST(Released, TheStagesOfATraceRunAndItsFieldsAreStillWritten) {
  const Json trace = Json::parse(read_file(released("double.trace")));
  for (const Json& stage : trace["stages"]) {
    const Module module = load_source(stage["text"]).module;
    const Tensor before = std::get<Tensor>(sample_arguments(module)[0]);
    const Tensor after = std::get<Tensor>(run_on_samples(module)[0]);
    for (int64_t n = 0; n < before.size(); ++n)
      ASSERT_EQ(after.get(n).as_double(), before.get(n).as_double() * 2) << stage["name"];
  }

  const auto recorder = std::make_shared<TraceRecorder>();
  emit_source(load_file(released("scores.py")).module, {.target = "cuda:sm_80", .instruments = {recorder}});
  std::set<std::string> then;
  std::set<std::string> now;
  collect_fields(trace, "", then);
  collect_fields(Json::parse(render_json(recorder->trace())), "", now);
  then.erase("/source/origins: number");  // only the hook's traces have these
  EXPECT_THAT(now, ::testing::IsSupersetOf(then));
}

}  // namespace
}  // namespace tilec::testing
