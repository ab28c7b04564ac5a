#pragma once

#include <string>
#include <vector>

// Kernel files carry flags that were written for nvcc, whatever the target.

namespace tilec {

/// An option and its value, however the two were written: `-Xptxas -v`, `-Xptxas=-v`, `-DN=4` or `-D N=4`.
struct ToolchainFlag {
  std::string name;
  std::string value;

  /// As one word: `-Xptxas=-v`, `-DN=4`.
  std::string joined() const;
  /// Whether it is nvcc's option of that name, with one dash or two.
  bool is(std::string_view option) const;
  /// Whether it concerns only nvcc's host side, its optimisation level or its warnings.
  bool is_for_host() const;
  /// Whether it asks for other floating-point results.
  bool changes_arithmetic() const;
};

std::vector<ToolchainFlag> parse_flags(const std::vector<std::string>& words);

}  // namespace tilec
