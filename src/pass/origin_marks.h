#pragma once

#include <string>
#include <string_view>

#include "tilec/support/span.h"

namespace tilec {

/// Asks an emitter to precede each line of code by one mark for each place that it came from. Only a traced
/// compilation sets it, for a copy of the source that is never built; the trace takes the marks out again.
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

}  // namespace tilec
