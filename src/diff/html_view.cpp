#include <fmt/core.h>

#include "tilec/diff/text_diff.h"
#include "tilec/diff/trace.h"

namespace tilec {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Pass Diff Report</title>
<style>
body { --add: #12361f; --del: #44191c; --dim: #8b949e; background: #0d1117; color: #e6edf3;
       font: 14px system-ui, sans-serif; margin: 1rem 2rem }
body.light { --add: #dafbe1; --del: #ffebe9; --dim: #59636e; background: #fff; color: #1f2328 }
.toolbar { display: flex; gap: .75rem; align-items: center; margin-bottom: 1rem }
.pass-section { border: 1px solid var(--dim); border-radius: 6px; margin: .5rem 0; padding: .4rem .8rem }
summary { cursor: pointer }
table, pre { font: 12px ui-monospace, monospace; white-space: pre-wrap }
table { border-collapse: collapse; width: 100% }
td.num { width: 3.5em; text-align: right; padding-right: 1em; user-select: none }
td.num, .hunk, .expand summary, .status { color: var(--dim) }
.add { background: var(--add) } .del, .failure { background: var(--del) }
</style>
<script>
function setAll(open) { for (const section of document.querySelectorAll('.pass-section')) section.open = open; }
function toggleTheme(button) { button.textContent = document.body.classList.toggle('light') ? 'Dark' : 'Light'; }
</script></head><body>
<h1>Pass Diff Report</h1>
)";

constexpr std::string_view kButtons = R"html(<button onclick="setAll(true)">Expand All</button>
<button onclick="setAll(false)">Collapse All</button>
<button class="theme-btn" onclick="toggleTheme(this)">Light</button>)html";

std::string escape(std::string_view text) {
  std::string out;
  for (const char byte : text) {
    switch (byte) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      default: out += byte;
    }
  }
  return out;
}

std::string render_table(std::span<const DiffLine> lines) {
  std::string out = "<table>";
  for (const DiffLine& line : lines) {
    const bool added = line.kind == DiffLine::Kind::Added;
    const bool removed = line.kind == DiffLine::Kind::Removed;
    out += added ? "<tr class=add>" : removed ? "<tr class=del>" : "<tr>";
    out += fmt::format("<td class=num>{}<td class=num>{}<td>{}", added ? "" : std::to_string(line.before + 1),
                       removed ? "" : std::to_string(line.after + 1), escape(line.text));
  }
  return out + "</table>\n";
}

std::string render_folded(std::span<const DiffLine> lines, std::string_view side) {
  if (lines.empty()) return {};
  return fmt::format("<details class=\"expand\"><summary>Show {} lines {}</summary>{}</details>\n", lines.size(), side,
                     render_table(lines));
}

std::string render_hunks(std::span<const DiffLine> lines, int context) {
  std::string out;
  size_t shown = 0;
  for (const Hunk hunk : find_hunks(lines, context)) {
    out += render_folded(lines.subspan(shown, hunk.begin - shown), "above");
    out += fmt::format("<pre class=\"hunk\">{}</pre>", hunk_header(lines, hunk));
    out += render_table(lines.subspan(hunk.begin, hunk.end - hunk.begin));
    shown = hunk.end;
  }
  return shown == 0 ? out : out + render_folded(lines.subspan(shown), "below");
}

std::string render_section(std::string_view title, std::string_view status, bool open, std::string_view body) {
  return fmt::format(
      "<details class=\"pass-section\"{}><summary><b>{}</b> <span class=\"status\">{}</span></summary>\n{}</details>\n",
      open ? " open" : "", escape(title), status, body);
}

std::string render_pass(const Trace& trace, size_t index, int context) {
  const Trace::Stage& stage = trace.stages[index];
  const std::string title = fmt::format("Pass {}: {}", index + 1, stage.name);
  std::string body;
  for (const Trace::Remark& remark : stage.remarks) {
    body += fmt::format("<pre><span class=\"status\">{}</span> {}</pre>\n", escape(remark.place), escape(remark.text));
  }
  if (!stage.verdict.empty()) body += fmt::format("<pre class=\"verdict\">{}</pre>", escape(stage.verdict));
  if (!stage.failure.empty()) {
    body += fmt::format("<pre class=\"failure\">{}</pre><pre>{}</pre>", escape(stage.failure), escape(stage.text));
    return render_section(title, "failed", true, body);
  }
  const std::vector<DiffLine> lines = diff_lines(trace.text_before(index), stage.text);
  const auto [insertions, deletions] = count_changes(lines);
  const bool changed = insertions + deletions > 0;
  const std::string status = changed ? fmt::format("+{} -{}", insertions, deletions) : "no changes";
  return render_section(title, fmt::format("{}, {:.2f} ms", status, stage.milliseconds), changed,
                        body + render_hunks(lines, context));
}

}  // namespace

std::string render_html(const Trace& trace, const ViewOptions& options) {
  std::string page(kHead);
  page += fmt::format("<div class=\"toolbar\"><b>{}</b> {} <span>{} passes</span>\n{}</div>\n", escape(trace.kernel),
                      escape(trace.target), trace.stages.size(), kButtons);
  page += render_section("Input", "", false, "<pre>" + escape(trace.input) + "</pre>");
  for (size_t n = 0; n < trace.stages.size(); ++n) page += render_pass(trace, n, options.context);
  if (!trace.source.empty()) {
    page += render_section("Generated source", "", false, "<pre>" + escape(trace.source) + "</pre>");
  }
  return page + "</body></html>\n";
}

}  // namespace tilec
