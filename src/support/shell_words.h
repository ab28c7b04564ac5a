#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilec {

/// The words that a POSIX shell makes of `text` by its quotes and backslashes. Nothing is expanded or run, which is why
/// this is not `wordexp`. Nothing if the text ends inside a quote or an escape.
std::optional<std::vector<std::string>> split_as_shell(std::string_view text);

/// In single quotes, whatever it holds.
std::string quoted_for_shell(std::string_view word);
/// A command line that a shell reads as these words. Only those that need it are quoted.
std::string join_for_shell(const std::vector<std::string>& words);

}  // namespace tilec
