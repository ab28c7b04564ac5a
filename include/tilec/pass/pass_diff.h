#pragma once

#include <string>
#include <vector>

#include "tilec/pass/tracing.h"

namespace tilec {

struct PassDiffOptions {
  PassDiffMode mode = PassDiffMode::Terminal;  ///< the terminal view goes to standard output
  int context = 3;
  std::string html_path = "pass_diff_report.html";
  Target target;
};

struct PassDiffStep {
  std::string name;
  std::string before_script;
  std::string after_script;
  std::vector<std::string> diff_lines;  ///< of a unified diff, without their newlines
  int insertions = 0;
  int deletions = 0;
  bool changed = false;
};

/// Runs passes in order, and shows and returns what each did. To label a step, give its pass another name.
std::vector<PassDiffStep> pass_diff(const Module& module, const std::vector<Pass>& passes,
                                    const PassDiffOptions& options = {});

inline Pass named(std::string name, Pass pass) {
  pass.name = std::move(name);
  return pass;
}

}  // namespace tilec
