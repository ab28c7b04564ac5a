#pragma once

#include <string_view>

#include "tilec/diff/trace.h"

namespace tilec {

/// The report of one compilation on disk. It grows with each pass, so it opens whenever the process dies.
/// Every call throws if it cannot write.
class ReportFiles {
 public:
  /// Makes a page that no other compilation, in any process, will use, and lists it in the folder's index.html.
  ReportFiles(const std::string& folder, const Trace& trace);

  const std::string& path() const { return path_; }

  void begin_pass(std::string_view name) const;
  void add_last_pass(const Trace& trace);
  /// Replaces the page by the finished one and saves the trace as JSON beside it. May be repeated.
  void complete(const Trace& trace) const;

 private:
  std::string path_;
  std::string passes_;  ///< as HTML
};

}  // namespace tilec
