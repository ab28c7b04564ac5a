#include "tools/tilec/editor_analysis.h"

#include "src/script/open_parameters.h"
#include "src/support/errors.h"

namespace tilec::cli {
namespace {

using Severity = Analysis::Severity;

constexpr std::string_view kStubs =
#include "stubs.inc"
    ;

/// The place itself, or else the call in this file that led to it.
Span within(const std::string& path, Span span) {
  while (span && span.file()->path() != path) span = span.caller();
  return span;
}

void add_explanation(const std::string& path, const Explanation& explanation, Analysis& analysis) {
  for (const Explanation::Cost& cost : explanation.costs) {
    analysis.messages.push_back(
        {within(path, cost.span), Severity::Warning, cost.kind,
         fmt::format("about {:.0f}% of the time: {}\nhelp: {}", 100 * cost.share, cost.reason, cost.advice)});
  }
  for (const Explanation::Note& note : notes_with_traffic(explanation)) {
    const int line = within(path, note.span).line();
    analysis.notes_by_line[line].push_back(note.text);
    if (!note.fragment.empty()) analysis.layouts[note.fragment].emplace_back(line, note.text);
  }
}

void add_failure(const std::string& path, const Diagnostic& failure, Analysis& analysis) {
  const Span span = within(path, failure.span());
  if (failure.message().find("needs a value for") != std::string::npos) {
    analysis.messages.push_back(
        {span, Severity::Information, "sizes",
         failure.message() + "\nhelp: to have this kernel checked, give the values in the setting 'defines'"});
    return;
  }
  // Without the place and the quoted lines, which the editor shows.
  const std::string_view report = failure.what();
  const size_t help = report.rfind("\nhelp: ");
  std::string text =
      span.file() == failure.span().file() ? failure.message() : failure.span().str() + ": " + failure.message();
  for (const Diagnostic::Note& note : failure.notes()) text += "\nnote: " + note.text;
  analysis.messages.push_back(
      {span, Severity::Error, "", text.append(help != std::string_view::npos ? report.substr(help) : "")});
}

}  // namespace

Analysis analyse(const std::string& path, const std::string& text, const EditorSettings& settings) {
  Analysis analysis;
  const auto attempt = [&](FunctionRef<void()> work) {
    try {
      work();
    } catch (const Diagnostic& failure) {
      add_failure(path, failure, analysis);
    } catch (const std::exception& failure) {
      analysis.messages.push_back({{}, Severity::Error, "", failure.what()});
    }
  };
  // An editor shows the server every Python file.
  if (text.find("tilelang") == std::string::npos && text.find("tilec") == std::string::npos) return analysis;
  attempt([&] {
    LoadOptions options{.defines = {settings.defines.begin(), settings.defines.end()},
                        .include_dirs = settings.include_dirs,
                        .target = resolve_target(settings.target)};
    for (const std::string& kernel : kernel_names(text, options, path)) {
      options.kernel = kernel;
      attempt([&] {
        const Module module = load_with_spare_defines(text, options, path).module;
        ExplainOptions how{.assembles = false};
        for (const auto& [name, value] : settings.defines) {
          if (const int64_t size = std::strtoll(value.c_str(), nullptr, 0); size > 0)
            how.values[name] = Scalar::from_int(DType::Int64, size);
        }
        add_explanation(path, explain(module, {.target = settings.target}, how), analysis);
      });
    }
  });
  return analysis;
}

std::string doc_of(std::string_view name) {
  size_t start = kStubs.find(fmt::format("\ndef {}(", name));
  if (start == std::string_view::npos) start = kStubs.find(fmt::format("\n{}: ", name));
  if (start == std::string_view::npos) return {};
  constexpr std::string_view kQuotes = R"(""")";
  const size_t doc = kStubs.find(kQuotes, start) + kQuotes.size();
  std::string declaration(kStubs.substr(start + 1, kStubs.find('\n', start + 1) - start - 1));
  for (const std::string_view noise : {"def ", " -> Any:", ": Any"}) {
    for (size_t at = 0; (at = declaration.find(noise, at)) != std::string::npos;) declaration.erase(at, noise.size());
  }
  return fmt::format("```python\nT.{}\n```\n\n{}", declaration, kStubs.substr(doc, kStubs.find(kQuotes, doc) - doc));
}

}  // namespace tilec::cli
