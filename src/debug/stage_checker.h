#pragma once

#include "src/debug/input_trial.h"
#include "src/pass/judge.h"

namespace tilec {

/// Runs the stages of one compilation in turn, on several sets of inputs at once, and compares each with the one
/// before. A Finding that agrees says only that nothing was found: `conclusion` says whether that clears the passes.
class StageChecker {
 public:
  StageChecker(std::vector<InputSet> inputs, Target target, CheckOptions options);

  /// Runs the program before any pass.
  Finding start(const Stage& stage);
  /// Runs what a pass made of the last stage, on the first set of inputs. The other sets wait for `catch_up`, or for a
  /// pass that does not keep every bit or every block, so the pass that is blamed may be an earlier one.
  Finding check(const Pass& pass, const Module& module);
  /// Runs the other sets on the last stage, and only if that shows something on the stages that they have skipped.
  Finding catch_up();
  /// Runs the last stage's generated code on the first set of inputs, if that can run here and all blocks have run.
  Finding check_generated_code();
  /// Whether the arguments meet what the module assumes of them.
  bool meets_assumptions(const Module& module) const;
  void leave_out(const Pass& pass);

  /// Of the passes since the last call, none of which was blamed: Agrees, or else Inconclusive with what was not
  /// checked.
  Finding conclusion();
  /// How much ran.
  std::string coverage() const;

 private:
  struct Step {
    Pass pass;
    Stage before;
    Stage after;
  };

  void find_unchecked_results();
  Finding take(const Step& step, std::span<InputTrial> trials);

  std::vector<InputSet> inputs_;
  Target target_;
  CheckOptions options_;
  std::vector<InputTrial> trials_;
  Stage last_;
  std::vector<Step> skipped_;                ///< by all sets but the first
  std::vector<std::string> lasting_doubts_;  ///< about every pass
  std::vector<std::string> new_doubts_;
  std::vector<std::string> notes_;
};

/// Gives, for TILELANG_PASS_DIFF_VERIFY, a function that judges each pass of one compilation on drawn inputs.
PassJudge make_pass_judge(const Module& input, const Target& target);

}  // namespace tilec
