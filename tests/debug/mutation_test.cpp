// Plants faults at random, keeps those that change what the finished kernel does, and asks `bisect` about each.
// tools/checks/mutations runs many more.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "tests/common/kernel_runs.h"
#include "tests/debug/mutations.h"
#include "tilec/debug/bisect.h"
#include "tilec/ir/verifier.h"
#include "tilec/runtime/compare.h"

namespace tilec::testing {
namespace {

constexpr const char* kKernels[] = {"split_k", "ragged_gemm", "transpose", "softmax", "column_sums"};
constexpr const char* kTargets[] = {"cuda:sm_80", "cuda:sm_90a", "rocm:gfx942", "cpu:avx2"};
constexpr int64_t kMostSteps = 100'000'000;

/// Multiples of `scale` / 32 up to `scale`, whose sums are exact in any order. No code is shared with `bisect`.
Arguments arguments_up_to(const Module& module, double scale) {
  std::mt19937 random(7);
  Arguments arguments = sample_arguments(module);
  for (const Argument& argument : arguments) {
    const auto& tensor = std::get<Tensor>(argument);
    for (int64_t n = 0; is_float(tensor.dtype()) && n < tensor.size(); ++n)
      tensor.set(n, Scalar::from_double(tensor.dtype(), (static_cast<double>(random() % 65) - 32) * scale / 32));
  }
  return arguments;
}

/// One kernel on one target, as it should be.
struct Subject {
  Subject(const std::string& kernel, const std::string& target)
      : context(make_pass_context(stages.emplace_back(load_kernel("tests/debug/kernels/mutated.py", "", kernel)),
                                  resolve_target(target))),
        pipeline(make_pipeline(context.target, {})) {
    for (const Pass& pass : pipeline) stages.push_back(run_pass(pass, stages.back(), context));
    for (const double scale : kScales) {
      inputs.push_back(arguments_up_to(stages.front(), scale));
      results.push_back(simulate(stages.back(), inputs.back()));
    }
  }

  Arguments simulate(const Module& lowered, Arguments arguments) const {
    for (Argument& argument : arguments) argument = std::get<Tensor>(argument).clone();
    interpret(lowered, arguments, {.warp_size = static_cast<int>(context.target.warp_size), .max_steps = kMostSteps});
    return arguments;
  }

  /// Lowers what a faulty pass gave to the end, and runs every block of that.
  bool is_broken_by(Module module, size_t position) {
    try {
      verify(module);
      for (const Pass& pass : std::span(pipeline).subspan(position + 1)) module = run_pass(pass, module, context);
      verify(module);
      for (size_t set = 0; set < inputs.size(); ++set) {
        const Arguments got = simulate(module, inputs[set]);
        for (size_t n = 0; n < got.size(); ++n) {
          // Later passes may order the sums of a changed program differently.
          if (compare(std::get<Tensor>(got[n]), std::get<Tensor>(results[set][n]), {1e-5, 1e-30})) return true;
        }
      }
    } catch (const Fault&) {
      return true;
    } catch (const std::exception&) {
      return false;  // it does not compile, or does not end
    }
    return false;
  }

  static constexpr double kScales[] = {1, 32};

  std::vector<Module> stages;  ///< the input, and what each pass gives
  PassContext context;
  std::vector<Pass> pipeline;
  std::vector<Arguments> inputs;
  std::vector<Arguments> results;
};

struct Tally {
  int planted = 0;
  int blamed_rightly = 0;
  int undecided = 0;
  int cleared = 0;
};

class Mutants {
 public:
  /// Every other fault is made by a pass of the pipeline itself, and the rest by a new pass after one.
  void try_one(const Mutation& mutation, uint64_t seed) {
    std::mt19937_64 random(seed);
    for (;;) {
      const std::pair<std::string, std::string> key{kKernels[random() % std::size(kKernels)],
                                                    kTargets[random() % std::size(kTargets)]};
      Subject& subject = subjects_.try_emplace(key, key.first, key.second).first->second;
      const size_t position = random() % subject.pipeline.size();
      const uint64_t choice = random();
      const Module mutant = mutate(subject.stages[position + 1], mutation, choice);
      if (!mutant || !subject.is_broken_by(mutant, position)) continue;

      std::vector<Pass> pipeline = subject.pipeline;
      Pass faulty = random() % 2 == 0 ? pipeline[position] : Pass{.name = "Inserted"};
      const std::string label =
          fmt::format("seed {}: {} {} {} in {} on {}", seed, mutation.name, faulty.run ? "by" : "after",
                      pipeline[position].name, key.first, key.second);
      pipeline
          .insert(faulty.run ? pipeline.erase(pipeline.begin() + position) : pipeline.begin() + position + 1, faulty)
          ->run = [&](const Module& input, PassContext& context) {
        return mutate(faulty.run ? run_pass(faulty, input, context) : input, mutation, choice);
      };
      // Names repeat in a pipeline, so the summary tells which pass it is.
      pipeline[faulty.run ? position : position + 1].summary = "faulty";
      ++kernels[key.first];
      return record(
          bisect(subject.stages.front(), pipeline, subject.context, subject.inputs.front(), {}, {.seed = seed}),
          mutation, label);
    }
  }

  Tally all;
  std::map<std::string, Tally> kinds;
  std::map<std::string, int> kernels;

 private:
  void record(const Finding& finding, const Mutation& mutation, const std::string& label) {
    const bool is_right = finding.blames_pass() && finding.pass.summary == "faulty";
    for (Tally* tally : {&all, &kinds[mutation.name]}) {
      ++tally->planted;
      tally->blamed_rightly += is_right ? 1 : 0;
      tally->undecided += finding.kind == Finding::Kind::Inconclusive ? 1 : 0;
      tally->cleared += finding.kind == Finding::Kind::Agrees ? 1 : 0;
    }
    if (!is_right) fmt::print("missed: {}; blamed '{}'\n{}\n", label, finding.pass.name, finding.report);
  }

  std::map<std::pair<std::string, std::string>, Subject> subjects_;
};

TEST(Mutants, NoneIsClearedAndNearlyAllAreBlamedOnTheirPass) {
  const char* wanted = std::getenv("TILEC_MUTANTS");
  const size_t count = wanted != nullptr ? std::stoul(wanted) : all_mutations().size();
  Mutants mutants;
  for (size_t seed = 0; seed < count; ++seed) mutants.try_one(all_mutations()[seed % all_mutations().size()], seed);

  mutants.kinds["all"] = mutants.all;
  for (const auto& [kind, tally] : mutants.kinds) {
    fmt::print("{:<20} {:>4} planted {:>4} blamed rightly {:>4} undecided {:>4} cleared\n", kind, tally.planted,
               tally.blamed_rightly, tally.undecided, tally.cleared);
  }
  for (const auto& [kernel, planted] : mutants.kernels) fmt::print("{:<20} {:>4} planted\n", kernel, planted);
  EXPECT_EQ(mutants.all.cleared, 0);
  // One in twenty may be missed, and one in a run of fewer.
  EXPECT_LE(mutants.all.planted - mutants.all.blamed_rightly, std::max(mutants.all.planted / 20, 1));
}

}  // namespace
}  // namespace tilec::testing
