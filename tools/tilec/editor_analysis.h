#pragma once

#include "tools/tilec/common.h"

// What an editor is told of a file, apart from the protocol.

namespace tilec::cli {

struct EditorSettings {
  std::string target;
  /// Each kernel takes those that it has names for.
  std::map<std::string, std::string> defines;
  std::vector<std::string> include_dirs;
};

struct Analysis {
  /// The values are the protocol's.
  enum class Severity : uint8_t { Error = 1, Warning, Information };

  struct Message {
    Span span;  ///< in the file itself, or nowhere
    Severity severity;
    std::string code;
    std::string text;
  };

  std::vector<Message> messages;
  std::map<int, std::vector<std::string>> notes_by_line;
  std::map<std::string, std::vector<std::pair<int, std::string>>>
      layouts;  ///< by a fragment's name, each with its line
};

/// Compiles every kernel of the file, short of the vendor's toolchain. It throws nothing.
Analysis analyse(const std::string& path, const std::string& text, const EditorSettings& settings);

/// The declaration and the doc of `T.name` as Markdown, or nothing.
std::string doc_of(std::string_view name);

}  // namespace tilec::cli
