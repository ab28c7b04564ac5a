#pragma once

#include <string_view>

#include "tilec/diff/trace.h"

namespace tilec {

/// The contents of report/report.css and of the scripts beside it.
std::string_view report_style();
std::string_view report_script();

std::string escape_html(std::string_view text);

// The pieces of a report, in order. A page that ends after any of them still works.
std::string html_opening(const Trace& trace);
/// If the page ends here, it shows that pass as the one that never finished.
std::string html_pass_begun(std::string_view name);
std::string html_pass(const Trace& trace, size_t index, int context);
std::string html_closing(const Trace& trace);

}  // namespace tilec
