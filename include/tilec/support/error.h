#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "tilec/support/span.h"

namespace tilec {

/// A mistake in the user's input. `what()` is the whole report: place, message, quoted line, calls, notes and help.
class Diagnostic : public std::exception {
 public:
  struct Note {
    Span span;
    std::string text;
  };

  Diagnostic(Span span, std::string message);

  Diagnostic& note(Span span, std::string text);
  Diagnostic& help(std::string text);
  /// Gives the diagnostic a place if it has none yet.
  Diagnostic& locate(const Span& span);

  const Span& span() const { return span_; }
  const std::string& message() const { return message_; }
  const std::vector<Note>& notes() const { return notes_; }
  const char* what() const noexcept override { return report_.c_str(); }

 private:
  void render();

  Span span_;
  std::string message_;
  std::vector<Note> notes_;
  std::string help_;
  std::string report_;
};

/// A request that makes no sense whatever the kernel: an unknown target, pass or option.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device or a toolchain is missing. The message says which.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in Tilec or in a plug-in.
class InternalError : public std::logic_error {
 public:
  explicit InternalError(const std::string& message);

  /// The calls that led to it, one on each line, outermost first.
  std::string stack_trace() const;

 private:
  std::vector<void*> frames_;
};

/// "file:line:col: severity: text", then the quoted line with a caret and the calls that led there.
std::string format_message(const Span& span, std::string_view severity, std::string_view text);

}  // namespace tilec
