#include "src/debug/stage_checker.h"
#include "src/support/errors.h"

namespace tilec {
namespace {

constexpr int64_t kDrawnSize = 80;

std::string describe(const Finding& finding) {
  const std::string coverage = finding.coverage.empty() ? "" : "\n" + finding.coverage;
  switch (finding.kind) {
    case Finding::Kind::Agrees: return "agrees: " + finding.coverage;
    case Finding::Kind::Inconclusive: return "undecided: " + finding.report + coverage;
    case Finding::Kind::BadProgram: return "undecided: the program faults before any pass: " + finding.report;
    default: return fmt::format("first bad pass: {}\n{}", finding.pass.name, finding.report);
  }
}

class Judge {
 public:
  Judge(const Module& input, const Target& target) {
    CheckOptions options;
    for (const Parameter& parameter : parameters_of(input)) options.placeholders.push_back(parameter.name);
    try {
      const Arguments arguments = placeholder_arguments(input, kDrawnSize);
      checker_.emplace(draw_input_sets(input, arguments, options.placeholders, options.seed), target, options);
      const Finding baseline = checker_->start({input});
      if (baseline.kind != Finding::Kind::Agrees) obstacle_ = describe(baseline);
    } catch (const Diagnostic& misfit) {
      obstacle_ = "undecided: no inputs could be drawn: " + misfit.message();
    }
  }

  std::string operator()(const Pass& pass, const Module& module) {
    // Once something is wrong, later stages have nothing to be compared with.
    if (!obstacle_.empty()) return std::exchange(obstacle_, kNotRun);
    if (!checker_->meets_assumptions(module)) {
      obstacle_ = kNotRun;
      return "undecided: the drawn inputs break what this pass assumes";
    }
    Finding finding = checker_->check(pass, module);
    if (finding.kind == Finding::Kind::Agrees) finding = checker_->catch_up();
    if (finding.kind == Finding::Kind::Agrees) return describe(checker_->conclusion());
    obstacle_ = kNotRun;
    return describe(finding);
  }

 private:
  static constexpr const char* kNotRun = "undecided: not run, after the verdict on an earlier pass";

  std::optional<StageChecker> checker_;
  std::string obstacle_;
};

}  // namespace

PassJudge make_pass_judge(const Module& input, const Target& target) { return Judge(input, target); }

}  // namespace tilec
