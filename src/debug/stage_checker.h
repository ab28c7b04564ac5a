#pragma once

#include "src/pass/judge.h"
#include "tilec/debug/bisect.h"
#include "tilec/interp/interpreter.h"

namespace tilec {

/// The least precise float that values pass through. Matrix units may compute float32 with float16's digits.
DType narrowest_float(const Module& module, bool on_matrix_units);

/// Whether no block can see what another writes.
bool has_independent_blocks(const Module& module);

/// Runs the stages of one compilation in turn, and compares each with the one before.
class StageChecker {
 public:
  StageChecker(Arguments arguments, const Target& target, const CheckOptions& options);

  /// Runs the program before any pass.
  Finding start(const Module& module);
  /// Runs what a pass made of the last stage.
  Finding check(const Pass& pass, const Module& module);
  /// Whether the arguments meet what the module assumes of them.
  bool meets_assumptions(const Module& module) const;

 private:
  struct Run {
    Module module;
    Arguments results;
    InterpreterReport report;
  };

  Run run(const Module& module, const InterpreterOptions& options) const;
  void choose_blocks(const Module& module);
  std::string first_difference(const Run& after, size_t parameter, const Pass& pass) const;

  Arguments arguments_;
  CheckOptions options_;
  InterpreterOptions interpreter_;
  std::vector<Parameter> parameters_;
  std::vector<bool> is_repeatable_;  ///< for each parameter, whether its result is the same under both schedules
  DType narrowest_ = DType::Float64;
  Run last_;
};

/// Gives, for TILELANG_PASS_DIFF_VERIFY, a function that judges each pass of one compilation on drawn inputs.
PassJudge make_pass_judge(const Module& input, const Target& target);

}  // namespace tilec
