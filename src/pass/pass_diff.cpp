#include "tilec/pass/pass_diff.h"

#include "src/support/files.h"
#include "tilec/diff/text_diff.h"

namespace tilec {
namespace {

PassDiffStep step_of(const Trace& trace, size_t stage, int context) {
  PassDiffStep step{trace.stages[stage].name, trace.text_before(stage), trace.stages[stage].text};
  const std::vector<DiffLine> lines = diff_lines(step.before_script, step.after_script);
  const std::string patch = unified_diff(lines, {.context = context});
  for (size_t start = 0; start < patch.size(); start += step.diff_lines.back().size() + 1) {
    step.diff_lines.push_back(patch.substr(start, patch.find('\n', start) - start));
  }
  const ChangeCount count = count_changes(lines);
  step.insertions = count.insertions;
  step.deletions = count.deletions;
  step.changed = !patch.empty();
  return step;
}

}  // namespace

std::vector<PassDiffStep> pass_diff(const Module& module, const std::vector<Pass>& passes,
                                    const PassDiffOptions& options) {
  const auto recorder = std::make_shared<TraceRecorder>();
  PassContext context = make_pass_context(module, options.target);
  PassManager({recorder}).run(module, passes, context);

  const Trace& trace = recorder->trace();
  std::vector<PassDiffStep> steps;
  for (size_t stage = 0; stage < trace.stages.size(); ++stage) {
    steps.push_back(step_of(trace, stage, options.context));
    if (options.mode == PassDiffMode::Terminal || options.mode == PassDiffMode::Both) {
      std::fputs(render_stage(trace, stage, {options.context, wants_colour(stdout)}).c_str(), stdout);
    }
  }
  if (options.mode == PassDiffMode::Html || options.mode == PassDiffMode::Both)
    write_file_atomically(options.html_path, render_html(trace, {options.context}));
  return steps;
}

}  // namespace tilec
