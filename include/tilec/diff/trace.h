#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "tilec/layout/fragment_layout.h"

namespace tilec {

/// What one compilation did, as plain data. The terminal and HTML reports are views of it.
struct Trace {
  struct Remark {
    std::string place;  ///< "file:line:column", or empty
    std::string text;
  };

  /// One of the user's files.
  struct File {
    std::string path;
    std::string text;
  };

  /// A printed line came from a line of `files[file]`. Lines count from 1. Code from a macro has an origin there and
  /// one at each call.
  struct Origin {
    int line;
    int file;
    int file_line;
  };

  struct Fragment {
    std::string name;
    FragmentLayout layout;
  };

  /// What is known of a program besides its text.
  struct Facts {
    std::vector<Origin> origins;
    std::vector<Fragment> fragments;
    int64_t shared_bytes = 0;  ///< the most that is in scope at once
    int64_t registers = 0;     ///< the same for a thread's local buffers and laid-out fragments, in 32-bit words
    int64_t barriers = 0;      ///< in the text, however often they run
  };

  /// One pass and the program that it gave.
  struct Stage {
    std::string name;
    std::string text;  ///< for a pass that failed, the program that entered it
    double milliseconds = 0;
    std::vector<Remark> remarks;
    std::string failure;  ///< the error, if the pass failed
    std::string verdict;  ///< what running the program after it showed, if it was run
    Facts facts;
  };

  std::string kernel;
  std::string target;
  std::string input;  ///< the program before any pass
  std::vector<Stage> stages;
  std::string source;  ///< the generated code, if any
  std::vector<Origin> source_origins;
  Facts input_facts;
  std::vector<File> files;
  /// As JSON, or empty: the result of `explain`, and that of `profile`.
  std::string explanation;
  std::string profile;

  const std::string& text_before(size_t stage) const { return stage == 0 ? input : stages[stage - 1].text; }
  const Facts& facts_before(size_t stage) const { return stage == 0 ? input_facts : stages[stage - 1].facts; }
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

/// The whole trace, in the versioned format of docs/debugger.md.
std::string render_json(const Trace& trace);

}  // namespace tilec
