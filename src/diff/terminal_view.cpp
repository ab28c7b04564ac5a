#include <unistd.h>

#include <cstdlib>

#include <fmt/core.h>

#include "tilec/diff/text_diff.h"
#include "tilec/diff/trace.h"

namespace tilec {
namespace {

/// Marks every line as a comment, so that `patch` passes over it whatever it says.
std::string as_comment(std::string_view text) {
  std::string out = "# ";
  for (const char byte : text) out += byte == '\n' ? std::string("\n# ") : std::string(1, byte);
  return out + '\n';
}

}  // namespace

bool wants_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(fileno(stream)) != 0 && (no_colour == nullptr || *no_colour == '\0');
}

std::string render_stage(const Trace& trace, size_t index, const ViewOptions& options) {
  const Trace::Stage& stage = trace.stages[index];
  const std::vector<DiffLine> lines = diff_lines(trace.text_before(index), stage.text);
  const auto [insertions, deletions] = count_changes(lines);
  std::string status = insertions + deletions == 0 ? "no changes" : fmt::format("+{} -{}", insertions, deletions);
  if (!stage.failure.empty()) status = "failed";

  const std::string header =
      fmt::format("=== Pass {}: {} ({}, {:.2f} ms) ===", index + 1, stage.name, status, stage.milliseconds);
  std::string out = options.colour ? fmt::format("\x1b[1;35m{}\x1b[0m\n", header) : header + '\n';
  for (const Trace::Remark& remark : stage.remarks) {
    out += as_comment(remark.place.empty() ? remark.text : remark.place + ": " + remark.text);
  }
  if (!stage.failure.empty()) out += as_comment(stage.failure);
  if (!stage.verdict.empty()) out += as_comment("verdict: " + stage.verdict);
  return out + unified_diff(lines, {.before_name = trace.kernel + ".tir\tbefore " + stage.name,
                                    .after_name = trace.kernel + ".tir\tafter " + stage.name,
                                    .context = options.context,
                                    .colour = options.colour});
}

std::string render_summary(const Trace& trace) {
  int changed = 0;
  double milliseconds = 0;
  for (size_t n = 0; n < trace.stages.size(); ++n) {
    changed += trace.stages[n].text != trace.text_before(n) ? 1 : 0;
    milliseconds += trace.stages[n].milliseconds;
  }
  return fmt::format("=== {}: {} passes, {} changed the program, {:.2f} ms ===\n", trace.kernel, trace.stages.size(),
                     changed, milliseconds);
}

}  // namespace tilec
