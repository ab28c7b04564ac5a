#include "src/diff/html_view.h"

#include <fmt/core.h>

#include "src/diff/json_view.h"
#include "tilec/diff/text_diff.h"

namespace tilec {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{kernel}: Pass Diff Report</title>
<style>{style}</style>
<script>{script}</script></head><body>
<header class="toolbar"><h1>Pass Diff Report</h1>
<span class="about"><b>{kernel}</b> {target} <span id="counts">{passes} passes</span></span>
<input id="search" type="search" placeholder="Search every stage: /" aria-label="Search every stage">
<button id="expand">Expand All</button><button id="collapse">Collapse All</button>
<button id="view">Side by side</button><button id="show-files">Your file</button>
<button id="theme" class="theme-btn">Light</button></header>
<nav></nav><aside></aside><main><section id="answer" hidden></section>
)";

/// A value for the page's script. No text within it can end the element.
std::string render_data(std::string_view json, std::string_view attributes = "") {
  std::string out = fmt::format(R"(<script type="application/json"{}>)", attributes);
  for (const char byte : json) {
    if (byte == '<') {
      out += "\\u003c";
    } else {
      out += byte;
    }
  }
  return out + "</script>";
}

char mark_of(const DiffLine& line) {
  if (line.kind == DiffLine::Kind::Same) return ' ';
  return line.kind == DiffLine::Kind::Added ? '+' : '-';
}

/// Lines that the script draws from the stages' texts. `plain` stands there until it does.
std::string render_rows(std::span<const DiffLine> lines, std::string_view plain) {
  std::string marks;
  for (const DiffLine& line : lines) marks += mark_of(line);
  return fmt::format(R"(<div class="rows" data-before="{}" data-after="{}" data-marks="{}">{}</div>)",
                     lines.front().before, lines.front().after, marks, escape_html(plain));
}

std::string render_folded(std::span<const DiffLine> lines, std::string_view side) {
  if (lines.empty()) return {};
  return fmt::format("<details class=\"expand\"><summary>Show {} lines {}</summary>{}</details>\n", lines.size(), side,
                     render_rows(lines, ""));
}

std::string render_hunks(std::span<const DiffLine> lines, int context) {
  std::string out;
  size_t shown = 0;
  for (const Hunk hunk : find_hunks(lines, context)) {
    const std::span<const DiffLine> changes = lines.subspan(hunk.begin, hunk.end - hunk.begin);
    std::string plain;
    for (const DiffLine& line : changes) (plain += mark_of(line)) += line.text;
    out += render_folded(lines.subspan(shown, hunk.begin - shown), "above");
    out += fmt::format(R"(<div class="hunk">{}</div>{})", hunk_header(lines, hunk), render_rows(changes, plain));
    shown = hunk.end;
  }
  return shown == 0 ? out : out + render_folded(lines.subspan(shown), "below");
}

struct Section {
  std::string id;
  std::string title;
  std::string_view kind;  ///< "whole", "changed", "unchanged" or "failed"
  std::string status;     ///< as HTML
  std::string body;       ///< as HTML
  std::string json;
};

std::string render_section(const Section& section) {
  return fmt::format(
      R"(<details class="pass-section" id="{}" data-kind="{}"{}><summary><b>{}</b> <span class="status">{}</span>)"
      "</summary>\n{}{}</details>\n",
      section.id, section.kind, section.kind == "changed" || section.kind == "failed" ? " open" : "",
      escape_html(section.title), section.status, section.body, render_data(section.json));
}

std::string render_notes(const Trace::Stage& stage) {
  std::string out;
  if (!stage.failure.empty()) out += fmt::format(R"(<pre class="failure">{}</pre>)", escape_html(stage.failure));
  if (!stage.verdict.empty()) out += fmt::format(R"(<pre class="verdict">{}</pre>)", escape_html(stage.verdict));
  for (const Trace::Remark& remark : stage.remarks) {
    out += fmt::format("<p class=\"remark\"><a>{}</a> {}</p>\n", escape_html(remark.place), escape_html(remark.text));
  }
  return out;
}

}  // namespace

std::string escape_html(std::string_view text) {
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

std::string html_opening(const Trace& trace) {
  return fmt::format(kHead, fmt::arg("kernel", escape_html(trace.kernel)),
                     fmt::arg("target", escape_html(trace.target)), fmt::arg("passes", trace.stages.size()),
                     fmt::arg("style", report_style()), fmt::arg("script", report_script())) +
         render_section({.id = "input", .title = "Input", .kind = "whole", .json = input_json(trace)});
}

std::string html_pass_begun(std::string_view name) {
  return fmt::format("<p class=\"begun\" hidden>{}</p>\n", escape_html(name));
}

std::string html_pass(const Trace& trace, size_t index, int context) {
  const Trace::Stage& stage = trace.stages[index];
  Section section{.id = fmt::format("pass-{}", index + 1),
                  .title = fmt::format("Pass {}: {}", index + 1, stage.name),
                  .kind = "unchanged",
                  .status = "no changes",
                  .body = render_notes(stage),
                  .json = stage_json(trace, index)};
  if (!stage.failure.empty()) {
    section.kind = "failed";
    section.status = "<del>failed</del>";
  } else if (stage.text != trace.text_before(index)) {
    const std::vector<DiffLine> lines = diff_lines(trace.text_before(index), stage.text);
    const auto [insertions, deletions] = count_changes(lines);
    section.kind = "changed";
    section.status = fmt::format("<ins>+{}</ins> <del>-{}</del>", insertions, deletions);
    section.body += render_hunks(lines, context);
  }
  section.status += fmt::format(" <time>{:.2f} ms</time>", stage.milliseconds);
  return render_section(section);
}

std::string html_closing(const Trace& trace) {
  std::string out;
  if (!trace.source.empty()) {
    out = render_section({.id = "source", .title = "Generated source", .kind = "whole", .json = source_json(trace)});
  }
  if (!trace.explanation.empty()) {
    out += render_data(fmt::format(R"({{"explanation":{},"profile":{}}})", trace.explanation,
                                   trace.profile.empty() ? "null" : trace.profile),
                       R"( id="summary-data")");
  }
  return out + "</main></body></html>\n";
}

std::string render_html(const Trace& trace, const ViewOptions& options) {
  std::string page = html_opening(trace);
  for (size_t n = 0; n < trace.stages.size(); ++n) page += html_pass(trace, n, options.context);
  return page + html_closing(trace);
}

}  // namespace tilec
