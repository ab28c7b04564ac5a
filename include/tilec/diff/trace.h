#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

namespace tilec {

/// What one compilation did, as plain data. The terminal and HTML reports are views of it.
struct Trace {
  struct Remark {
    std::string place;  ///< "file:line:column", or empty
    std::string text;
  };

  /// One pass and the program that it gave.
  struct Stage {
    std::string name;
    std::string text;  ///< for a pass that failed, the program that entered it
    double milliseconds = 0;
    std::vector<Remark> remarks;
    std::string failure;  ///< the error, if the pass failed
    std::string verdict;  ///< what running the program after it showed, if it was run
  };

  std::string kernel;
  std::string target;
  std::string input;  ///< the program before any pass
  std::vector<Stage> stages;
  std::string source;  ///< the generated code, if any

  const std::string& text_before(size_t stage) const { return stage == 0 ? input : stages[stage - 1].text; }
};

struct ViewOptions {
  int context = 3;
  bool colour = false;  ///< terminal only
};

/// Whether `stream` is a terminal on which the user wants colour (NO_COLOR is unset or empty).
bool wants_colour(std::FILE* stream);

/// A "Pass N" header, the remarks and a unified diff.
std::string render_stage(const Trace& trace, size_t stage, const ViewOptions& options = {});

/// One line: how many passes ran, how many changed the program, and their time.
std::string render_summary(const Trace& trace);

/// A page that needs no other file.
std::string render_html(const Trace& trace, const ViewOptions& options = {});

}  // namespace tilec
