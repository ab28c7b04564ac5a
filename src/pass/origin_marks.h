#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "tilec/support/span.h"

namespace tilec {

/// Asks an emitter to precede each line of code by one mark for each place that it came from. A trace takes the marks
/// out again, and with_line_directives makes them ones that a toolchain reads.
constexpr const char* kMarkOriginsConfig = "tilec.mark_origins";

/// A mark is a line of its own: this, a line number, a space and a path.
constexpr std::string_view kOriginMark = "//@ ";

/// The marks of a place and of the calls that led to it.
inline std::string origin_marks(Span span) {
  std::string marks;
  for (; span && span.file()->path().find('\n') == std::string::npos; span = span.caller())
    marks += std::string(kOriginMark) + std::to_string(span.line()) + ' ' + span.file()->path() + '\n';
  return marks;
}

/// C source with the first mark of each line as a #line directive, and the others dropped.
inline std::string with_line_directives(std::string_view marked) {
  std::string text;
  for (bool follows_mark = false; !marked.empty();) {
    const std::string_view line = marked.substr(0, std::min(marked.find('\n'), marked.size() - 1) + 1);
    marked.remove_prefix(line.size());
    const bool is_first = !std::exchange(follows_mark, line.starts_with(kOriginMark));
    if (!follows_mark) text += line;
    if (!follows_mark || !is_first) continue;
    const size_t path = line.find(' ', kOriginMark.size()) + 1;
    text.append("#line ").append(line.substr(kOriginMark.size(), path - kOriginMark.size())) += '"';
    for (const char byte : line.substr(path, line.size() - 1 - path)) {
      if (byte == '"' || byte == '\\') text += '\\';
      text += byte == '\r' ? ' ' : byte;
    }
    text += "\"\n";
  }
  return text;
}

}  // namespace tilec
