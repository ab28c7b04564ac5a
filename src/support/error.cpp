#include "tilec/support/error.h"

#include <algorithm>

#include <fmt/core.h>

#include "src/support/stack_trace.h"

namespace tilec {
namespace {

constexpr size_t kLongestQuote = 400;
constexpr int kMostCallsShown = 12;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

std::string quote(const Span& span) {
  const std::string_view line = span.file()->line(span.line());
  if (line.empty() || line.size() > kLongestQuote) return {};
  const size_t start = std::min<size_t>(std::max(span.column(), 1) - 1, line.size());
  std::string marks;
  for (const char byte : line.substr(0, start)) {
    if (starts_character(byte)) marks += byte == '\t' ? '\t' : ' ';
  }
  const auto width = std::ranges::count_if(line.substr(start, std::max(span.length(), 1)), starts_character);
  marks += '^';
  marks.append(std::max<ptrdiff_t>(width - 1, 0), '~');
  return fmt::format("\n{:>5} | {}\n      | {}", span.line(), line, marks);
}

std::string format_one(const Span& span, std::string_view severity, std::string_view text) {
  if (!span) return fmt::format("{}: {}", severity, text);
  return fmt::format("{}: {}: {}{}", span.str(), severity, text, quote(span));
}

}  // namespace

std::string format_message(const Span& span, std::string_view severity, std::string_view text) {
  std::string report = format_one(span, severity, text);
  int shown = 0;
  for (Span at = span; at.caller() && shown < kMostCallsShown; at = at.caller(), ++shown) {
    report += '\n' + format_one(at.caller(), "note", fmt::format("in the call of '{}'", at.callee()));
  }
  return report;
}

InternalError::InternalError(const std::string& message) : std::logic_error(message), frames_(capture_stack()) {}

std::string InternalError::stack_trace() const { return format_stack(frames_); }

Diagnostic::Diagnostic(Span span, std::string message) : span_(std::move(span)), message_(std::move(message)) {
  render();
}

Diagnostic& Diagnostic::note(Span span, std::string text) {
  notes_.push_back({std::move(span), std::move(text)});
  render();
  return *this;
}

Diagnostic& Diagnostic::help(std::string text) {
  help_ = std::move(text);
  render();
  return *this;
}

Diagnostic& Diagnostic::locate(const Span& span) {
  if (!span_) span_ = span;
  render();
  return *this;
}

void Diagnostic::render() {
  report_ = format_message(span_, "error", message_);
  for (const Note& note : notes_) report_ += '\n' + format_one(note.span, "note", note.text);
  if (!help_.empty()) report_ += "\nhelp: " + help_;
}

}  // namespace tilec
