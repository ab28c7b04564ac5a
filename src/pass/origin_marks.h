#pragma once

#include <string_view>

namespace tilec {

/// Asks an emitter to precede each line of code by one mark for each place that it came from. Only a traced
/// compilation sets it, for a copy of the source that is never built; the trace takes the marks out again.
constexpr const char* kMarkOriginsConfig = "tilec.mark_origins";

/// A mark is a line of its own: this, a line number, a space and a path.
constexpr std::string_view kOriginMark = "//@ ";

}  // namespace tilec
